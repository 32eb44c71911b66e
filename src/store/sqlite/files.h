// Copies a store's files, and salvages the records of a damaged store.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "store/sqlite/database.h"
#include "store/store.h"

namespace gputally {

// The store's other database files, if they exist. Copy the inbox and the bills before the records:
// the copied records may be newer than those two, but never older.
std::vector<std::filesystem::path> databases_beside(const std::filesystem::path& folder);

// Rewrites a file, so that its free space keeps nothing. Returns a warning if a reader kept a part
// of the old content in use.
std::optional<std::string> scrub_file(Database& database);

// Copies the inbox to a folder that has none. The inbox holds each live source's progress.
void copy_inbox(const std::filesystem::path& from, const std::filesystem::path& to);

// Copies each of the store's databases into an empty folder, while others go on writing.
void copy_files(Store& store, const std::filesystem::path& folder);

// Copies the readable records into an empty folder. Returns messages on what was lost.
std::vector<std::string> salvage_store(Store& store, const std::filesystem::path& folder);

}  // namespace gputally
