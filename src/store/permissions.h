#pragma once

// Who may open a store's files. They are their owner's alone, until a site opens the main database
// to others. New files then follow that one, and lock files do not.

#include <filesystem>

namespace gputally {

// Call it before opening a database of a store.
void make_database_file(const std::filesystem::path& file);

// Whoever can open a lock file can stop the books, so only those who may write the store can.
void make_lock_file(const std::filesystem::path& file);
void protect_lock_files(const std::filesystem::path& folder);

// Stores before format 9 were readable by all. A group that a site has chosen keeps its rights.
void close_to_others(const std::filesystem::path& folder);

}  // namespace gputally
