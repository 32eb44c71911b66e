#include "store/tables.h"

#include "store/sqlite/backend.h"
#include "store/sqlite/records.h"
#include "store/sqlite/rows.h"
#include "store/sqlite/samples.h"
#include "store/sqlite/snapshot.h"

namespace gputally {

Tables::Tables(Store& store)
    : db_(connection_of(store)),
      upstream_(sqlite_of(store).upstream()),
      transaction_(std::make_unique<Transaction>(db_, OpenMode::kWrite)),
      reads_(std::make_unique<SqliteSnapshot>(db_, upstream_)) {}

Tables::~Tables() = default;

void Tables::start_over(int version, const LedgerSettings& settings) {
  for (const std::string table :
       {"derivation",   "runs",      "traces",     "stray_traces", "gists",          "host_facts",
        "hostings",     "nodes",     "periods",    "node_days",    "profiles",       "clock_fits",
        "submissions",  "stays",     "findings",   "usages",       "conducts",       "histories",
        "history_days", "vacancies", "job_rollup", "rollup",       "project_rollup", "rollup_hours",
        "served_runs",  "day_heads", "job_hashes"})
    db_.script("DELETE FROM " + table);
  db_.script(
      "INSERT OR IGNORE INTO stale_starts SELECT DISTINCT coalesce(start, submit, 0) FROM jobs;"
      "INSERT OR IGNORE INTO stale_hosts SELECT id FROM hosts");
  for_each_hour(db_, std::nullopt,
                [&](HostId host, Time hour) { mark_hour_stale(db_, host, hour); });
  db_.run("INSERT INTO derivation VALUES (?, ?)", version, Blob{pack(settings)});
}

void Tables::commit() { transaction_->commit(); }

std::vector<Time> StaleMarks::starts() {
  return db_.column<Time>("SELECT start FROM stale_starts");
}

std::vector<std::pair<HostId, Time>> StaleMarks::days() {
  std::vector<std::pair<HostId, Time>> all;
  for (Statement rows = db_.query("SELECT host, day FROM stale_days ORDER BY host, day");
       rows.next();)
    all.emplace_back(rows.get<HostId>(0), rows.get<Time>(1));
  return all;
}

std::vector<Time> StaleMarks::days_of(HostId host, Span days) {
  return db_.column<Time>("SELECT day FROM stale_days WHERE host = ? AND day >= ? AND day < ?",
                          host, days.from, days.to);
}

std::vector<HostId> StaleMarks::take_hosts() {
  return db_.column<HostId>("DELETE FROM stale_hosts RETURNING host");
}

std::vector<StaleMarks::Signals> StaleMarks::take_signals() {
  std::vector<Signals> all;
  for (Statement rows = db_.query("SELECT job, short_node, min(day), max(day) FROM stale_signals "
                                  "JOIN signal_series ON id = series GROUP BY 1, 2");
       rows.next();)
    all.push_back({rows.get<std::string>(0),
                   rows.get<std::string>(1),
                   {rows.get<Time>(2), rows.get<Time>(3) + kDay}});
  db_.script("DELETE FROM stale_signals");
  return all;
}

void StaleMarks::mark_runs_of(HostId host) {
  db_.run("INSERT OR IGNORE INTO stale_starts SELECT start FROM runs WHERE host = ?", host);
}

void StaleMarks::mark_jobs_with_label(const std::string& key) {
  db_.run(
      "INSERT OR IGNORE INTO stale_starts SELECT coalesce(start, submit, 0) FROM jobs WHERE "
      "instr(labels, ?)",
      key);
}

void StaleMarks::clear_starts_and_days() {
  db_.script("DELETE FROM stale_starts; DELETE FROM stale_days");
}

}  // namespace gputally
