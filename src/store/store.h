#pragma once

#include <filesystem>
#include <memory>

#include "store/sqlite.h"

namespace gputally {

// The right to change a store's records and ledger, which one process has at a time.
class WriteLock {
 public:
  explicit WriteLock(int descriptor) : descriptor_(descriptor) {}
  ~WriteLock();
  WriteLock(const WriteLock&) = delete;
  WriteLock& operator=(const WriteLock&) = delete;

 private:
  int descriptor_;
};

// Takes the lock that a file stands for. Without `wait`, it gives null if another has it.
std::unique_ptr<WriteLock> lock_file(const std::filesystem::path& path, bool wait);

// A folder with one SQLite database in it.
class Store {
 public:
  enum class IfAbsent : std::uint8_t { kCreate, kFail };

  Store(const std::filesystem::path& folder, IfAbsent if_absent);
  // A store that vanishes with this object.
  Store();

  Database& database() { return database_; }
  // Empty for a store that vanishes.
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  // Both clear away what a killed import left. `try_lock` gives null if another process has the
  // lock, or if this user may only read.
  [[nodiscard]] std::unique_ptr<WriteLock> lock();
  [[nodiscard]] std::unique_ptr<WriteLock> try_lock();

 private:
  std::unique_ptr<WriteLock> take_lock(bool wait);

  std::filesystem::path folder_;
  Database database_;
};

// Whether a file system of this statfs type is shared between machines.
bool is_network_file_system(std::int64_t type);

// Turns on the write-ahead log, where the folder's file system makes that safe.
void choose_journal(Database& database, const std::filesystem::path& folder);

}  // namespace gputally
