#include "store/sqlite/schema.h"

#include <array>
#include <string_view>

namespace gputally {
namespace {

// Times are milliseconds since 1970. Never change a released migration: add a new one.
constexpr std::string_view kVersion8 = R"sql(
-- Records: what was imported or collected. Everything else is derived from these.
CREATE TABLE imports (
  id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, format TEXT, content TEXT, options TEXT,
  imported_at INTEGER, pulled_from INTEGER, pulled_to INTEGER, complete INTEGER NOT NULL DEFAULT 0);
CREATE INDEX imports_by_name ON imports (name);
CREATE INDEX imports_by_content ON imports (content);
INSERT INTO imports (id, name, complete)
  VALUES (0, 'means kept by retention', 1), (-1, 'collected live', 1);

CREATE TABLE hosts (
  id INTEGER PRIMARY KEY, cluster TEXT NOT NULL, name TEXT NOT NULL, UNIQUE (cluster, name));

-- Live records that differ only in when they were seen share a live_key, and so a row.
CREATE TABLE jobs (
  import INTEGER NOT NULL, job TEXT, submit INTEGER, start INTEGER, "end" INTEGER, seen INTEGER,
  node TEXT, gpu INTEGER, gpus REAL, uuid TEXT, instance INTEGER, mig_profile TEXT, unit TEXT,
  per_card INTEGER, gpu_model TEXT, state TEXT, reason TEXT, tenant TEXT, project TEXT, user TEXT,
  workload TEXT, class TEXT, gang TEXT, pool TEXT, labels TEXT, raw_id TEXT, slurm_index INTEGER,
  snapshot INTEGER, cluster TEXT, source TEXT, eligible INTEGER, node_count INTEGER,
  sluid TEXT NOT NULL DEFAULT '', owner TEXT NOT NULL DEFAULT '',
  service_account TEXT NOT NULL DEFAULT '', slurm_node TEXT NOT NULL DEFAULT '', live_key TEXT,
  time_limit_s INTEGER);
CREATE INDEX jobs_by_start ON jobs (start, submit);
CREATE INDEX jobs_by_import ON jobs (import);
CREATE INDEX jobs_that_host_slurm ON jobs (slurm_node) WHERE slurm_node != '';
CREATE UNIQUE INDEX jobs_by_live_key ON jobs (live_key) WHERE live_key NOTNULL;

CREATE TABLE cards (
  import INTEGER NOT NULL, host INTEGER NOT NULL, node TEXT, gpu INTEGER, gpus INTEGER, uuid TEXT,
  gpu_model TEXT, pool TEXT, "from" INTEGER, "to" INTEGER, seen INTEGER, minor INTEGER,
  replicas INTEGER, shards INTEGER, mps INTEGER, mig_profile TEXT, listed INTEGER, observed INTEGER,
  cluster TEXT, source TEXT, watched INTEGER, live_key TEXT);
CREATE INDEX cards_by_host ON cards (host);
CREATE INDEX cards_by_import ON cards (import);
CREATE UNIQUE INDEX cards_by_live_key ON cards (live_key) WHERE live_key NOTNULL;

CREATE TABLE outages (
  import INTEGER NOT NULL, host INTEGER NOT NULL, node TEXT, "from" INTEGER, "to" INTEGER,
  state TEXT, gpu INTEGER, reason TEXT, seen INTEGER, cluster TEXT, source TEXT,
  owner TEXT NOT NULL DEFAULT '', uuid TEXT NOT NULL DEFAULT '', live_key TEXT);
CREATE INDEX outages_by_host ON outages (host);
CREATE INDEX outages_by_import ON outages (import);
CREATE UNIQUE INDEX outages_by_live_key ON outages (live_key) WHERE live_key NOTNULL;

-- A block is one hour of one series. Series 0 has the times that a host's blocks share.
CREATE TABLE series (
  id INTEGER PRIMARY KEY, host INTEGER NOT NULL, node TEXT, gpu INTEGER, uuid TEXT, gpu_model TEXT,
  instance INTEGER, mig_profile TEXT, job TEXT, project TEXT, user TEXT, pool TEXT, cluster TEXT,
  source TEXT, metrics INTEGER NOT NULL DEFAULT 0, pid INTEGER, command TEXT NOT NULL DEFAULT '');
CREATE INDEX series_by_host ON series (host, job);
CREATE TABLE blocks (
  host INTEGER NOT NULL, hour INTEGER NOT NULL, series INTEGER NOT NULL, import INTEGER NOT NULL,
  data BLOB NOT NULL, UNIQUE (host, hour, series, import));

CREATE TABLE signal_series (
  id INTEGER PRIMARY KEY, name TEXT NOT NULL, node TEXT NOT NULL, job TEXT NOT NULL,
  cluster TEXT NOT NULL, source TEXT NOT NULL, short_node TEXT NOT NULL,
  UNIQUE (job, short_node, name, node, cluster, source));
CREATE TABLE signal_blocks (
  series INTEGER NOT NULL, hour INTEGER NOT NULL, import INTEGER NOT NULL, data BLOB NOT NULL,
  UNIQUE (series, hour, import));

-- The labels that a register has ever asked for, which the ledger therefore keeps.
CREATE TABLE kept_labels (key TEXT PRIMARY KEY);

-- What must be derived again. A job that has not started goes by its submit time.
CREATE TABLE stale_starts (start INTEGER PRIMARY KEY);
CREATE TABLE stale_hosts (host INTEGER PRIMARY KEY);
CREATE TABLE stale_days (host INTEGER, day INTEGER, PRIMARY KEY (host, day)) WITHOUT ROWID;
CREATE TABLE stale_signals (series INTEGER, day INTEGER, PRIMARY KEY (series, day)) WITHOUT ROWID;

-- The code version and the settings under which the rest was derived.
CREATE TABLE derivation (version INTEGER NOT NULL, settings BLOB NOT NULL);
CREATE TABLE diagnosis (thresholds BLOB NOT NULL);

-- Derived for each host: merged job runs, device traces, and summaries of both.
CREATE TABLE runs (start INTEGER, host INTEGER, data BLOB NOT NULL, PRIMARY KEY (start, host));
CREATE INDEX runs_by_host ON runs (host, start);
CREATE TABLE traces (host INTEGER, day INTEGER, data BLOB NOT NULL, PRIMARY KEY (host, day));
CREATE TABLE gists (host INTEGER, period INTEGER, data BLOB NOT NULL, PRIMARY KEY (host, period));
CREATE TABLE host_facts (host INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE hostings (guest TEXT PRIMARY KEY, data BLOB NOT NULL);

-- Derived for each node: its GPUs, which job had which, and the ledger's entries.
CREATE TABLE nodes (
  id INTEGER PRIMARY KEY, cluster TEXT NOT NULL, name TEXT NOT NULL, identity BLOB NOT NULL,
  inventory BLOB NOT NULL, UNIQUE (cluster, name));
CREATE TABLE periods (
  node INTEGER, period INTEGER, reach INTEGER NOT NULL, claimed_on INTEGER NOT NULL,
  matched_on INTEGER, summary BLOB NOT NULL, clock_fit BLOB, claims BLOB NOT NULL, matches BLOB,
  PRIMARY KEY (node, period));
CREATE TABLE node_days (
  node INTEGER, day INTEGER, fingerprint INTEGER NOT NULL, totals BLOB NOT NULL, plan BLOB NOT NULL,
  entries BLOB NOT NULL, PRIMARY KEY (day, node));
CREATE INDEX node_days_by_node ON node_days (node, day, fingerprint);
CREATE TABLE profiles (
  node INTEGER, day INTEGER, attributed INTEGER NOT NULL, strays BLOB NOT NULL, data BLOB NOT NULL,
  PRIMARY KEY (node, day));
CREATE TABLE clock_fits (node INTEGER PRIMARY KEY, data BLOB NOT NULL);

-- Derived for each job: its wait, its placements (stays), and what its runs did (conducts).
CREATE TABLE submissions (
  start INTEGER NOT NULL, job TEXT NOT NULL, raw_id TEXT NOT NULL, gang TEXT NOT NULL,
  wait_from INTEGER NOT NULL, wait_to INTEGER NOT NULL, data BLOB NOT NULL, "end" INTEGER);
CREATE INDEX submissions_by_start ON submissions (start);
CREATE INDEX submissions_by_job ON submissions (job);
CREATE INDEX submissions_by_raw_id ON submissions (raw_id);
CREATE INDEX submissions_by_gang ON submissions (gang);
CREATE INDEX submissions_by_last_sight ON submissions (max(wait_to, ifnull("end", 0)), wait_from);
CREATE TABLE stays (
  node INTEGER, job TEXT, "from" INTEGER NOT NULL, "to" INTEGER NOT NULL, data BLOB NOT NULL,
  attributions BLOB, PRIMARY KEY (node, job));
CREATE INDEX stays_by_job ON stays (job);
CREATE INDEX stays_by_end ON stays (node, "to", "from");

-- These three go by subject: a job with node 0, a node with no job, or neither for the clusters.
CREATE TABLE findings (
  job TEXT, node INTEGER, "from" INTEGER NOT NULL, "to" INTEGER NOT NULL, data BLOB NOT NULL,
  PRIMARY KEY (job, node));
CREATE TABLE conducts (
  job TEXT NOT NULL, node INTEGER NOT NULL, "from" INTEGER NOT NULL, "to" INTEGER NOT NULL,
  data BLOB NOT NULL);
CREATE INDEX conducts_by_subject ON conducts (job, node);
CREATE TABLE usages (
  job TEXT NOT NULL, node INTEGER NOT NULL, cluster TEXT NOT NULL, workload TEXT NOT NULL,
  class TEXT NOT NULL, "from" INTEGER NOT NULL, "to" INTEGER NOT NULL, busy REAL,
  sm_while_busy REAL, bound INTEGER NOT NULL, bound_hours REAL NOT NULL, holder BLOB);
CREATE INDEX usages_by_subject ON usages (job, node);

-- Derived for each cluster: the time that its job records cover, and why GPUs were unallocated.
CREATE TABLE histories (cluster TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE history_days (day INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE vacancies (
  day INTEGER, cluster TEXT, fingerprint INTEGER NOT NULL, rollup BLOB NOT NULL,
  notes BLOB NOT NULL, data BLOB NOT NULL, premises INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (day, cluster));

-- Sums over all nodes, from the finest to the coarsest.
CREATE TABLE job_rollup (day INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE rollup (day INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE long_rollup (day INTEGER, days INTEGER, data BLOB NOT NULL, PRIMARY KEY (days, day));
CREATE TABLE project_rollup (
  day INTEGER, days INTEGER, data BLOB NOT NULL, PRIMARY KEY (days, day));
CREATE TABLE rollup_hours (
  day INTEGER NOT NULL, cluster TEXT, pool TEXT, gpu_model TEXT, tenant TEXT, project TEXT,
  user TEXT, class TEXT, state TEXT, "match" TEXT, unmeasured REAL, idle REAL, productive REAL,
  underfilled REAL, ungraded REAL);
CREATE INDEX rollup_hours_by_day ON rollup_hours (day);

-- For users' own SQL. Later releases keep these two.
CREATE VIEW daily_gpu_hours AS
  SELECT date(day / 1000, 'unixepoch') AS day, cluster, pool, gpu_model, tenant, project, user,
         class, state, "match",
         unmeasured + idle + productive + underfilled + ungraded AS allocated, unmeasured, idle,
         productive + underfilled + ungraded AS used, productive, underfilled, ungraded
  FROM rollup_hours;
CREATE VIEW import_log AS
  SELECT id, name, format, datetime(imported_at / 1000, 'unixepoch') AS imported_at
  FROM imports WHERE complete AND id > 0;
)sql";

constexpr std::string_view kVersion9 = R"sql(
-- Each record has a checksum of its columns, in the order that model/records.h lists them.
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
-- A record: the people whom `store forget` replaced. See store/aliases.h.
CREATE TABLE aliases (
  alias TEXT PRIMARY KEY, salt TEXT NOT NULL, length INTEGER NOT NULL, hash INTEGER NOT NULL);
-- A signal may name its job's namespace, and the model that it is of.
CREATE TABLE new_signal_series (
  id INTEGER PRIMARY KEY, name TEXT NOT NULL, node TEXT NOT NULL, job TEXT NOT NULL,
  cluster TEXT NOT NULL, source TEXT NOT NULL, short_node TEXT NOT NULL,
  project TEXT NOT NULL DEFAULT '', model TEXT NOT NULL DEFAULT '',
  UNIQUE (job, short_node, name, node, cluster, source, project, model));
INSERT INTO new_signal_series SELECT *, '', '' FROM signal_series;
DROP TABLE signal_series;
ALTER TABLE new_signal_series RENAME TO signal_series;
-- Derived, by subject: see owners/served_runs.h.
CREATE TABLE served_runs (
  job TEXT NOT NULL, node INTEGER NOT NULL, cluster TEXT NOT NULL, project TEXT NOT NULL,
  "from" INTEGER NOT NULL, "to" INTEGER NOT NULL, model TEXT NOT NULL);
CREATE INDEX served_runs_by_subject ON served_runs (job, node);
-- Derived: see derive/day_reader.h.
CREATE TABLE day_heads (
  day INTEGER, kind INTEGER, owner INTEGER, inputs INTEGER NOT NULL, data BLOB NOT NULL,
  PRIMARY KEY (day, kind, owner));
CREATE INDEX profiles_with_strays ON profiles (node, day) WHERE strays != x'';

-- Derived: see ledger/job_days.h.
CREATE TABLE job_hashes (day INTEGER PRIMARY KEY, data BLOB NOT NULL);

-- Most jobs have no gang, and no second id.
DROP INDEX submissions_by_raw_id;
DROP INDEX submissions_by_gang;
CREATE INDEX submissions_by_raw_id ON submissions (raw_id) WHERE raw_id != '';
CREATE INDEX submissions_by_gang ON submissions (gang) WHERE gang != '';

-- Sums of several days saved no time that anyone would notice.
DROP TABLE long_rollup;

-- Derived: the traces that derive/stray_days.h keeps out of the books.
CREATE TABLE stray_traces (host INTEGER, day INTEGER, data BLOB NOT NULL, PRIMARY KEY (host, day));
)sql";

constexpr std::array kMigrations = {Migration{8, kVersion8}, Migration{9, kVersion9}};

}  // namespace

std::span<const Migration> migrations() { return kMigrations; }

}  // namespace gputally
