#pragma once

#include "store/backend.h"
#include "store/sqlite/logs.h"
#include "store/upstream.h"

namespace gputally {

// A store in a folder, or a temporary one.
class SqliteBackend final : public Backend {
 public:
  static bool exists(const std::filesystem::path& folder);

  // The store is temporary if the folder is empty.
  SqliteBackend(const std::filesystem::path& folder, Store::IfAbsent if_absent);

  Database& database() { return database_; }
  // Null unless this store is a workspace.
  [[nodiscard]] Upstream* upstream() const { return upstream_; }
  void work_for(Upstream& upstream) { upstream_ = &upstream; }

  std::unique_ptr<Snapshot> snapshot(Store::Bills bills) override;
  std::optional<int> ledger_version() override;
  DerivationState derivation_state(const LedgerSettings& settings,
                                   const Thresholds& limits) override;
  std::int64_t change_count() override;
  Lock lock(IfTaken if_taken) override;
  const Logs& logs() override { return logs_; }
  bool has_records() override;
  Aliases aliases() override { return Aliases(database_); }
  std::vector<ImportEntry> imports() override;
  std::vector<ImportEntry> imports_like(const std::string& name,
                                        const std::string& content) override;
  ImportSubject subject_of(std::int64_t import) override;
  std::unique_ptr<ImportStage> stage_import() override;
  std::unique_ptr<RecordLoader> loader() override;
  void read_records(RecordLoader& loader) override;
  RecordCounts remove_imports(const std::vector<std::int64_t>& ids, RemovalMode mode) override;
  RecordCounts remove_live(const LiveSelection& selection, RemovalMode mode) override;
  std::vector<std::string> known_sources() override;
  bool has_user(const std::string& name) override;
  NamedRows replace_name(const Aliases& alias, const Replacement& in_logs,
                         RemovalMode mode) override;
  std::optional<std::string> scrub() override;
  void examine(Examination& found, bool with_ledger) override;

 private:
  std::filesystem::path folder_;
  Database database_;
  SqliteLogs logs_;
  Upstream* upstream_ = nullptr;
};

// The store must not be a shared one.
SqliteBackend& sqlite_of(Store& store);
inline Database& connection_of(Store& store) { return sqlite_of(store).database(); }

// Must be called in a transaction.
void remove_live_rows(Database& database, const LiveSelection& selection);

}  // namespace gputally
