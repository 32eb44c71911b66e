#include <fmt/format.h>

#include "store/sqlite/records.h"
#include "store/sqlite/samples.h"
#include "store/tables.h"

namespace gputally {
namespace {

template <class Record>
std::vector<Record> records_in(Statement rows) {
  std::vector<Record> records;
  while (rows.next()) records.push_back(read_record<Record>(rows));
  return records;
}

// Each import is one list of nodes, dated by its latest row. The live list is dated by when the
// server began to follow the scheduler.
std::string select_node_lists() {
  return fmt::format(
      "SELECT cluster, source, import, iif(import = {}, min(coalesce(watched, seen)), max(seen)) "
      "AS time FROM cards WHERE listed AND seen NOTNULL AND {} GROUP BY 1, 2, 3",
      kLiveImport, kOfCompleteImport);
}

}  // namespace

HostId RecordTables::host_id(const std::string& cluster, const std::string& name) {
  return gputally::host_id(db_, cluster, name);
}

std::vector<JobRecord> RecordTables::jobs_at(Time time) {
  static const std::string kSelect =
      select_records<JobRecord>("start = ?1", "SELECT") + " UNION ALL " +
      select_records<JobRecord>("start ISNULL AND submit = ?1", "SELECT");
  return records_in<JobRecord>(db_.query(kSelect, time));
}

std::vector<JobRecord> RecordTables::pods_that_host_slurm() {
  return records_in<JobRecord>(db_.query(select_records<JobRecord>("slurm_node != ''")));
}

std::vector<CardRecord> RecordTables::cards_of(HostId host) {
  return records_in<CardRecord>(db_.query(select_records<CardRecord>("host = ?"), host));
}

std::vector<OutageRecord> RecordTables::outages_of(HostId host) {
  return records_in<OutageRecord>(db_.query(select_records<OutageRecord>("host = ?"), host));
}

std::vector<std::string> RecordTables::nodes_listed_by(const std::string& source) {
  return db_.column<std::string>(
      fmt::format("SELECT DISTINCT node FROM cards WHERE source = ? AND {}", kOfCompleteImport),
      source);
}

std::vector<RecordTables::Listing> RecordTables::node_lists() {
  std::vector<Listing> lists;
  for (Statement rows = db_.query(select_node_lists()); rows.next();)
    lists.push_back({rows.get<std::string>(0), rows.get<std::string>(1), rows.get<Time>(3)});
  return lists;
}

std::vector<RecordTables::Listing> RecordTables::last_listings() {
  std::vector<Listing> listings;
  Statement rows = db_.query(
      fmt::format("SELECT cluster, source, max(iif(import = {}, ?, time)), host FROM cards JOIN "
                  "({}) USING (cluster, source, import) WHERE listed GROUP BY 4, 1, 2",
                  kLiveImport, select_node_lists()),
      kDistantFuture);
  while (rows.next())
    listings.push_back({rows.get<std::string>(0), rows.get<std::string>(1), rows.get<Time>(2),
                        rows.get<HostId>(3)});
  return listings;
}

std::vector<Time> RecordTables::days_to_downsample(HostId host, Time before) {
  if (upstream_ != nullptr) return upstream_->days_to_downsample(host, before);
  return db_.column<Time>(
      "SELECT DISTINCT hour - hour % 86400000 FROM blocks WHERE host = ? AND hour < ? AND import "
      "!= ? ORDER BY 1",
      host, before, kRetentionImport);
}

void RecordTables::replace_samples(HostId host, Time day, std::vector<Samples> means) {
  if (upstream_ != nullptr) return upstream_->replace_samples(host, day, std::move(means));
  db_.run("DELETE FROM blocks WHERE host = ? AND hour >= ? AND hour < ?", host, day, day + kDay);
  for (Samples& samples : means)
    write_blocks(db_, {host, series_id(db_, host, samples.series), kRetentionImport},
                 std::move(samples.columns));
  mark_hour_stale(db_, host, day);
  mark_hour_stale(db_, host, day + kDay - kHour);
}

bool RecordTables::keep_label(const std::string& key) {
  return !db_.column<int>("INSERT OR IGNORE INTO kept_labels VALUES (?) RETURNING 1", key).empty();
}

std::vector<std::string> RecordTables::kept_labels() {
  return db_.column<std::string>("SELECT key FROM kept_labels ORDER BY key");
}

}  // namespace gputally
