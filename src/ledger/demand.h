#pragma once

#include "ledger/holding.h"

namespace gputally {

// A job is a sighting too. Installs cards earlier, and adds cards, until the holdings fit.
// Where an inventory states the count, none is added: the holdings are scaled down instead.
void install_for_demand(Plan& plan);

}  // namespace gputally
