#include "store/sqlite/records.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "ledger/timeline.h"
#include "store/sqlite/samples.h"
#include "store/sqlite/signals.h"

namespace gputally {
namespace {

Statement find_series(Database& database, std::int64_t host, const Series& series) {
  static const std::string kFind = "SELECT id, metrics FROM series WHERE host = ? AND " +
                                   for_each_column<Series>("{} IS ?", " AND ");
  Statement row = database.query(kFind, host);
  bind_record(row, series);
  return row;
}

}  // namespace

std::int64_t host_id(Database& database, const std::string& cluster, const std::string& name) {
  if (const auto id = database.value<std::int64_t>(
          "SELECT id FROM hosts WHERE cluster = ? AND name = ?", cluster, name))
    return *id;
  database.run("INSERT INTO hosts (cluster, name) VALUES (?, ?)", cluster, name);
  return database.last_id();
}

std::int64_t series_id(Database& database, std::int64_t host, const Series& series) {
  static const std::string kInsert = table_of<Series>().insert("host,");
  if (Statement row = find_series(database, host, series); row.next())
    return row.get<std::int64_t>(0);
  Statement insert = database.query(kInsert, host);
  bind_record(insert, series);
  insert.next();
  return database.last_id();
}

std::optional<Series> series_with_id(Database& database, std::int64_t id) {
  static const std::string kSelect = "SELECT " + for_each_column<Series>("{}") + ", " +
                                     table_of<Series>().verified() + " FROM series WHERE id = ?";
  Statement row = database.query(kSelect, id);
  return row.next() ? std::optional{read_record<Series>(row)} : std::nullopt;
}

MetricSet metrics_of(Database& database, std::int64_t host, const Series& series) {
  Statement row = find_series(database, host, series);
  return row.next() ? static_cast<std::uint64_t>(row.get<std::int64_t>(1)) : 0;
}

void mark_hour_stale(Database& database, std::int64_t host, Time hour) {
  const Span reach = Span{hour, hour + kHour - Duration{1}}.widened(kLongestReach);
  database.run("INSERT OR IGNORE INTO stale_days VALUES (?1, ?2), (?1, ?3)", host,
               floor_to(reach.from, kDay), floor_to(reach.to, kDay));
}

void mark_rows_stale(Database& database, std::int64_t import) {
  database.run(
      "INSERT OR IGNORE INTO stale_starts SELECT coalesce(start, submit, 0) FROM jobs WHERE import "
      "= ?",
      import);
  mark_signals_stale(database, import);
  database.run(
      "INSERT OR IGNORE INTO stale_hosts SELECT host FROM cards WHERE import = ?1 "
      "UNION SELECT host FROM outages WHERE import = ?1",
      import);
}

void delete_import(Database& database, std::int64_t import) {
  if (database.value<bool>("SELECT complete FROM imports WHERE id = ?", import).value_or(false)) {
    mark_rows_stale(database, import);
    for_each_hour(database, import,
                  [&](std::int64_t host, Time hour) { mark_hour_stale(database, host, hour); });
  }
  // The inner query reads only the index, and none of the blobs.
  database.run("DELETE FROM blocks WHERE rowid IN (SELECT rowid FROM blocks WHERE import = ?)",
               import);
  for (const std::string_view table : {"jobs", "cards", "outages", "signal_blocks"}) {
    database.run(fmt::format("DELETE FROM {} WHERE import = ?", table), import);
  }
  database.run("DELETE FROM imports WHERE id = ?", import);
}

void discard_unfinished_imports(Database& database) {
  // One flipped bit must not delete a whole import.
  if (database.value<bool>(
          fmt::format("SELECT 1 FROM imports WHERE NOT complete AND {}", kIsTrulyComplete)))
    throw DamagedStore("the store's list of imports is damaged");
  for (const std::int64_t import :
       database.column<std::int64_t>("SELECT id FROM imports WHERE NOT complete")) {
    Transaction transaction(database, OpenMode::kWrite);
    delete_import(database, import);
    transaction.commit();
  }
}

std::vector<std::pair<const CheckedTable*, std::string_view>> record_tables() {
  return {{&table_of<JobRecord>(), "job row"},
          {&table_of<CardRecord>(), "card row"},
          {&table_of<OutageRecord>(), "outage"},
          {&table_of<Series>(), "sampled device"}};
}

std::vector<std::string> drop_damaged_records(Database& database) {
  database.run(
      fmt::format("UPDATE imports SET complete = {0} WHERE complete IS NOT {0}", kIsTrulyComplete));
  std::vector<std::string> losses;
  for (const auto& [table, noun] : record_tables()) {
    const auto gone = database.column<int>(
        fmt::format("DELETE FROM {} WHERE {} RETURNING 1", table->name, table->is_damaged()));
    if (!gone.empty()) losses.push_back(count_of(std::ssize(gone), noun) + " could not be read");
  }
  // Delete orphaned blocks, because a new series may reuse the id of a deleted one.
  database.run("DELETE FROM blocks WHERE series != ? AND series NOT IN (SELECT id FROM series)",
               kSharedTimes);
  return losses;
}

void forget_how_imports_were_read(Database& database) {
  database.run("UPDATE imports SET options = NULL, pulled_from = NULL, pulled_to = NULL");
}

}  // namespace gputally
