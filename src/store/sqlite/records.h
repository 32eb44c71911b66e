#pragma once

// The store's records, as rows.

#include <array>

#include "model/records.h"
#include "store/record_loader.h"
#include "store/sqlite/checksums.h"
#include "store/sqlite/database.h"

namespace gputally {

// Everything else is derived from these tables and the samples.
inline constexpr std::array kUnderivedTables = {
    "imports", "hosts",         "jobs",          "cards",       "outages",
    "series",  "signal_series", "signal_blocks", "kept_labels", "aliases"};

// An import's rows are committed in batches, and count only once it is complete.
constexpr std::string_view kOfCompleteImport =
    "import NOT IN (SELECT id FROM imports WHERE NOT complete)";

// A complete import has an import time, or is kRetentionImport or kLiveImport. Any other import
// that is marked complete is damaged.
constexpr std::string_view kIsTrulyComplete = "(imported_at NOTNULL OR id <= 0)";

// `pattern` has {} for each column's name.
template <class Record>
std::string for_each_column(std::string_view pattern, std::string_view delimiter = ", ") {
  std::string sql;
  const Record record;
  Record::columns(record, [&](std::string_view column, const auto&) {
    std::string one(pattern);
    if (const std::size_t at = one.find("{}"); at != std::string::npos)
      one.replace(at, 2, '"' + std::string(column) + '"');
    (sql += sql.empty() ? "" : delimiter) += one;
  });
  return sql;
}

template <class Record>
const CheckedTable& table_of() {
  static const CheckedTable kTable{std::string(Record::kTable), for_each_column<Record>("{}")};
  return kTable;
}

template <class Record>
void bind_record(Statement& statement, const Record& record) {
  Record::columns(record, [&](std::string_view, const auto& field) { statement.bind(field); });
}

template <class Record>
Record read_record(const Statement& row) {
  Record record;
  int column = 0;
  Record::columns(record, [&](std::string_view, auto& field) { row.read(column++, field); });
  return record;
}

// Selects the records of complete imports that meet a condition. `verb` is "SELECT" to keep
// repeats.
template <class Record>
std::string select_records(std::string_view condition,
                           const std::string& verb = "SELECT DISTINCT") {
  const CheckedTable& table = table_of<Record>();
  return verb + " " + table.columns + ", " + table.verified() + " FROM " + table.name + " WHERE " +
         std::string(kOfCompleteImport) + " AND " + std::string(condition);
}

// These two return a row's id, and add the row if it is missing.
std::int64_t host_id(Database& database, const std::string& cluster, const std::string& name);
std::int64_t series_id(Database& database, std::int64_t host, const Series& series);

std::optional<Series> series_with_id(Database& database, std::int64_t id);
// Every metric that the series has ever had a sample of on this host.
MetricSet metrics_of(Database& database, std::int64_t host, const Series& series);

// Marks all that is derived from an hour's samples as stale.
void mark_hour_stale(Database& database, std::int64_t host, Time hour);
// The same for an import's records other than samples.
void mark_rows_stale(Database& database, std::int64_t import);

// Deletes an import and its records. Must be called in a transaction.
void delete_import(Database& database, std::int64_t import);
void discard_unfinished_imports(Database& database);
// The tables of records, each with a noun for one of its rows.
std::vector<std::pair<const CheckedTable*, std::string_view>> record_tables();

// Deletes the rows that do not match their checksums. Returns a message for each kind of row.
std::vector<std::string> drop_damaged_records(Database& database);

// Makes the next import of each input store it again, instead of skipping it as a duplicate.
void forget_how_imports_were_read(Database& database);

}  // namespace gputally
