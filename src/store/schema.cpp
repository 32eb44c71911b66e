#include "store/schema.h"

#include <fmt/core.h>

#include <array>
#include <string_view>

#include "connect/private_files.h"
#include "core/error.h"
#include "store/cluster/mirror.h"
#include "store/server_lock.h"
#include "store/signals.h"

namespace gputally {
namespace {

constexpr std::int64_t kApplicationId = 0x47505554;  // "GPUT"

// Times are milliseconds since 1970. A released step never changes: add another. A cluster's
// log has rows of earlier formats, so a step must leave their tables and columns able to take them.
constexpr std::string_view kVersion1 = R"sql(
-- Records: what the user gave us.
CREATE TABLE imports (
  id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, format TEXT, content TEXT, options TEXT,
  imported_at INTEGER, pulled_from INTEGER, pulled_to INTEGER, complete INTEGER NOT NULL DEFAULT 0);
CREATE INDEX imports_by_name ON imports (name);
CREATE INDEX imports_by_content ON imports (content);
INSERT INTO imports (id, name, complete) VALUES (0, 'means kept by retention', 1);

CREATE TABLE hosts (
  id INTEGER PRIMARY KEY, cluster TEXT NOT NULL, name TEXT NOT NULL, UNIQUE (cluster, name));

CREATE TABLE jobs (
  import INTEGER NOT NULL, job TEXT, submit INTEGER, start INTEGER, "end" INTEGER, seen INTEGER,
  node TEXT, gpu INTEGER, gpus REAL, uuid TEXT, instance INTEGER, mig_profile TEXT, unit TEXT,
  per_card INTEGER, gpu_model TEXT, state TEXT, reason TEXT, tenant TEXT, project TEXT, user TEXT,
  workload TEXT, class TEXT, gang TEXT, pool TEXT, labels TEXT, raw_id TEXT, slurm_index INTEGER,
  snapshot INTEGER, cluster TEXT, source TEXT);
CREATE INDEX jobs_by_start ON jobs (start);
CREATE INDEX jobs_by_import ON jobs (import);

CREATE TABLE cards (
  import INTEGER NOT NULL, host INTEGER NOT NULL, node TEXT, gpu INTEGER, gpus INTEGER, uuid TEXT,
  gpu_model TEXT, pool TEXT, "from" INTEGER, "to" INTEGER, seen INTEGER, minor INTEGER,
  replicas INTEGER, shards INTEGER, mps INTEGER, mig_profile TEXT, listed INTEGER, observed INTEGER,
  cluster TEXT, source TEXT);
CREATE INDEX cards_by_host ON cards (host);
CREATE INDEX cards_by_import ON cards (import);

CREATE TABLE outages (
  import INTEGER NOT NULL, host INTEGER NOT NULL, node TEXT, "from" INTEGER, "to" INTEGER,
  state TEXT, gpu INTEGER, reason TEXT, seen INTEGER, cluster TEXT, source TEXT);
CREATE INDEX outages_by_host ON outages (host);
CREATE INDEX outages_by_import ON outages (import);

CREATE TABLE signals (
  import INTEGER NOT NULL, time INTEGER, name TEXT, value REAL, node TEXT, job TEXT, cluster TEXT,
  source TEXT);

CREATE TABLE series (
  id INTEGER PRIMARY KEY, host INTEGER NOT NULL, node TEXT, gpu INTEGER, uuid TEXT, gpu_model TEXT,
  instance INTEGER, mig_profile TEXT, job TEXT, project TEXT, user TEXT, pool TEXT, cluster TEXT,
  source TEXT, metrics INTEGER NOT NULL DEFAULT 0);
CREATE INDEX series_by_host ON series (host, job);

CREATE TABLE blocks (
  host INTEGER NOT NULL, hour INTEGER NOT NULL, series INTEGER NOT NULL, import INTEGER NOT NULL,
  data BLOB NOT NULL, UNIQUE (host, hour, series, import));

-- What must be derived again.
CREATE TABLE stale_starts (start INTEGER PRIMARY KEY);
CREATE TABLE stale_hosts (host INTEGER PRIMARY KEY);
CREATE TABLE stale_days (host INTEGER, day INTEGER, PRIMARY KEY (host, day)) WITHOUT ROWID;

-- The ledger: derived from the records, with the code and settings that `derivation` stands for.
CREATE TABLE derivation (version INTEGER NOT NULL, settings BLOB NOT NULL);
CREATE TABLE runs (start INTEGER, host INTEGER, data BLOB NOT NULL, PRIMARY KEY (start, host));
CREATE INDEX runs_by_host ON runs (host);
CREATE TABLE traces (host INTEGER, day INTEGER, data BLOB NOT NULL, PRIMARY KEY (host, day));
CREATE TABLE host_facts (host INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE nodes (
  id INTEGER PRIMARY KEY, cluster TEXT NOT NULL, name TEXT NOT NULL, identity BLOB NOT NULL,
  inventory BLOB NOT NULL, UNIQUE (cluster, name));
CREATE TABLE node_days (
  node INTEGER, day INTEGER, fingerprint INTEGER NOT NULL, totals BLOB NOT NULL, plan BLOB NOT NULL,
  entries BLOB NOT NULL, PRIMARY KEY (day, node));
CREATE INDEX node_days_by_node ON node_days (node, day, fingerprint);
CREATE TABLE rollup (day INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE rollup_hours (
  day INTEGER NOT NULL, cluster TEXT, pool TEXT, gpu_model TEXT, tenant TEXT, project TEXT,
  user TEXT, class TEXT, state TEXT, "match" TEXT, unmeasured REAL, idle REAL, productive REAL,
  underfilled REAL, ungraded REAL);
CREATE INDEX rollup_hours_by_day ON rollup_hours (day);

CREATE VIEW daily_gpu_hours AS
  SELECT date(day / 1000, 'unixepoch') AS day, cluster, pool, gpu_model, tenant, project, user,
         class, state, "match", unmeasured + idle + productive + underfilled + ungraded AS allocated,
         unmeasured, idle, productive + underfilled + ungraded AS used, productive, underfilled,
         ungraded
  FROM rollup_hours;
CREATE VIEW import_log AS
  SELECT id, name, format, datetime(imported_at / 1000, 'unixepoch') AS imported_at
  FROM imports WHERE complete AND id > 0;
)sql";

constexpr std::string_view kVersion2 = R"sql(
ALTER TABLE jobs ADD COLUMN eligible INTEGER;
ALTER TABLE jobs ADD COLUMN node_count INTEGER;
ALTER TABLE outages ADD COLUMN owner TEXT NOT NULL DEFAULT '';
CREATE TABLE signal_series (
  id INTEGER PRIMARY KEY, name TEXT NOT NULL, node TEXT NOT NULL, job TEXT NOT NULL,
  cluster TEXT NOT NULL, source TEXT NOT NULL, short_node TEXT NOT NULL,
  UNIQUE (job, short_node, name, node, cluster, source));
CREATE TABLE signal_blocks (
  series INTEGER NOT NULL, hour INTEGER NOT NULL, import INTEGER NOT NULL, data BLOB NOT NULL,
  UNIQUE (series, hour, import));
CREATE TABLE stale_signals (series INTEGER, day INTEGER, PRIMARY KEY (series, day)) WITHOUT ROWID;

-- Diagnosis: derived with the ledger, under `thresholds`. A subject is a job by name with node 0,
-- a node with no job, or neither for the clusters.
CREATE TABLE diagnosis (thresholds BLOB NOT NULL);
CREATE TABLE submissions (
  start INTEGER NOT NULL, job TEXT NOT NULL, raw_id TEXT NOT NULL, gang TEXT NOT NULL,
  wait_from INTEGER NOT NULL, wait_to INTEGER NOT NULL, data BLOB NOT NULL);
CREATE INDEX submissions_by_start ON submissions (start);
CREATE INDEX submissions_by_job ON submissions (job);
CREATE INDEX submissions_by_raw_id ON submissions (raw_id);
CREATE INDEX submissions_by_gang ON submissions (gang);
CREATE TABLE stays (
  node INTEGER, job TEXT, "from" INTEGER NOT NULL, "to" INTEGER NOT NULL, data BLOB NOT NULL,
  attributions BLOB, PRIMARY KEY (node, job));
CREATE INDEX stays_by_job ON stays (job);
CREATE INDEX stays_by_end ON stays (node, "to", "from");
CREATE TABLE profiles (
  node INTEGER, day INTEGER, attributed INTEGER NOT NULL, strays BLOB NOT NULL, data BLOB NOT NULL,
  PRIMARY KEY (node, day));
CREATE TABLE clock_fits (node INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE histories (cluster TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE vacancies (
  day INTEGER, cluster TEXT, fingerprint INTEGER NOT NULL, rollup BLOB NOT NULL,
  notes BLOB NOT NULL, data BLOB NOT NULL, PRIMARY KEY (day, cluster));
CREATE TABLE findings (
  job TEXT, node INTEGER, "from" INTEGER NOT NULL, "to" INTEGER NOT NULL, data BLOB NOT NULL,
  PRIMARY KEY (job, node));
CREATE TABLE usages (
  job TEXT NOT NULL, node INTEGER NOT NULL, workload TEXT NOT NULL, class TEXT NOT NULL,
  data BLOB NOT NULL);
CREATE INDEX usages_by_subject ON usages (job, node);
)sql";

constexpr std::string_view kVersion3 = R"sql(
ALTER TABLE jobs ADD COLUMN sluid TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN owner TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN service_account TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN slurm_node TEXT NOT NULL DEFAULT '';
CREATE INDEX jobs_that_host_slurm ON jobs (slurm_node) WHERE slurm_node != '';
ALTER TABLE cards ADD COLUMN watched INTEGER;
ALTER TABLE outages ADD COLUMN uuid TEXT NOT NULL DEFAULT '';
ALTER TABLE series ADD COLUMN pid INTEGER;
ALTER TABLE series ADD COLUMN command TEXT NOT NULL DEFAULT '';

-- Live records belong to one import. Sights that differ only in their time share a key and a row.
INSERT INTO imports (id, name, complete) VALUES (-1, 'collected live', 1);
ALTER TABLE jobs ADD COLUMN live_key TEXT;
ALTER TABLE cards ADD COLUMN live_key TEXT;
ALTER TABLE outages ADD COLUMN live_key TEXT;
CREATE UNIQUE INDEX jobs_by_live_key ON jobs (live_key) WHERE live_key NOTNULL;
CREATE UNIQUE INDEX cards_by_live_key ON cards (live_key) WHERE live_key NOTNULL;
CREATE UNIQUE INDEX outages_by_live_key ON outages (live_key) WHERE live_key NOTNULL;

-- Derived: the pods that were Slurm's nodes.
CREATE TABLE hostings (guest TEXT PRIMARY KEY, data BLOB NOT NULL);
)sql";

constexpr std::string_view kVersion4 = R"sql(
ALTER TABLE jobs ADD COLUMN time_limit_s INTEGER;

-- Derived: each day's sums by job, what each run did with its cards, and the figures by which runs
-- are compared.
CREATE TABLE job_rollup (day INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE conducts (
  job TEXT NOT NULL, node INTEGER NOT NULL, "from" INTEGER NOT NULL, "to" INTEGER NOT NULL,
  data BLOB NOT NULL);
CREATE INDEX conducts_by_subject ON conducts (job, node);
ALTER TABLE submissions ADD COLUMN "end" INTEGER;
DROP TABLE usages;
CREATE TABLE usages (
  job TEXT NOT NULL, node INTEGER NOT NULL, cluster TEXT NOT NULL, workload TEXT NOT NULL,
  class TEXT NOT NULL, "from" INTEGER NOT NULL, "to" INTEGER NOT NULL, busy REAL,
  sm_while_busy REAL, bound INTEGER NOT NULL, bound_hours REAL NOT NULL);
CREATE INDEX usages_by_subject ON usages (job, node);
)sql";

constexpr std::string_view kVersion5 = R"sql(
-- The labels that a register has ever asked for, and that the ledger therefore keeps.
CREATE TABLE kept_labels (key TEXT PRIMARY KEY);
ALTER TABLE usages ADD COLUMN holder BLOB;
CREATE TABLE long_rollup (day INTEGER, days INTEGER, data BLOB NOT NULL, PRIMARY KEY (days, day));
)sql";

constexpr std::string_view kVersion6 = R"sql(
-- New blocks have another encoding, which earlier programs cannot read.
CREATE TABLE project_rollup (
  day INTEGER, days INTEGER, data BLOB NOT NULL, PRIMARY KEY (days, day));
)sql";

constexpr std::string_view kVersion7 = R"sql(
-- New blocks may have lists of multiples, and take their times from the row of series 0.
)sql";

constexpr std::string_view kVersion8 = R"sql(
-- A job with no start is stale, and has its submission kept, by the time it was submitted.
DROP INDEX jobs_by_start;
CREATE INDEX jobs_by_start ON jobs (start, submit);

-- Derived: what spares the past from being worked out again with each new record.
CREATE INDEX submissions_by_last_sight ON submissions (max(wait_to, ifnull("end", 0)), wait_from);
CREATE TABLE history_days (day INTEGER PRIMARY KEY, data BLOB NOT NULL);
ALTER TABLE vacancies ADD COLUMN premises INTEGER NOT NULL DEFAULT 0;
DROP INDEX runs_by_host;
CREATE INDEX runs_by_host ON runs (host, start);
CREATE TABLE gists (host INTEGER, period INTEGER, data BLOB NOT NULL, PRIMARY KEY (host, period));
CREATE TABLE periods (
  node INTEGER, period INTEGER, reach INTEGER NOT NULL, claimed_on INTEGER NOT NULL,
  matched_on INTEGER, summary BLOB NOT NULL, clock_fit BLOB, claims BLOB NOT NULL, matches BLOB,
  PRIMARY KEY (node, period));
)sql";

constexpr std::string_view kVersion9 = R"sql(
-- Each record has a checksum of its columns, in the order that core/records.h lists them.
ALTER TABLE jobs ADD COLUMN checksum INTEGER;
UPDATE jobs SET checksum = checksum(
  job, submit, start, "end", seen, node, gpu, gpus, uuid, instance, mig_profile, unit, per_card,
  gpu_model, state, reason, tenant, project, user, workload, class, gang, pool, labels, raw_id,
  slurm_index, snapshot, cluster, source, eligible, node_count, sluid, owner, service_account,
  slurm_node, time_limit_s);
ALTER TABLE cards ADD COLUMN checksum INTEGER;
UPDATE cards SET checksum = checksum(
  node, gpu, gpus, uuid, gpu_model, pool, "from", "to", seen, minor, replicas, shards, mps,
  mig_profile, listed, observed, cluster, source, watched);
ALTER TABLE cards ADD COLUMN memory_mib INTEGER;
ALTER TABLE cards ADD COLUMN cloud INTEGER;
ALTER TABLE outages ADD COLUMN checksum INTEGER;
UPDATE outages SET checksum = checksum(
  node, "from", "to", state, gpu, reason, seen, cluster, source, owner, uuid);
ALTER TABLE series ADD COLUMN checksum INTEGER;
UPDATE series SET checksum = checksum(
  node, gpu, uuid, gpu_model, instance, mig_profile, job, project, user, pool, cluster, source, pid,
  command);
-- Derived: the traces that store/stray_days.h keeps out of the books.
CREATE TABLE stray_traces (host INTEGER, day INTEGER, data BLOB NOT NULL, PRIMARY KEY (host, day));
)sql";

constexpr std::array kMigrations = {
    Migration{kVersion1}, Migration{kVersion2, move_signal_rows_to_blocks},
    Migration{kVersion3}, Migration{kVersion4},
    Migration{kVersion5}, Migration{kVersion6},
    Migration{kVersion7}, Migration{kVersion8},
    Migration{kVersion9}};

std::int64_t checked_version(Database& database, std::int64_t newest, const std::string& name) {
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
  return version;
}

void apply_steps(Database& database, std::span<const Migration> steps, const std::string& name) {
  Transaction transaction(database, Transaction::Mode::kWrite);
  // Another process may have migrated it while this one waited.
  const auto version = static_cast<std::size_t>(checked_version(database, std::ssize(steps), name));
  for (const Migration& step : steps.subspan(version)) {
    database.script(std::string(step.sql));
    if (step.then != nullptr) step.then(database);
  }
  database.script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                              kApplicationId, steps.size()));
  transaction.commit();
}

}  // namespace

std::span<const Migration> migrations() { return kMigrations; }

void migrate(Database& database, std::span<const Migration> steps, const std::string& name) {
  const std::int64_t version = checked_version(database, std::ssize(steps), name);
  if (version == std::ssize(steps)) return;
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

Database open_beside(const std::filesystem::path& place, const std::string& name,
                     Transaction::Mode mode, std::span<const Migration> steps) {
  const std::filesystem::path file = folder_of(place) / (name + ".db");
  const bool mirrors = is_on_cluster(place);
  std::error_code unknown;
  if (mirrors) make_private_folder(file.parent_path(), unknown);
  const bool absent = place.empty() || (mode == Transaction::Mode::kRead && !mirrors &&
                                        !std::filesystem::exists(file, unknown) && !unknown);
  Database database(absent ? "" : std::filesystem::absolute(file).string());
  // A commit deletes the journal, and only EXTRA waits for that to reach the disk.
  database.script("PRAGMA synchronous = EXTRA");
  migrate(database, steps, file.string());
  if (mirrors || mode == Transaction::Mode::kWrite) database.check_writable();
  if (mirrors)
    database.replicate(std::make_shared<DatabaseMirror>(cluster_address(place), name, database));
  return database;
}

}  // namespace gputally
