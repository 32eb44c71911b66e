#include "store/sqlite/loader.h"

#include <fmt/core.h>

#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "model/batch.h"
#include "store/codec/block.h"
#include "store/sqlite/imports.h"
#include "store/sqlite/records.h"
#include "store/sqlite/samples.h"
#include "store/sqlite/signals.h"

namespace gputally {
namespace {

template <class Record>
std::string upsert_sql(bool has_host) {
  constexpr std::string_view kLater = "excluded.seen > ifnull(seen, 0)";
  constexpr std::string_view kEarlier = R"(excluded."from" < "from")";
  const bool cards = Record::kTable == CardRecord::kTable;
  const std::string seen = fmt::format("iif({}, excluded.seen, seen)", kLater);
  const std::string from = fmt::format(R"(iif({}, excluded."from", "from"))", kEarlier);
  // Compute the checksum from the incoming values, so that an update cannot hide damage to the
  // stored ones.
  std::vector<std::string> values;
  const Record names;
  Record::columns(names, [&](std::string_view column, const auto&) {
    values.push_back(column == "seen"            ? seen
                     : column == "from" && cards ? from
                                                 : fmt::format(R"(excluded."{}")", column));
  });
  return fmt::format(
      "{} ON CONFLICT (live_key) WHERE live_key NOTNULL DO UPDATE SET seen = {}{}, "
      "checksum = checksum({}) WHERE {} OR {} RETURNING 1",
      table_of<Record>().insert(has_host ? "import, live_key, host," : "import, live_key,"), seen,
      cards ? R"(, "from" = )" + from : "", join(values, ", "), kLater, cards ? kEarlier : "0");
}

template <class Record>
void copy_rows(Database& database, RecordLoader& loader, const auto& renumber) {
  Statement rows = database.query(
      fmt::format("SELECT {}, import, {} FROM {} WHERE {}", table_of<Record>().columns,
                  table_of<Record>().verified(), Record::kTable, kOfCompleteImport));
  const auto import_column =
      static_cast<int>(std::ranges::count(table_of<Record>().columns, ',')) + 1;
  while (rows.next()) {
    if (const auto import = renumber(rows.get<std::int64_t>(import_column)))
      loader.add(*import, read_record<Record>(rows));
  }
}

}  // namespace

// Returns whether anything changed.
template <class Record>
bool SqliteLoader::write(std::int64_t import, const Record& record,
                         std::optional<std::int64_t> host) {
  static const std::string kUpsert = upsert_sql<Record>(host.has_value());
  std::optional<std::string> live_key;
  if (import == kLiveImport) {
    StreamHash key;
    key.add(bytes_of(identity_of(record)));
    live_key = key.hex();
  }
  Statement statement = database_.query(kUpsert, import, live_key);
  if (host) statement.bind(*host);
  bind_record(statement, record);
  bool changed = false;
  while (statement.next()) changed = true;
  return changed;
}

void SqliteLoader::add_to_host(std::int64_t import, const auto& record) {
  const std::int64_t host = host_id(database_, record.cluster, record.node);
  if (write(import, record, host))
    database_.run("INSERT OR IGNORE INTO stale_hosts VALUES (?)", host);
}

void SqliteLoader::add(const ImportEntry& import) { save_import(database_, import); }

void SqliteLoader::add(std::int64_t import, const JobRecord& job) {
  if (write(import, job, {}))
    database_.run("INSERT OR IGNORE INTO stale_starts VALUES (?)",
                  job.start.value_or(job.submit.value_or(kDistantPast)));
}

void SqliteLoader::add(std::int64_t import, const CardRecord& card) { add_to_host(import, card); }

void SqliteLoader::add(std::int64_t import, const OutageRecord& outage) {
  add_to_host(import, outage);
}

void SqliteLoader::add(std::int64_t import, SignalSeries signal) {
  write_signal(database_, import, std::move(signal), true);
}

void SqliteLoader::add(std::int64_t import, const Series& series, Columns columns) {
  const std::int64_t host = host_id(database_, series.cluster, series.node);
  for (const Time hour : write_blocks(database_, {host, series_id(database_, host, series), import},
                                      std::move(columns))) {
    if (const std::pair mark{host, hour}; std::exchange(last_marked_, mark) != mark)
      mark_hour_stale(database_, host, hour);
  }
}

void SqliteLoader::keep(const Aliases& aliases, const std::vector<std::string>& labels) {
  aliases.save(database_);
  for (const std::string& key : labels)
    database_.run("INSERT OR IGNORE INTO kept_labels VALUES (?)", key);
}

void SqliteLoader::commit() { transaction_.commit(); }

void copy_records(Database& database, RecordLoader& loader,
                  const std::function<std::optional<std::int64_t>(std::int64_t)>& renumber) {
  copy_rows<JobRecord>(database, loader, renumber);
  copy_rows<CardRecord>(database, loader, renumber);
  copy_rows<OutageRecord>(database, loader, renumber);
  copy_signals(database, [&](std::int64_t own, SignalSeries signal) {
    if (const auto import = renumber(own)) loader.add(*import, std::move(signal));
  });
  for_each_block(database, [&](const StoredBlock& block) {
    Columns columns;
    decode_block(block.data, columns, block.shared_times);
    if (const auto import = renumber(block.import))
      loader.add(*import, block.series, std::move(columns));
  });
}

}  // namespace gputally
