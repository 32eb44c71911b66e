#pragma once

#include "store/backend.h"
#include "store/clickhouse/filling.h"
#include "store/clickhouse/logs.h"
#include "store/clickhouse/presence.h"
#include "store/clickhouse/record_writer.h"

namespace gputally {

// A store on ClickHouse. README.md in this folder describes the design.
class ClickHouseBackend final : public Backend {
 public:
  ClickHouseBackend(const ClusterAddress& address, Store::IfAbsent if_absent);

  std::unique_ptr<Snapshot> snapshot(Store::Bills bills) override;
  std::optional<int> ledger_version() override;
  DerivationState derivation_state(const LedgerSettings& settings,
                                   const Thresholds& limits) override;
  std::int64_t change_count() override;
  Lock lock(IfTaken if_taken) override;
  const Logs& logs() override { return logs_; }
  bool has_records() override;
  Aliases aliases() override;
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
  bool derive(Store& self, const LedgerRequest& request, const InWorkspace& work) override;
  void downsample(Store& self, const LedgerSettings& settings, const InWorkspace& work) override;
  void join_servers(const std::string& name, const std::function<void()>& on_news) override;
  LedgerWatch watch_other_servers() override;
  void check_records() override;
  void reconnect() override;
  void finish_copy() override;

 private:
  std::optional<Filling> filling_;  // Set for the target of a copy.
  std::shared_ptr<Shards> shards_;
  ClickHouseLogs logs_;
  SentRows sent_;
  std::optional<Presence> presence_;
};

}  // namespace gputally
