#include "store/clickhouse/ledger_rows.h"

#include <fmt/core.h>

#include "base/error.h"

namespace gputally {

const std::vector<std::string>& figure_names() {
  static const std::vector<std::string> kNames = [] {
    std::vector<std::string> names = {"unmeasured",       "idle",           "productive",
                                      "underfilled",      "ungraded",       "used_outside_jobs",
                                      "microjoules",      "power_known",    "sm_activity",
                                      "sm_known",         "memory_bus",     "memory_bus_known",
                                      "rejected_samples", "capped_samples", "conflicting",
                                      "overclaimed"};
    check_invariant(names.size() == static_cast<std::size_t>(Figure::kHeldInOutage),
                    "each figure has a column");
    for (const std::string_view cause : kOutageCauses)
      names.push_back(fmt::format("held_while_{}", cause));
    for (const CauseInfo& cause : kCauses) names.push_back(fmt::format("lost_to_{}", cause.name));
    return names;
  }();
  return kNames;
}

}  // namespace gputally
