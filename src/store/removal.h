#pragma once

// Counting and removing the records of an import, or some of those that were collected live.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/spans.h"
#include "base/time.h"
#include "model/records.h"
#include "store/store.h"

namespace gputally {

struct RecordCounts {
  std::int64_t jobs = 0;
  std::int64_t cards = 0;
  std::int64_t outages = 0;
  std::int64_t signals = 0;
  std::int64_t samples = 0;

  bool operator==(const RecordCounts&) const = default;
};

// An empty field matches everything. `span` is compared with a job's start, and with the `from` of
// a GPU or an outage.
struct LiveSelection {
  std::string source;
  std::string cluster;
  std::vector<std::string> nodes;
  Span span = kAllTime;
};

// Tests a record's place and source against a selection.
class LiveFilter {
 public:
  explicit LiveFilter(const LiveSelection& selection);

  // A row that names several nodes is selected only if all of them are.
  [[nodiscard]] bool has_place(const std::string& cluster, const std::string& node) const;
  [[nodiscard]] bool has_source(const std::string& source) const;

 private:
  const LiveSelection& selection_;
  std::set<std::string> nodes_;
};

std::int64_t readings_in(const Columns& columns);

enum class RemovalMode : std::uint8_t { kCountOnly, kRemove };

// These two take the write lock if they remove anything.
RecordCounts remove_imports(Store& store, const std::vector<std::int64_t>& ids, RemovalMode mode);
RecordCounts remove_live(Store& store, const LiveSelection& selection, RemovalMode mode);

// The sources that live records may have.
std::vector<std::string> known_sources(Store& store);

}  // namespace gputally
