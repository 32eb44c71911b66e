#pragma once

#include "govern/charge.h"
#include "ledger/settings.h"
#include "store/sqlite.h"

namespace gputally {

// Gives each item the times at which its job held its card, within the item's span.
void add_intervals(Database& database, const LedgerSettings& settings, Charges& items);

}  // namespace gputally
