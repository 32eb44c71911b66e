#include "store/sqlite/backend.h"

#include <fmt/core.h>

#include "base/private_files.h"
#include "ledger/settings.h"
#include "store/codec/archive.h"
#include "store/permissions.h"
#include "store/sqlite/imports.h"
#include "store/sqlite/journal.h"
#include "store/sqlite/loader.h"
#include "store/sqlite/records.h"
#include "store/sqlite/samples.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/snapshot.h"

namespace gputally {
namespace {

constexpr const char* kFileName = "gputally.db";
constexpr std::int64_t kFirstPrivateFormat = 9;

std::string database_path(const std::filesystem::path& folder, Store::IfAbsent if_absent) {
  if (folder.empty()) return "";
  if (target_of_unfinished_copy(folder)) refuse_unfinished_copy(folder.string());
  const std::filesystem::path path = folder / kFileName;
  std::error_code error;
  if (if_absent != Store::IfAbsent::kFail) {
    make_private_folder(folder, error);
  } else if (!std::filesystem::exists(path, error) && !error) {
    throw StoreError("there is no store at " + folder.string(),
                     "run `gputally import FILES` first, name another with --store PATH, or try "
                     "`gputally demo`");
  }
  if (error)
    throw StoreError(fmt::format("{}: {}", folder.string(), error.message()),
                     "choose another folder with --store PATH");
  return std::filesystem::absolute(path).string();
}

// An import is written straight into the store's database.
class StageInPlace final : public ImportStage {
 public:
  explicit StageInPlace(Database& database) : database_(database) {}

  Database& database() override { return database_; }
  void prepare(const std::vector<ImportEntry>& replaced, Span /*starts*/) override {
    for (const ImportEntry& earlier : replaced) delete_import(database_, earlier.id);
  }
  void finish(const ImportEntry& /*import*/, Transaction& batch) override { batch.commit(); }

 private:
  Database& database_;
};

}  // namespace

bool SqliteBackend::exists(const std::filesystem::path& folder) {
  std::error_code unknown;
  return std::filesystem::exists(folder / kFileName, unknown);
}

SqliteBackend::SqliteBackend(const std::filesystem::path& folder, Store::IfAbsent if_absent)
    : folder_(folder), database_(database_path(folder, if_absent)), logs_(folder) {
  if (folder.empty()) {
    database_.script("PRAGMA page_size = 32768; PRAGMA cache_size = -32768");
    migrate(database_, migrations(), "the temporary store");
    return;
  }
  // With larger pages, a day of the ledger leaves a page half empty. With smaller pages, blocks do.
  database_.script(
      "PRAGMA page_size = 16384; PRAGMA cache_size = -2048; PRAGMA synchronous = FULL");
  const std::int64_t format = database_.value<std::int64_t>("PRAGMA user_version").value_or(0);
  migrate(database_, migrations(), folder.string());
  choose_journal(database_, folder);
  if (format > 0 && format < kFirstPrivateFormat && database_.is_writable())
    close_to_others(folder);
  protect_lock_files(folder);
}

std::unique_ptr<Snapshot> SqliteBackend::snapshot(Store::Bills bills) {
  return std::make_unique<SqliteSnapshot>(database_, logs_, bills);
}

std::optional<int> SqliteBackend::ledger_version() {
  return database_.value<int>("SELECT version FROM derivation");
}

DerivationState SqliteBackend::derivation_state(const LedgerSettings& settings,
                                                const Thresholds& limits) {
  // One statement, so that all the answers come from one snapshot.
  Statement row = database_.query(
      "SELECT (SELECT version FROM derivation), (SELECT settings = ? FROM derivation), (SELECT "
      "thresholds = ? FROM diagnosis), "
      "EXISTS (SELECT 1 FROM stale_starts UNION ALL SELECT 1 FROM stale_hosts UNION ALL SELECT 1 "
      "FROM stale_days UNION ALL SELECT 1 FROM stale_signals)",
      Blob{pack(settings)}, Blob{pack(limits)});
  row.next();
  return {row.get<std::optional<int>>(0), row.get<bool>(1), row.get<bool>(2), row.get<bool>(3),
          database_.column<std::string>("SELECT key FROM kept_labels ORDER BY key")};
}

std::int64_t SqliteBackend::change_count() {
  return database_.value<std::int64_t>("PRAGMA data_version").value_or(0);
}

Lock SqliteBackend::lock(IfTaken if_taken) {
  if (folder_.empty()) return std::make_shared<bool>();
  if (if_taken == IfTaken::kGiveUp && !database_.is_writable()) return nullptr;
  database_.check_writable();
  Lock lock = lock_file(folder_ / "write.lock", if_taken);
  if (lock) discard_unfinished_imports(database_);
  return lock;
}

bool SqliteBackend::has_records() {
  return database_
      .value<bool>(
          "SELECT 1 FROM hosts UNION ALL SELECT 1 FROM jobs UNION ALL SELECT 1 FROM signal_series")
      .has_value();
}

std::vector<ImportEntry> SqliteBackend::imports() {
  return read_imports(database_.query(select_imports("1")));
}

std::vector<ImportEntry> SqliteBackend::imports_like(const std::string& name,
                                                     const std::string& content) {
  return read_imports(
      database_.query(select_imports("name = ? OR content = nullif(?, '')"), name, content));
}

ImportSubject SqliteBackend::subject_of(std::int64_t import) {
  std::set<std::int64_t> sampled;
  for_each_hour(database_, import, [&](std::int64_t host, Time) { sampled.insert(host); });
  return subject_of_import(database_, import, sampled);
}

std::unique_ptr<ImportStage> SqliteBackend::stage_import() {
  return std::make_unique<StageInPlace>(database_);
}

std::unique_ptr<RecordLoader> SqliteBackend::loader() {
  return std::make_unique<SqliteLoader>(database_);
}

void SqliteBackend::read_records(RecordLoader& loader) {
  const Transaction snapshot(database_, OpenMode::kRead);
  loader.keep(aliases(), database_.column<std::string>("SELECT key FROM kept_labels"));
  for (const ImportEntry& import : imports()) loader.add(import);
  copy_records(database_, loader, [](std::int64_t import) { return import; });
}

SqliteBackend& sqlite_of(Store& store) { return dynamic_cast<SqliteBackend&>(backend_of(store)); }

}  // namespace gputally
