#pragma once

// Copying a store to one of another kind.

#include "store/store.h"

namespace gputally {

enum class IfDamaged : std::uint8_t { kThrow, kLeaveOut };

// Copies all that is not derived, as of one moment, to a store with no records. They appear there
// all at once. Returns what it left out. The caller must hold the write lock of
// `to`.
std::vector<std::string> copy_records(Store& from, Store& to, IfDamaged if_damaged);

}  // namespace gputally
