#pragma once

#include "store/sqlite.h"

namespace gputally {

// Sums one UTC day over all nodes: exactly for reports, and in hours for the SQL view.
void roll_up(Database& database, Time day);

}  // namespace gputally
