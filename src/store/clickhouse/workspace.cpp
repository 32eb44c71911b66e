#include "store/clickhouse/workspace.h"

#include <fmt/core.h>

#include "ledger/timeline.h"
#include "store/sqlite/backend.h"
#include "store/sqlite/records.h"
#include "store/sqlite/samples.h"
#include "store/tables.h"

namespace gputally {
namespace {

constexpr const char* kWorkspaceTables = R"sql(
CREATE TABLE IF NOT EXISTS workspace (basis INTEGER NOT NULL, horizon INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS fetched (id INTEGER, cluster TEXT, PRIMARY KEY (id, cluster)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS fetched_hours (
  cluster TEXT, hour INTEGER, count INTEGER, sum INTEGER, PRIMARY KEY (cluster, hour)) WITHOUT ROWID;
)sql";

constexpr std::int64_t kStampsInHour = std::chrono::nanoseconds{kHour}.count();

// Marks the days around a span on which the host had samples.
void mark_traced_days(Database& database, std::int64_t host, Span span) {
  for (const char* table : {"traces", "stray_traces"})
    database.run(
        fmt::format("INSERT OR IGNORE INTO stale_days SELECT host, day FROM {} WHERE host = ? "
                    "AND day >= ? AND day < ?",
                    table),
        host, floor_to(span.from - kLongestReach, kDay), span.to + kLongestReach);
}

}  // namespace

Workspace::Workspace(Shards& shards, ClusterGroup group, const std::filesystem::path& folder,
                     std::int64_t basis)
    : shards_(shards),
      group_(std::move(group)),
      store_(open(folder, basis)),
      db_(connection_of(store_)),
      publisher_(shards, db_),
      horizon_(db_.value<Time>("SELECT horizon FROM workspace").value_or(kDistantPast)) {
  sqlite_of(store_).work_for(*this);
}

Store Workspace::open(const std::filesystem::path& folder, std::int64_t basis) {
  const auto open_once = [&] {
    Store store(folder, Store::IfAbsent::kCreate);
    connection_of(store).script(kWorkspaceTables);
    connection_of(store).run(
        "INSERT OR IGNORE INTO workspace (rowid, basis, horizon) VALUES (1, ?, 0)", basis);
    return store;
  };
  {
    Store store = open_once();
    const Tallies fetched = fetched_tallies(connection_of(store));
    Tallies stored = fetched.empty() ? Tallies{} : stored_tallies();
    if (connection_of(store).value<std::int64_t>("SELECT basis FROM workspace") == basis &&
        std::ranges::all_of(
            fetched, [&](const auto& own) { return own.second.count <= stored[own.first].count; }))
      return store;
  }
  std::filesystem::remove_all(folder);
  return open_once();
}

// Signals that name no cluster are an input of every group.
std::string Workspace::is_input() const {
  return fmt::format("(cluster = '' OR {})", is_among("cluster", group_.recorded));
}

Workspace::Tallies Workspace::stored_tallies() {
  Tallies tallies;
  for (BinaryRows rows = shards_.first().select(
           fmt::format("SELECT cluster, toInt64(intDiv(id, {})) AS hour, count(), "
                       "sum(toUInt64(id)) FROM {} WHERE {} GROUP BY cluster, hour",
                       kStampsInHour, shards_.table(ChangeRow::kTable), is_input()));
       rows.has_more();) {
    ChangeTally& tally = tallies[{rows.take<std::string>(), rows.take<std::int64_t>()}];
    tally = {rows.take<std::int64_t>(), rows.take<std::uint64_t>()};
  }
  return tallies;
}

Workspace::Tallies Workspace::fetched_tallies(Database& database) {
  Tallies tallies;
  for (Statement rows = database.query("SELECT * FROM fetched_hours"); rows.next();)
    tallies[{rows.get<std::string>(0), rows.get<std::int64_t>(1)}] = {
        rows.get<std::int64_t>(2), static_cast<std::uint64_t>(rows.get<std::int64_t>(3))};
  return tallies;
}

// Changes may appear in any order, so this compares them hour by hour.
std::vector<ChangeRow> Workspace::take_new_changes() {
  Tallies fetched = fetched_tallies(db_);
  std::set<std::int64_t> hours;
  for (const auto& [key, tally] : stored_tallies()) {
    if (fetched[key] != tally) hours.insert(key.second);
  }
  std::vector<ChangeRow> changes;
  for (const std::string& among :
       among_in_parts(fmt::format("intDiv(id, {})", kStampsInHour), hours)) {
    for (ChangeRow& change : shards_.select<ChangeRow>(
             shards_.first(), fmt::format("WHERE {} AND id >= {} AND {}", is_input(),
                                          *hours.begin() * kStampsInHour, among))) {
      if (db_.column<int>("INSERT OR IGNORE INTO fetched VALUES (?, ?) RETURNING 1", change.id,
                          change.cluster)
              .empty())
        continue;
      ChangeTally& tally = fetched[{change.cluster, change.id / kStampsInHour}];
      tally.add({1, static_cast<std::uint64_t>(change.id)});
      db_.run("INSERT OR REPLACE INTO fetched_hours VALUES (?, ?, ?, ?)", change.cluster,
              change.id / kStampsInHour, tally.count, static_cast<std::int64_t>(tally.sum));
      changes.push_back(std::move(change));
    }
  }
  return changes;
}

// Each round reads the latest day's samples again, and early in a day those of the day before.
void Workspace::move_horizon(const std::vector<ChangeRow>& changes) {
  const Time before = horizon_;
  for (const ChangeRow& change : changes) {
    if (change.kind == ChangeRow::Kind::kMeans) horizon_ = std::max(horizon_, change.span.to);
    if (change.samples > 0)
      horizon_ = std::max(
          horizon_, floor_to(std::min(change.span.to, clock_now()), kDay) - kDay - kLongestReach);
  }
  if (horizon_ == before) return;
  db_.run("DELETE FROM blocks WHERE rowid IN (SELECT rowid FROM blocks WHERE hour < ?)", horizon_);
  db_.run("UPDATE workspace SET horizon = ?", horizon_);
}

// Also for means, which remove the samples that they stand for.
void Workspace::apply_removal(const ChangeRow& change) {
  const bool is_live = change.kind == ChangeRow::Kind::kLiveRemoval;
  const LiveSelection selection{change.source, change.cluster, change.nodes, change.span};
  if (is_live) remove_live_rows(db_, selection);
  if (change.kind == ChangeRow::Kind::kRemoval) delete_import(db_, change.import);
  const LiveFilter filter(selection);
  for (Statement hosts = db_.query("SELECT id, name FROM hosts WHERE cluster = ?", change.cluster);
       hosts.next();) {
    const auto name = hosts.get<std::string>(1);
    if (is_live ? filter.has_place(change.cluster, name)
                : std::ranges::binary_search(change.nodes, name))
      mark_traced_days(db_, hosts.get<std::int64_t>(0), change.span);
  }
}

// `span` has all the samples and signals that meet the condition.
void Workspace::fetch_records(const std::string& condition, Span span, RecordLoader& loader) {
  RecordReader& reader = reader_.value();
  const std::string is_own = condition + " AND " + is_among("cluster", group_.recorded);
  reader.read_rows(is_own, loader);
  if (span.empty()) return;
  reader.read_signals(
      fmt::format("{} AND {} AND {}", condition, is_input(), is_within("time", span)), loader);
  if (const Span older = span.within({kDistantPast, horizon_}); !older.empty()) {
    for (const SampledDay& day : reader.sampled_days(is_own + " AND " + is_within("time", older))) {
      const std::int64_t host = host_id(db_, day.cluster, day.node);
      for (const Time time : {day.span.from, day.span.to - Duration{1}})
        mark_hour_stale(db_, host, floor_to(time, kHour));
    }
  }
  if (const Span latest = span.within({horizon_, kDistantFuture}); !latest.empty())
    reader.read_samples(is_own + " AND " + is_within("time", latest),
                        [&](std::int64_t import, const Series& series, Columns columns) {
                          loader.add(import, series, std::move(columns));
                        });
}

void Workspace::fetch(const std::vector<std::string>& labels) {
  using Kind = ChangeRow::Kind;
  const std::unique_ptr<RecordLoader> loader = backend_of(store_).loader();
  // The present ledger may have been derived before a loss, and must not give way to a poorer one.
  if (!db_.value<bool>("SELECT 1 FROM fetched")) check_no_rows_lost(shards_, is_input());
  const std::vector<ChangeRow> changes = take_new_changes();
  const RecordReader& reader = reader_.emplace(shards_);
  older_.clear();
  move_horizon(changes);

  std::set<std::int64_t> imports;
  std::optional<Span> imported;
  std::optional<std::int64_t> live_since;
  std::optional<Span> live;
  for (const ChangeRow& change : changes) {
    if (change.kind != Kind::kLive && change.kind != Kind::kImport) apply_removal(change);
    const bool is_live = change.import == kLiveImport;
    if (!reader.counts(change.import)) continue;
    if (!change.span.empty()) extend(is_live ? live : imported, change.span);
    if (is_live) {
      live_since = std::min(live_since.value_or(change.begun), change.begun);
    } else if (imports.insert(change.import).second && change.import > 0) {
      loader->add(ImportEntry{change.import});
    }
  }
  for (const std::string& among : among_in_parts("import", imports))
    fetch_records(among, imported.value_or(Span{}), *loader);
  // A later write may have replaced a row of these changes, so this takes the later rows too.
  if (live_since)
    fetch_records(fmt::format("import = {} AND written >= {}", kLiveImport, *live_since),
                  live.value_or(Span{}), *loader);
  for (const std::string& key : labels) {
    if (RecordTables(db_, this).keep_label(key)) StaleMarks(db_, this).mark_jobs_with_label(key);
  }
  loader->commit();
}

std::vector<DerivationRow> Workspace::describe() {
  std::map<std::string, ChangeTally> seen;
  DerivationRow common{.group = group_.names, .labels = RecordTables(db_, this).kept_labels()};
  for (const auto& [key, tally] : fetched_tallies(db_)) {
    seen[key.first].add(tally);
    common.changes_seen += tally.count;
  }
  common.seen_unnamed = seen[""];
  Statement derived = db_.query("SELECT version, settings, thresholds FROM derivation, diagnosis");
  check_invariant(derived.next(), "a workspace is derived before it is published");
  derived.read(0, common.ledger_version);
  derived.read(1, common.settings);
  derived.read(2, common.thresholds);
  std::vector<DerivationRow> rows(group_.names.size(), common);
  for (std::size_t at = 0; at < rows.size(); ++at) {
    rows[at].cluster = group_.names[at];
    rows[at].seen = seen[group_.names[at]];
  }
  return rows;
}

std::pair<std::string, std::string> Workspace::name_of(std::int64_t host) {
  Statement row = db_.query("SELECT cluster, name FROM hosts WHERE id = ?", host);
  row.next();
  return {row.get<std::string>(0), row.get<std::string>(1)};
}

// Each stage goes through a host's days in order, so this reads ahead once it has seen it do so.
const EncodedSamples& Workspace::older_day(std::int64_t host, Time day, Time end) {
  constexpr std::size_t kMostBytes = std::size_t{128} << 20;
  if (const auto kept = older_.find({host, day}); kept != older_.end()) return kept->second;
  if (older_.contains({host, day - kDay})) end = std::max(end, day + 16 * kDay);
  if (older_bytes_ > kMostBytes) {
    older_.clear();
    older_bytes_ = 0;
  }
  const Span days{day, ceil_to(end, kDay)};
  for (Time one = days.from; one < days.to; one += kDay) older_[{host, one}].clear();
  const auto [cluster, node] = name_of(host);
  EncodedSamples samples;
  (retention_ ? retention_->reader() : reader_.value())
      .add_samples(samples, cluster, node, days.within({kDistantPast, horizon_}));
  for (auto& [series, encoded] : samples) {
    for (EncodedBlock& block : encoded.blocks) {
      older_bytes_ += sizeof block + block.data.size();
      EncodedSeries& own = older_[{host, floor_to(block.hour, kDay)}][series];
      own.metrics = encoded.metrics;
      own.blocks.push_back(std::move(block));
    }
  }
  return older_[{host, day}];
}

EncodedSamples Workspace::samples_of(std::span<const std::int64_t> hosts, Span span) {
  EncodedSamples samples;
  const auto append_blocks = [&](const EncodedSamples& more, Span hours) {
    for (const auto& [series, encoded] : more) {
      for (const EncodedBlock& block : encoded.blocks) {
        if (!hours.contains(block.hour)) continue;
        samples[series].metrics |= encoded.metrics;
        samples[series].blocks.push_back(block);
      }
    }
  };
  const Span older = Span{floor_to(span.from, kHour), span.to}.within({kDistantPast, horizon_});
  if (older.empty()) return load_samples(db_, hosts, span);
  for (const std::int64_t host : hosts) {
    for (Time day = floor_to(older.from, kDay); day < older.to; day += kDay)
      append_blocks(older_day(host, day, older.to), older);
  }
  if (span.to > horizon_) append_blocks(load_samples(db_, hosts, {horizon_, span.to}), kAllTime);
  return samples;
}

void Workspace::downsample(const InWorkspace& work) {
  // The means must be of all that is stored now, so none of it may come from the local blocks.
  horizon_ = kDistantFuture;
  RetentionPass& pass = retention_.emplace(shards_, group_.recorded);
  work(store_);
  pass.commit();
}

std::vector<Time> Workspace::days_to_downsample(std::int64_t host, Time before) {
  const auto [cluster, node] = name_of(host);
  return retention_.value().days_to_downsample(cluster, node, before);
}

void Workspace::replace_samples(std::int64_t host, Time day, std::vector<Samples> means) {
  const auto [cluster, node] = name_of(host);
  retention_.value().add_means(cluster, node, day, std::move(means));
}

}  // namespace gputally
