#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/hostlist.h"
#include "store/codec/block.h"
#include "store/sqlite/backend.h"
#include "store/sqlite/records.h"
#include "store/sqlite/samples.h"

namespace gputally {
namespace {

std::int64_t points_in_signal(std::string_view blob) {
  Columns block;
  decode_block(blob, block);
  return std::ssize(block.front());
}

// Returns whether any point was removed.
bool take_out(Columns& block, Span span) {
  std::size_t taken = 0;
  for (std::vector<Point>& points : block)
    taken += std::erase_if(points, [&](const Point& point) { return span.contains(point.time); });
  return taken > 0;
}

// A preview and a real removal share this code, so that they cannot differ.
class LiveRecords {
 public:
  LiveRecords(Database& database, const LiveSelection& selection, bool removes)
      : db_(database), selection_(selection), filter_(selection), removes_(removes) {}

  RecordCounts run() {
    return {.jobs = rows("jobs", "coalesce(start, submit, 0)",
                         "stale_starts SELECT coalesce(start, submit, 0)"),
            .cards = rows("cards", R"(coalesce("from", seen, 0))", "stale_hosts SELECT host"),
            .outages = rows("outages", R"(coalesce("from", seen, 0))", "stale_hosts SELECT host"),
            .signals = signals(),
            .samples = samples()};
  }

 private:
  // Each row has an id, a source, a cluster and a node.
  std::vector<std::int64_t> chosen_among(Statement rows) const {
    std::vector<std::int64_t> ids;
    while (rows.next()) {
      if (filter_.has_source(rows.get<std::string>(1)) &&
          filter_.has_place(rows.get<std::string>(2), rows.get<std::string>(3)))
        ids.push_back(rows.get<std::int64_t>(0));
    }
    return ids;
  }

  std::int64_t rows(std::string_view table, std::string_view time, std::string_view stale) {
    const std::vector<std::int64_t> ids = chosen_among(db_.query(
        fmt::format("SELECT rowid, source, cluster, node FROM {0} WHERE import = ? AND {1} >= ? "
                    "AND {1} < ?",
                    table, time),
        kLiveImport, selection_.span.from, selection_.span.to));
    for (const std::int64_t id : removes_ ? ids : std::vector<std::int64_t>{}) {
      db_.run(fmt::format("INSERT OR IGNORE INTO {} FROM {} WHERE rowid = ?", stale, table), id);
      db_.run(fmt::format("DELETE FROM {} WHERE rowid = ?", table), id);
    }
    return std::ssize(ids);
  }

  std::int64_t signals() {
    std::int64_t count = 0;
    for (const std::int64_t series :
         chosen_among(db_.query("SELECT id, source, cluster, node FROM signal_series"))) {
      for (const Time hour : db_.column<Time>(
               "SELECT hour FROM signal_blocks WHERE series = ? AND hour >= ? AND hour < ? AND "
               "import = ?",
               series, floor_to(selection_.span.from, kHour), selection_.span.to, kLiveImport))
        count += signal_hour(series, hour);
    }
    return count;
  }

  std::int64_t signal_hour(std::int64_t series, Time hour) {
    const std::string where = " WHERE series = ?1 AND hour = ?2 AND import = ?3";
    Columns block;
    decode_block(
        db_.value<std::string>("SELECT data FROM signal_blocks" + where, series, hour, kLiveImport)
            .value(),
        block);
    const std::int64_t before = std::ssize(block.front());
    if (take_out(block, selection_.span) && removes_) {
      db_.run("INSERT OR IGNORE INTO stale_signals VALUES (?, ?)", series, floor_to(hour, kDay));
      block.front().empty()
          ? db_.run("DELETE FROM signal_blocks" + where, series, hour, kLiveImport)
          : db_.run("UPDATE signal_blocks SET data = ?4" + where, series, hour, kLiveImport,
                    Blob{encode_block(block)});
    }
    return before - std::ssize(block.front());
  }

  std::int64_t samples() {
    std::int64_t count = 0;
    for (const std::int64_t host :
         chosen_among(db_.query("SELECT id, ?, cluster, name FROM hosts", selection_.source))) {
      for (const std::int64_t row : db_.column<std::int64_t>(
               "SELECT rowid FROM blocks WHERE host = ? AND hour >= ? AND hour < ? AND import = ?",
               host, floor_to(selection_.span.from, kHour), selection_.span.to, kLiveImport))
        count += sample_block(host, row);
    }
    return count;
  }

  std::int64_t sample_block(std::int64_t host, std::int64_t row) {
    Statement stored = db_.query("SELECT series, hour, data FROM blocks WHERE rowid = ?", row);
    stored.next();
    if (!filter_.has_source(series_with_id(db_, stored.get<std::int64_t>(0)).value().source))
      return 0;
    Columns block;
    decode_block(stored.get<Blob>(2).bytes, block);
    const std::int64_t before = readings_in(block);
    if (take_out(block, selection_.span) && removes_) {
      mark_hour_stale(db_, host, stored.get<Time>(1));
      std::ranges::all_of(block, &std::vector<Point>::empty)
          ? db_.run("DELETE FROM blocks WHERE rowid = ?", row)
          : db_.run("UPDATE blocks SET data = ? WHERE rowid = ?", Blob{encode_block(block)}, row);
    }
    return before - readings_in(block);
  }

  Database& db_;
  const LiveSelection& selection_;
  LiveFilter filter_;
  bool removes_;
};

void count_import(Database& database, std::int64_t import, RecordCounts& counts) {
  for (const auto& [table, count] :
       {std::pair{"jobs", &counts.jobs}, {"cards", &counts.cards}, {"outages", &counts.outages}})
    *count += *database.value<std::int64_t>(
        fmt::format("SELECT count(*) FROM {} WHERE import = ?", table), import);
  for (Statement rows = database.query("SELECT data FROM signal_blocks WHERE import = ?", import);
       rows.next();)
    counts.signals += points_in_signal(rows.get<Blob>(0).bytes);
  std::map<std::int64_t, std::optional<Span>> sampled;
  for_each_hour(database, import,
                [&](std::int64_t host, Time hour) { extend(sampled[host], {hour, hour + kHour}); });
  for (const auto& [host, span] : sampled) {
    read_blocks(database, host, *span, [&](const StoredBlock& stored) {
      if (stored.import != import) return;
      Columns block;
      decode_block(stored.data, block, stored.shared_times);
      counts.samples += readings_in(block);
    });
  }
}

OpenMode open_for(RemovalMode mode) {
  return mode == RemovalMode::kRemove ? OpenMode::kWrite : OpenMode::kRead;
}

}  // namespace

void remove_live_rows(Database& database, const LiveSelection& selection) {
  LiveRecords(database, selection, true).run();
}

RecordCounts SqliteBackend::remove_imports(const std::vector<std::int64_t>& ids, RemovalMode mode) {
  Transaction transaction(database_, open_for(mode));
  RecordCounts counts;
  for (const std::int64_t id : ids) {
    count_import(database_, id, counts);
    if (mode == RemovalMode::kRemove) delete_import(database_, id);
  }
  transaction.commit();
  return counts;
}

RecordCounts SqliteBackend::remove_live(const LiveSelection& selection, RemovalMode mode) {
  Transaction transaction(database_, open_for(mode));
  const RecordCounts counts = LiveRecords(database_, selection, mode == RemovalMode::kRemove).run();
  transaction.commit();
  return counts;
}

std::vector<std::string> SqliteBackend::known_sources() {
  return database_.column<std::string>(
      "SELECT iif(source = '', ?2, source) FROM (SELECT source FROM series UNION SELECT source "
      "FROM signal_series UNION SELECT source FROM jobs WHERE import = ?1 UNION SELECT source FROM "
      "cards WHERE import = ?1 UNION SELECT source FROM outages WHERE import = ?1)",
      kLiveImport, std::string(kUnknownName));
}

}  // namespace gputally
