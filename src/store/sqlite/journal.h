#pragma once

#include <cstdint>
#include <filesystem>

#include "store/sqlite/database.h"

namespace gputally {

// Whether a file system of this statfs type is shared between machines.
bool is_network_file_system(std::int64_t type);

// Turns on the write-ahead log, where the folder's file system makes that safe.
void choose_journal(Database& database, const std::filesystem::path& folder);

}  // namespace gputally
