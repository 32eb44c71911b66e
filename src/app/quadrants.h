#pragma once

// Jobs and workloads by how often their cards were busy, and how full they were then.

#include <string>
#include <string_view>

#include "app/config.h"
#include "app/paging.h"
#include "diagnose/usage.h"
#include "ledger/books.h"
#include "store/store.h"

namespace gputally {

struct Placed {
  std::string cluster;
  Holder holder;  // Of a workload: only its name and class.
  Totals totals;
  Bound bound = Bound::kUnknown;
  Norm latest;   // Its last run.
  Norm earlier;  // The runs of its workload before that one.
  Norm peers;    // The runs of its class.
};

struct Quadrants {
  std::vector<Placed> jobs;  // Most allocated first.
  std::vector<Placed> workloads;
  bool lists_jobs = false;
  std::optional<double> rate;
  std::vector<std::string> warnings;
};

Quadrants make_quadrants(Store& store, const Config& config, Query query);

// Compares the last of some runs with the earlier ones of its workload, and with its class.
class Comparer {
 public:
  explicit Comparer(std::vector<Usage> usages);
  Comparer(const Comparer&) = delete;
  Comparer& operator=(const Comparer&) = delete;

  // The runs of a job, or else of a workload, that overlap a span.
  void compare(Placed& placed, Span span) const;

 private:
  using Runs = std::vector<const Usage*>;  // In order of start.

  std::vector<Usage> usages_;
  std::map<std::pair<std::string, std::string>, Runs> by_job_;
  std::map<std::string, Runs> by_workload_;
  std::map<std::string, Norm> by_class_;
};

std::string render_table(const Quadrants& quadrants, std::size_t most, bool colour);
// The lists have just the members of one quadrant, if it is named.
std::string render_json(const Quadrants& quadrants, Paging paging, std::string_view quadrant = {});
std::string render_csv(const Quadrants& quadrants, Paging paging, std::string_view quadrant = {});

}  // namespace gputally
