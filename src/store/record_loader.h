#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/records.h"
#include "model/signals.h"
#include "store/aliases.h"
#include "store/import_log.h"

namespace gputally {

// The import that owns the means which retention keeps in place of old samples.
constexpr std::int64_t kRetentionImport = 0;
constexpr std::int64_t kLiveImport = -1;

// Takes records as a store keeps them, each with its import. Adding a live record again changes
// nothing, and seeing a live job, GPU or outage again only updates its `seen`. An import counts
// from `commit`.
class RecordLoader {
 public:
  virtual ~RecordLoader() = default;

  // Must come before the import's records.
  virtual void add(const ImportEntry& import) = 0;
  virtual void add(std::int64_t import, const JobRecord& job) = 0;
  virtual void add(std::int64_t import, const CardRecord& card) = 0;
  virtual void add(std::int64_t import, const OutageRecord& outage) = 0;
  virtual void add(std::int64_t import, SignalSeries signal) = 0;
  virtual void add(std::int64_t import, const Series& series, Columns columns) = 0;
  virtual void keep(const Aliases& aliases, const std::vector<std::string>& labels) = 0;
  virtual void commit() = 0;
};

// For a GPU that is still installed, `from` is only when one batch first saw it. The earliest value
// counts.
inline bool has_first_sighting(const CardRecord& card) {
  return card.from && !card.to && card.observed && card.source != kBmcSource;
}

// What stays the same when a live record is seen again.
template <class Record>
Record identity_of(Record record) {
  if constexpr (std::is_same_v<Record, CardRecord>) {
    if (has_first_sighting(record)) record.from = kDistantPast;
  }
  record.seen.reset();
  return record;
}

}  // namespace gputally
