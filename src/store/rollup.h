#pragma once

#include <set>

#include "store/sqlite.h"

namespace gputally {

// Sums one UTC day over all nodes: exactly for reports, and in hours for the SQL view.
void roll_up(Database& database, Time day);

// Sums of the rollup over this long from a multiple of it.
constexpr Duration kLongRollup = 16 * kDay;

// Makes those that lack a day's change.
void roll_up_long(Database& database, const std::set<Time>& changed_days);

}  // namespace gputally
