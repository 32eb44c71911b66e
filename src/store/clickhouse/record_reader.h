#pragma once

#include <set>

#include "store/clickhouse/record_rows.h"
#include "store/clickhouse/shards.h"
#include "store/encoded_samples.h"

namespace gputally {

// One node's rows of samples on one day.
struct SampledDay {
  std::string cluster;
  std::string node;
  Span span;
  std::int64_t rows = 0;
};

// Reads the records that count, as of this object's creation: the live ones, and those of the
// imports that are complete and not removed. A forgotten person has their alias, even in a row that
// still has the name. Each `condition` is SQL.
class RecordReader {
 public:
  explicit RecordReader(Shards& shards);

  [[nodiscard]] bool counts(std::int64_t import) const {
    return import == kLiveImport || imports_.contains(import);
  }
  [[nodiscard]] const std::set<std::int64_t>& import_ids() const { return imports_; }
  // Oldest first, and without retention's.
  std::vector<ImportEntry> imports(const std::string& condition);
  // The changes by which retention has replaced some of a cluster's samples of that day.
  const std::vector<ChangeRow>& means_of(const std::string& cluster, Time day);
  // Whether records have been removed or replaced since this object's creation. If so, what it has
  // read may lack rows.
  bool has_been_outdated();

  // These give retention's means to the loader as those of kRetentionImport.
  void read_rows(const std::string& condition, RecordLoader& loader);
  void read_signals(const std::string& condition, RecordLoader& loader);
  using VisitSamples = std::function<void(std::int64_t import, const Series&, Columns)>;
  void read_samples(const std::string& condition, const VisitSamples& visit);

  // In order. It includes rows that do not count.
  std::vector<SampledDay> sampled_days(const std::string& condition);
  // Adds a host's samples of the hours that touch a span.
  void add_samples(EncodedSamples& samples, const std::string& cluster, const std::string& node,
                   Span span, const std::string& only = "1");
  // Adds at least those of a host's samples that may affect a span.
  void add_samples_near(EncodedSamples& samples, const std::string& cluster,
                        const std::string& node, Span span);
  // In order of node and name, with each series' usable points.
  std::vector<SignalSeries> signals(const std::string& condition);

 private:
  template <class Record>
  void read_table(const std::string& condition, RecordLoader& loader);
  void visit_signals(const std::string& condition,
                     const std::function<void(std::int64_t, SignalSeries)>& visit);
  void read_readings(Shard& shard, const std::string& condition, const VisitSamples& visit);
  bool is_replaced(const Series& series, const SampleReading& reading);
  std::int64_t count_erasures();

  Shards& shards_;
  std::int64_t erasures_;
  Aliases aliases_;
  std::set<std::int64_t> imports_;
  std::map<std::pair<std::string, Time>, std::optional<std::vector<ChangeRow>>> means_;
};

Aliases read_aliases(Shards& shards);

// Throws unless each complete import has all the rows that were written for it, and unless the live
// samples are all there. `clusters` is a condition.
void check_no_rows_lost(Shards& shards, const std::string& clusters = "1");

}  // namespace gputally
