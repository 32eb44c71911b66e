#pragma once

// Sums the inventory and the entries of a range of time into cells.

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ledger/job_days.h"
#include "ledger/keys.h"
#include "ledger/outline.h"
#include "owners/owners_and_rates.h"

namespace gputally {

// The ledger, as a store keeps it.
class Ledger {
 public:
  virtual ~Ledger() = default;

  // Both lists are sorted by cluster and node.
  virtual const std::vector<Outline>& outlines() = 0;
  virtual const std::vector<Inventory>& inventories() = 0;

  virtual void read(Span span, Detail detail, const std::function<void(const Page&)>& visit) = 0;
  // Like `read` at kQuarters, for a reader that needs lines only as fine as those of `lines`.
  virtual void read_quarters(Span span, Detail /*lines*/,
                             const std::function<void(const Page&)>& visit) {
    read(span, Detail::kQuarters, visit);
  }

  // Reads the entries that give the causes of unallocated time, and have no other figures.
  virtual void read_unallocated(Span span, Detail detail,
                                const std::function<void(const Page&)>& visit) = 0;
  virtual JobDays job_days(Span span) = 0;
};

// What allocated time costs at the rates.
struct Cost {
  Money allocated = 0;
  Money idle = 0;
  Amount unpriced = 0;  // Allocated time that no rate covers.
  bool known = false;   // Whether any rates are set.

  void add(const Cost& more);

  bool operator==(const Cost&) const = default;

  static auto fields(auto& self) {
    return std::tie(self.allocated, self.idle, self.unpriced, self.known);
  }
};

// The whole tree of the books. Branches that are not stored are computed from the others.
struct Totals {
  Amount installed = 0;
  std::array<Amount, kOutageCauses.size()> unavailable_by_cause{};
  std::array<Amount, kGradeNames.size()> allocated_by_grade{};
  Figures figures;
  Cost cost;
  Mixed mixed = Mixed::kNothing;              // The highest level among the summed lines.
  std::optional<std::int64_t> finished_jobs;  // Set only if the caller has counted them.

  void add(const Totals& more);

  [[nodiscard]] Amount unavailable() const;
  [[nodiscard]] Amount available() const { return installed - unavailable(); }
  [[nodiscard]] Amount unallocated() const { return available() - figures.allocated(); }

  [[nodiscard]] Amount lost(Loss loss) const;

  // The causes of a loss that are not zero, and then `unexplained`. They add up to the loss.
  [[nodiscard]] std::vector<std::pair<std::string_view, Amount>> causes_of(Loss loss) const;

  bool operator==(const Totals&) const = default;

  static auto fields(auto& self) {
    return std::tie(self.installed, self.unavailable_by_cause, self.allocated_by_grade,
                    self.figures, self.cost, self.mixed, self.finished_jobs);
  }
};

struct Cell {
  std::string cluster;
  Tenure tenure = Tenure::kUnheld;
  // One for each key. Empty for a key of time, or an absent holder.
  std::vector<std::string> values;
  std::map<std::size_t, Totals> buckets;  // By the index of the time bucket.
};

std::size_t hash_of(const std::vector<std::string>& values);

// In no order. There may be a cell for each of a million jobs.
using Tally = std::list<Cell>;

enum class Unallocated : std::uint8_t { kWithCauses, kWithoutCauses };

// Returns true for a line that the query will filter out.
using Unwanted = std::function<bool(const Line&)>;

// A sum (one cell in one bucket) takes about a kilobyte, and another when it becomes a group.
constexpr std::size_t kMostSums = 2'000'000;

struct TallyScope {
  Unwanted holder;  // The holders of these lines need not be kept apart.
  Unwanted place;   // The nodes and GPUs of these lines need not be kept apart.
  // A limit on cells times buckets. A cell's first bucket does not count, because the records
  // already bound the number of cells.
  std::size_t most_sums = kMostSums;
  bool unmixes = false;  // Apply unmixed() to the figures, for a reader with a confined token.
  // If this is set and one key is the job, it gets all cells of each job that has no later entries.
  // They then are not in the result, so memory does not grow with the number of jobs.
  std::function<void(Tally)> take_finished;
};

// Bucket i is from edges[i] to edges[i + 1]. All but the outer two edges are on quarter-hours.
// Allocated time is also installed time of the holder's cell, so every cell balances.
Tally tally(Ledger& ledger, const std::vector<Time>& edges, const std::vector<const Key*>& keys,
            const OwnersAndRates& terms, Unallocated unallocated = Unallocated::kWithCauses,
            const TallyScope& scope = {});

}  // namespace gputally
