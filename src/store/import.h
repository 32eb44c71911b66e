#pragma once

#include <map>
#include <vector>

#include "base/spans.h"
#include "store/backend.h"
#include "store/codec/point_log.h"
#include "store/import_log.h"
#include "store/signal_buffer.h"
#include "store/sqlite/samples.h"
#include "store/store.h"

namespace gputally {

// How an input was read.
struct Provenance {
  std::string format;
  std::string content;  // A hash of the input's bytes. `options` describes the flags.
  std::string options;
  Time imported_at;
  std::optional<Span> pulled;  // The span that a server was asked for.
};

// Which earlier imports a new import replaces.
enum class Replace : std::uint8_t {
  kNothing,
  kSameContent,
  kSameContentOrName,  // If none has the same content, the latest with the same name.
};

struct ImportOutcome {
  bool stored = true;  // False if the same input was already stored.
  std::vector<ImportEntry> replaced;
  std::vector<ImportEntry> same_bytes;  // Kept imports of the same bytes with other flags.
  std::string earlier_zone;             // An earlier import's time zone, if only that differs.
  std::int64_t shifted_jobs = 0;        // Jobs skipped as already stored in another time zone.
};

// Writes one input to the store in bounded memory. Its records become visible all at once, at
// `commit`. The caller must hold the write lock.
class Import final : public RecordSink {
 public:
  Import(Store& store, std::string name);
  ~Import() override;
  Import(const Import&) = delete;
  Import& operator=(const Import&) = delete;

  void add(const JobRecord& job) override;
  void add(const CardRecord& card) override;
  void add(const OutageRecord& outage) override;
  void add(const SignalRecord& signal) override;
  SeriesId open(const Series& series) override;
  void add(SeriesId series, Metric metric, Point point) override;

  void add_scrape(Time time, std::span<const Scraped> samples) override;

  ImportOutcome commit(const Provenance& provenance, Replace replace);

 private:
  struct Buffer {
    PointLog points;
    Time latest;  // The time of the latest point ever added.
    Span hour;    // The hour of the most recently added point.
    BlockOwner owner;
  };

  template <class Record>
  void insert(const Record& record, std::optional<std::int64_t> host);
  void turn_to(Buffer& buffer, Time time);
  void change_hour(Buffer& buffer, Time hour);
  void write(Buffer& buffer);
  void relieve_memory();
  void end_batch();
  std::vector<ImportEntry> superseded(const ImportEntry& fresh,
                                      const std::vector<ImportEntry>& earlier, Replace replace);

  Backend& backend_;
  std::unique_ptr<ImportStage> stage_;
  Database& database_;
  Aliases aliases_;
  std::string name_;
  std::unique_ptr<Transaction> batch_;
  std::int64_t id_ = 0;
  SignalBuffer signals_;
  std::map<std::string_view, Statement> inserts_;
  std::int64_t rows_in_batch_ = 0;
  std::map<std::int64_t, SeriesId> opened_;
  std::vector<Buffer> buffers_;
  std::size_t reserved_ = 0;  // The bytes of all the buffers.
  // An hour of every series should fit, or else each block is written many times.
  static constexpr std::size_t kUsualBytes = std::size_t{16} << 20;
  std::size_t most_reserved_ = kUsualBytes;
  // For each host and day, the first and last hour written.
  std::map<std::pair<std::int64_t, Time>, std::optional<Span>> written_;
};

// The spans that have been pulled from the server of this name, with this --cluster.
Spans pulled_spans(Store& store, const std::string& name, const std::string& cluster);

}  // namespace gputally
