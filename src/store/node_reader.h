#pragma once

// What the ledger and the diagnosis keep of one node.

#include <cstdint>
#include <vector>

#include "diagnose/profile.h"
#include "diagnose/stays.h"
#include "store/sqlite.h"

namespace gputally {

// Every report unpacks every node's inventory, so that comes back without the cards' addresses and
// UUIDs, which are half of it.
std::string pack_inventory(Inventory inventory);
// With their addresses, which samples are matched by.
std::vector<Card> load_cards(Database& database, std::int64_t node);

// Those that overlap a span, in order.
std::vector<Stay> load_stays(Database& database, std::int64_t node, Span span);
// Empty if the node has no samples on that UTC day.
Profile load_profile(Database& database, std::int64_t node, Time day);

}  // namespace gputally
