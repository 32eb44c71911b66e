#pragma once

#include <filesystem>
#include <span>

#include "store/sqlite.h"

namespace gputally {

// Takes a store from one format version to the next.
struct Migration {
  std::string_view sql;
  void (*then)(Database&) = nullptr;  // For what SQL cannot do.
};

// Starting from an empty store.
std::span<const Migration> migrations();

// Applies the steps that the store lacks, all or none. Throws, changing nothing, if the store is
// newer than the last step or is not ours. One that cannot be written is read from a private copy.
void migrate(Database& database, std::span<const Migration> steps, const std::string& name);

// One of a store's small databases, such as "bills". One that is only read is not made: where it is
// absent, or the place is empty, it is an empty one that vanishes.
Database open_beside(const std::filesystem::path& place, const std::string& name,
                     Transaction::Mode mode, std::span<const Migration> steps);

}  // namespace gputally
