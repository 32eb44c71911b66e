#pragma once

#include "core/records.h"

namespace gputally {

// Reads the blocks that formats 1 to 5 wrote, which stay as they are in a newer store.
void decode_early_block(std::string_view blob, Columns& columns);

}  // namespace gputally
