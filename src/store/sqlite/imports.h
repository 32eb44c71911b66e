#pragma once

// The table `imports`.

#include "store/import_log.h"
#include "store/sqlite/database.h"

namespace gputally {

// SQL that selects the complete imports that meet a condition, oldest first.
std::string select_imports(std::string_view condition);
std::vector<ImportEntry> read_imports(Statement rows);

// Adds or replaces the entry of a complete import.
void save_import(Database& database, const ImportEntry& import);

// `sampled` are the hosts that the import has samples of.
ImportSubject subject_of_import(Database& database, std::int64_t import,
                                const std::set<std::int64_t>& sampled);

}  // namespace gputally
