#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "store/sqlite/database.h"

namespace gputally {

// The SQL script that upgrades a database to one version of its format.
struct Migration {
  std::int64_t version = 0;
  std::string_view sql;
};

// Applies the missing steps atomically. Throws, and changes nothing, if the database has an unknown
// version or belongs to another program. If the database is read-only, migrates a private copy
// instead.
void migrate(Database& database, std::span<const Migration> steps, const std::string& name);

// Opens one of a store's small databases, such as "bills". Reading never creates the file: if it
// is absent, or the folder is empty, the result is an empty temporary database.
Database open_beside(const std::filesystem::path& folder, const std::string& name, OpenMode mode,
                     std::span<const Migration> steps);

}  // namespace gputally
