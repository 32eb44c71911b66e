#pragma once

// When a node's cards stop being installed, where no record retires them.

#include "ledger/inventory.h"

namespace gputally {

// A node that no inventory lists goes with its last sighting. One that a later list lacks goes
// then, unless it is seen after that. A cloud node is not there while it is powered down.
void end_absent_cards(Inventory& inventory, const NodeRecords& records,
                      std::optional<Time> delisted);

// Its pools over time. Several at once are one, named for all of them.
std::vector<PoolSince> pools_over_time(const std::vector<CardRecord>& rows);

}  // namespace gputally
