#pragma once

#include <functional>

#include "ledger/holding.h"

namespace gputally {

// Works out a node's cards and who held them, over its whole history.
Plan plan_node(const Node& node, NodeRecords records, const LedgerSettings& settings);

// Calls `visit` for each UTC day that has holdings or is among `more_days`, with the part of the
// plan that bears on that day and on no other. Equal parts give equal entries from equal samples.
void for_each_day(const Plan& plan, const std::vector<Time>& more_days,
                  const std::function<void(Time, const Plan&)>& visit);

}  // namespace gputally
