#pragma once

#include <set>
#include <unordered_set>

#include "store/clickhouse/record_rows.h"
#include "store/clickhouse/shards.h"

namespace gputally {

// Hashes of the series and names that the store is known to have, which need not be sent again.
using SentRows = std::unordered_set<std::int64_t>;

// Appends records to the shards, and then one row to `changes` for each import and cluster.
class RecordWriter final : public RecordLoader {
 public:
  RecordWriter(Shards& shards, SentRows& sent) : shards_(shards), sent_(sent), upload_(shards) {}

  void add(const ImportEntry& import) override;
  void add(std::int64_t import, const JobRecord& job) override;
  void add(std::int64_t import, const CardRecord& card) override;
  void add(std::int64_t import, const OutageRecord& outage) override;
  void add(std::int64_t import, SignalSeries signal) override;
  void add(std::int64_t import, const Series& series, Columns columns) override;
  void keep(const Aliases& aliases, const std::vector<std::string>& labels) override;
  void commit() override { write_changes(shards_, finish()); }

  // Sends the rest of the records, and returns the changes that would make them count.
  std::vector<ChangeRow> finish();
  // They take effect together.
  static void write_changes(Shards& shards, std::vector<ChangeRow> changes);

 private:
  struct Tally {
    ChangeRow change;
    std::optional<Span> span;
    std::set<std::string> nodes;
  };

  Tally& tally_of(std::int64_t import, const std::string& cluster, const std::string& node);
  template <class Record>
  void add_row(std::int64_t import, const Record& record, std::int64_t ChangeRow::* count);
  bool is_news(std::int64_t hash);
  void add_name(NameRow::Kind kind, const std::string& name, const std::string& cluster);
  void add_names(const std::string& cluster, const std::string& node, const std::string& uuid);
  void write_imports();

  Shards& shards_;
  SentRows& sent_;
  SentRows sending_;
  Upload upload_;
  std::int64_t begun_ = new_stamp();
  std::int64_t rows_ = 0;
  std::vector<ImportRow> unwritten_imports_;
  std::set<std::int64_t> imports_;
  std::map<std::pair<std::int64_t, std::string>, Tally> tallies_;
};

}  // namespace gputally
