#pragma once

#include "ledger/holding.h"

namespace gputally {

// Fills in each card's faults, outages and reservations.
void add_outages(Plan& plan, const NodeRecords& records, bool not_onboarded);

}  // namespace gputally
