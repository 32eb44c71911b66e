#pragma once

#include "formats/reading.h"

namespace gputally {

// Says what an input that no format recognizes seems to be, and what to give instead. Throws
// NotData, or Error where it is data that a flag would let us read.
[[noreturn]] void explain_unrecognized(const Head& head, const ReadOptions& options);

}  // namespace gputally
