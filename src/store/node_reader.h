#pragma once

#include <cstdint>
#include <vector>

#include "diagnose/profile.h"
#include "diagnose/stays.h"
#include "store/sqlite.h"

namespace gputally {

// What diagnosis has left of one node.

// Those that overlap a span, in order.
std::vector<Stay> load_stays(Database& database, std::int64_t node, Span span);
// Empty if the node has no samples on that UTC day.
Profile load_profile(Database& database, std::int64_t node, Time day);

}  // namespace gputally
