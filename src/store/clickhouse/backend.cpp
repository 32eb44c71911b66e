#include "store/clickhouse/backend.h"

#include <fmt/core.h>

#include "base/console.h"
#include "store/clickhouse/deriver.h"
#include "store/clickhouse/forget.h"
#include "store/clickhouse/format_1.h"
#include "store/clickhouse/import_stage.h"
#include "store/clickhouse/removal.h"
#include "store/clickhouse/schema.h"
#include "store/clickhouse/snapshot.h"

namespace gputally {
namespace {

// Prints a note, because a mistyped name would otherwise split a fleet's records between two stores
// unnoticed.
void create_new_store(const ClusterAddress& address, StoreLabel::State state) {
  const ShardList hosts = discover_shards(address, address.shards);
  for (const std::vector<std::string>& replicas : hosts) {
    ClickHouse server(address, replicas.front());
    refuse_unfinished_upgrade(server, address);
    const auto derived = server.probe(
        fmt::format("SELECT lineage FROM {}.{} LIMIT 1", address.database, DerivationRow::kTable));
    // Another process may have made the store meanwhile.
    if (find_label(address)) return;
    if (derived && derived->has_more()) throw_lost(address.shards.front().front(), address.name);
  }
  create_store(address, hosts, state);
  print_note(fmt::format("made a new store at {}, on {}", address.name, format_shards(hosts)));
}

// A copy's target must be empty, or what an earlier copy left when it was stopped.
std::shared_ptr<Shards> open_for_copy(const ClusterAddress& address,
                                      std::optional<Filling>& filling) {
  const StoreLabel label = find_label(address).value_or(StoreLabel{});
  const bool is_unfinished = label.state == StoreLabel::State::kCopying;
  auto shards =
      is_unfinished ? std::make_shared<Shards>(address, label) : std::make_shared<Shards>(address);
  for (const std::string_view table :
       {ChangeRow::kTable, CloseRow::kTable, AuditRow::kTable, BenchRow::kTable}) {
    if (!is_unfinished && shards->first().count(shards->table(table)) > 0)
      throw Error(address.name + ": it has records already", "name a new database");
  }
  filling.emplace(*shards, label.state, StoreLabel::State::kCopying);
  return shards;
}

std::shared_ptr<Shards> open_shards(const ClusterAddress& address, Store::IfAbsent if_absent,
                                    std::optional<Filling>& filling) {
  if (if_absent == Store::IfAbsent::kFail) return std::make_shared<Shards>(address);
  const bool copies = if_absent == Store::IfAbsent::kCreateCopy;
  // Ask first, so that a wrong address leaves no folder behind.
  const bool is_new = !find_label(address);
  make_identity(address.folder);
  if (is_new)
    create_new_store(address, copies ? StoreLabel::State::kCopying : StoreLabel::State::kReady);
  return copies ? open_for_copy(address, filling) : std::make_shared<Shards>(address);
}

// Counts hours of series, as a store in a folder counts its blocks.
class BlockCounter final : public RecordLoader {
 public:
  explicit BlockCounter(std::int64_t& blocks) : blocks_(blocks) {}

  void add(const ImportEntry& /*import*/) override {}
  void add(std::int64_t /*import*/, const JobRecord& /*job*/) override {}
  void add(std::int64_t /*import*/, const CardRecord& /*card*/) override {}
  void add(std::int64_t /*import*/, const OutageRecord& /*outage*/) override {}
  void add(std::int64_t import, SignalSeries signal) override {
    add(import, {}, {std::move(signal.points)});
  }
  void add(std::int64_t /*import*/, const Series& /*series*/, Columns columns) override {
    blocks_ += std::ssize(split_into_hours(std::move(columns)));
  }
  void keep(const Aliases& /*aliases*/, const std::vector<std::string>& /*labels*/) override {}
  void commit() override {}

 private:
  std::int64_t& blocks_;
};

}  // namespace

ClickHouseBackend::ClickHouseBackend(const ClusterAddress& address, Store::IfAbsent if_absent)
    : shards_(open_shards(address, if_absent, filling_)), logs_(shards_) {}

void ClickHouseBackend::reconnect() {
  const std::int64_t before = shards_->store_id();
  shards_->reconnect();
  if (shards_->store_id() != before) sent_.clear();
}

void ClickHouseBackend::finish_copy() {
  if (filling_) filling_->finish();
}

std::unique_ptr<Snapshot> ClickHouseBackend::snapshot(Store::Bills bills) {
  return std::make_unique<ClickHouseSnapshot>(*shards_, logs_, bills);
}

std::optional<int> ClickHouseBackend::ledger_version() {
  std::optional<int> latest;
  for (const auto& [cluster, row] : current_derivations(*shards_))
    latest = std::max(latest.value_or(0), row.ledger_version);
  return latest;
}

DerivationState ClickHouseBackend::derivation_state(const LedgerSettings& settings,
                                                    const Thresholds& limits) {
  const LedgerStatus status(*shards_);
  DerivationState state{.has_these_settings = true, .has_these_thresholds = true};
  for (const auto& [cluster, row] : status.current) {
    const bool is_first = !state.version;
    // No release has version 0, and none can read clusters of different versions.
    state.version = is_first || state.version == row.ledger_version ? row.ledger_version : 0;
    state.has_these_settings &= row.settings == pack(settings);
    state.has_these_thresholds &= row.thresholds == pack(limits);
    if (is_first) state.kept_labels = row.labels;
    std::erase_if(state.kept_labels, [&own = row.labels](const std::string& key) {
      return !std::ranges::binary_search(own, key);
    });
  }
  state.has_stale_marks = std::ranges::any_of(
      status.clusters(), [&](const std::string& cluster) { return status.is_stale(cluster); });
  return state;
}

std::int64_t ClickHouseBackend::change_count() {
  reconnect();
  const LedgerStatus status(*shards_);
  std::string state;
  for (const auto& [cluster, row] : status.current)
    pack_into(state, std::array{row.lineage, row.version});
  for (const auto& [cluster, tally] : status.changes) pack_into(state, tally.sum);
  return fingerprint(state);
}

// It guards only this machine's inbox and workspaces, and a machine that only reads has neither.
Lock ClickHouseBackend::lock(IfTaken if_taken) {
  const std::filesystem::path& folder = shards_->address().folder;
  if (std::error_code absent; !std::filesystem::exists(folder, absent))
    return std::make_shared<bool>();
  return lock_file(folder / "write.lock", if_taken);
}

bool ClickHouseBackend::has_records() {
  return shards_->first().count(shards_->table(ChangeRow::kTable)) > 0;
}

Aliases ClickHouseBackend::aliases() { return read_aliases(*shards_); }

std::vector<ImportEntry> ClickHouseBackend::imports() {
  return RecordReader(*shards_).imports("1");
}

std::vector<ImportEntry> ClickHouseBackend::imports_like(const std::string& name,
                                                         const std::string& content) {
  return RecordReader(*shards_).imports(
      fmt::format("name = {} OR (content != '' AND content = {})", sql(name), sql(content)));
}

ImportSubject ClickHouseBackend::subject_of(std::int64_t import) {
  ImportSubject subject;
  for (const ChangeRow& change : removals_of(*shards_, {import})) {
    for (const std::string& node : change.nodes) subject.nodes.emplace(change.cluster, node);
    subject.is_recording |= change.jobs + change.signals + change.samples > 0;
  }
  return subject;
}

std::unique_ptr<ImportStage> ClickHouseBackend::stage_import() {
  return std::make_unique<TemporaryStage>(*shards_, sent_);
}

std::unique_ptr<RecordLoader> ClickHouseBackend::loader() {
  return std::make_unique<RecordWriter>(*shards_, sent_);
}

void ClickHouseBackend::check_records() { check_no_rows_lost(*shards_); }

void ClickHouseBackend::read_records(RecordLoader& loader) {
  RecordReader reader(*shards_);
  loader.keep(aliases(), LedgerStatus(*shards_).labels);
  for (const ImportEntry& import : reader.imports("1")) loader.add(import);
  reader.read_rows("1", loader);
  reader.read_signals("1", loader);
  reader.read_samples("1", [&](std::int64_t import, const Series& series, Columns columns) {
    loader.add(import, series, std::move(columns));
  });
  if (reader.has_been_outdated())
    throw Unavailable("records were removed or downsampled while they were being read",
                      "run this again");
}

RecordCounts ClickHouseBackend::remove_imports(const std::vector<std::int64_t>& ids,
                                               RemovalMode mode) {
  return gputally::remove_imports(*shards_, ids, mode);
}

RecordCounts ClickHouseBackend::remove_live(const LiveSelection& selection, RemovalMode mode) {
  return gputally::remove_live(*shards_, selection, mode);
}

std::vector<std::string> ClickHouseBackend::known_sources() {
  return gputally::known_sources(*shards_);
}

bool ClickHouseBackend::has_user(const std::string& name) {
  return std::ranges::any_of(
      std::array{JobRecord::kTable, SeriesRow::kTable}, [&](std::string_view table) {
        return !shards_
                    ->gather<bool>(fmt::format("SELECT 1 FROM {} WHERE user = {} LIMIT 1",
                                               shards_->table(table), sql(name)))
                    .empty();
      });
}

NamedRows ClickHouseBackend::replace_name(const Aliases& alias, const Replacement& in_logs,
                                          RemovalMode mode) {
  return gputally::replace_name(*shards_, alias, in_logs, mode);
}

std::optional<std::string> ClickHouseBackend::scrub() { return gputally::scrub(*shards_); }

// ClickHouse verifies its own checksums of all that is read.
void ClickHouseBackend::examine(Examination& found, bool with_ledger) {
  found.file_noun = "shard";
  found.files = std::ssize(shards_->all());
  found.attempt(Damage::Part::kRecords, std::string(ChangeRow::kTable), "the records", [&] {
    check_records();
    BlockCounter counter(found.blocks);
    read_records(counter);
  });
  if (!with_ledger) return;
  LedgerReader ledger(*shards_);
  for (const std::string_view table : kLedgerTables)
    found.attempt(Damage::Part::kLedger, std::string(table), "the ledger",
                  [&] { ledger.check_whole(table); });
}

bool ClickHouseBackend::derive(Store& /*self*/, const LedgerRequest& request,
                               const InWorkspace& work) {
  return GroupDeriver(*shards_, presence_.has_value()).derive(request, work);
}

void ClickHouseBackend::downsample(Store& /*self*/, const LedgerSettings& settings,
                                   const InWorkspace& work) {
  GroupDeriver(*shards_, presence_.has_value()).downsample(settings, work);
}

void ClickHouseBackend::join_servers(const std::string& name,
                                     const std::function<void()>& on_news) {
  if (presence_) return;
  const ClusterAddress& address = shards_->address();
  make_identity(address.folder);
  presence_.emplace(address, ServerRow{identity_in(address.folder), name}, on_news);
}

LedgerWatch ClickHouseBackend::watch_other_servers() {
  return [shards = shards_, then = LedgerStatus(*shards_)] {
    const Derivations now = current_derivations(*shards);
    std::optional<Duration> slowest;
    for (const std::string& cluster : then.clusters()) {
      const auto own = now.find(cluster);
      if (own == now.end() || !includes(own->second, then))
        slowest = std::max(slowest.value_or(Duration{}),
                           Duration{own == now.end() ? 0 : own->second.took_ms});
    }
    return slowest;
  };
}

}  // namespace gputally
