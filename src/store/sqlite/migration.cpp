#include "store/sqlite/migration.h"

#include <fmt/core.h>

#include "base/error.h"
#include "store/server_lock.h"

namespace gputally {
namespace {

constexpr std::int64_t kApplicationId = 0x47505554;  // "GPUT"

std::int64_t checked_version(Database& database, std::span<const Migration> steps,
                             const std::string& name) {
  const std::int64_t newest = steps.back().version;
  const std::int64_t version = database.value<std::int64_t>("PRAGMA user_version").value_or(0);
  const bool blank = database.value<std::int64_t>("SELECT count(*) FROM sqlite_master") == 0;
  if (!blank && database.value<std::int64_t>("PRAGMA application_id") != kApplicationId) {
    throw StoreError(name + ": it is another program's database",
                     "choose another folder with --store PATH");
  }
  if (version > newest) {
    throw StoreError(fmt::format("{}: the store has format {}, and this gputally reads up to {}",
                                 name, version, newest),
                     "upgrade gputally; the store was not changed");
  }
  if (version > 0 && version < steps.front().version) {
    throw StoreError(
        fmt::format("{}: the store has format {}, which no release wrote", name, version),
        "import its inputs into a new store");
  }
  return version;
}

void apply_steps(Database& database, std::span<const Migration> steps, const std::string& name) {
  Transaction transaction(database, OpenMode::kWrite);
  // Another process may have migrated the database while this one waited for the lock.
  const std::int64_t version = checked_version(database, steps, name);
  for (const Migration& step : steps) {
    if (step.version > version) database.script(std::string(step.sql));
  }
  database.script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                              kApplicationId, steps.back().version));
  transaction.commit();
}

}  // namespace

void migrate(Database& database, std::span<const Migration> steps, const std::string& name) {
  const std::int64_t version = checked_version(database, steps, name);
  if (version == steps.back().version) return;
  const std::filesystem::path file =
      database.value<std::string>("SELECT file FROM pragma_database_list").value_or("");
  try {
    if (version > 0 && is_kept_by_server(file.parent_path()))
      throw StoreUnwritable(name + ": a server of an earlier release keeps this store",
                            "restart that server with this release");
    apply_steps(database, steps, name);
  } catch (const StoreUnwritable& error) {
    database.refuse_writes(error);
    database.change_private_copy([&] { apply_steps(database, steps, name); });
  }
}

Database open_beside(const std::filesystem::path& folder, const std::string& name, OpenMode mode,
                     std::span<const Migration> steps) {
  const std::filesystem::path file = folder / (name + ".db");
  std::error_code unknown;
  const bool absent = folder.empty() || (mode == OpenMode::kRead &&
                                         !std::filesystem::exists(file, unknown) && !unknown);
  Database database(absent ? "" : std::filesystem::absolute(file).string());
  // A commit deletes the journal, and only EXTRA waits for the deletion to reach the disk.
  database.script("PRAGMA synchronous = EXTRA");
  migrate(database, steps, file.string());
  if (mode == OpenMode::kWrite) database.check_writable();
  return database;
}

}  // namespace gputally
