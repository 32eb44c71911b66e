#pragma once

// The blob that holds one series's samples for one hour. It is part of the store's format, which
// docs/store.md describes.

#include "core/records.h"

namespace gputally {

// Loses nothing: every value comes back exactly, and every blank as a blank.
std::string encode_block(const Columns& columns);
// Appends to the columns.
void decode_block(std::string_view blob, Columns& columns);

}  // namespace gputally
