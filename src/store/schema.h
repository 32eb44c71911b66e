#pragma once

#include <span>

#include "store/sqlite.h"

namespace gputally {

// The SQL that takes a store from each format version to the next, starting from an empty one.
std::span<const std::string_view> migrations();

// Applies the steps that the store lacks, all or none. Throws, changing nothing, if the store is
// newer than the last step or is not ours.
void migrate(Database& database, std::span<const std::string_view> steps, const std::string& name);

}  // namespace gputally
