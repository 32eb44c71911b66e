#include "store/clickhouse/forget.h"

#include <fmt/format.h>

#include "base/text.h"
#include "store/clickhouse/garbage.h"
#include "store/clickhouse/ledger_status.h"
#include "store/clickhouse/log_rows.h"
#include "store/clickhouse/logs.h"
#include "store/clickhouse/record_reader.h"
#include "store/clickhouse/removal.h"
#include "store/clickhouse/schema.h"

namespace gputally {
namespace {

// Rows that may have a person's name.
struct NamingRows {
  std::string_view table;
  std::string_view identity;  // The columns that tell a row from a repeat of it.
  std::string_view condition = "1";
};

// One column's new texts, by the hash of the old. ClickHouse logs its queries, so none may have the
// name.
using NewTexts = std::map<std::int64_t, std::string>;

// It fits an Int64 and is never negative, since a list cannot mix large numbers of both signs.
std::string hash_of(std::string_view column) {
  return fmt::format("intDiv(cityHash64(`{}`), 2)", column);
}

class Renamer {
 public:
  Renamer(Shards& shards, Replacement replace, RemovalMode mode)
      : shards_(shards), replace_(std::move(replace)), changes_(mode == RemovalMode::kRemove) {}

  // Returns the number of rows that have the name.
  std::int64_t rename(const NamingRows& rows) {
    const TableDefinition& table =
        *std::ranges::find(table_definitions(), rows.table, &TableDefinition::name);
    std::vector<std::string> columns;
    for (const TableColumn& column : table.columns) {
      const bool is_file = rows.table == ImportRow::kTable && column.name == "name";
      if (column.type == "String" && (Aliases::may_name_person(column.name) || is_file ||
                                      is_one_of(column.name, {"subject", "evidence"})))
        columns.push_back(column.name);
    }
    std::int64_t count = 0;
    for (Shard& shard : shards_.all()) {
      std::map<std::string, NewTexts> found;
      count += find(shard, rows, columns, found);
      if (!changes_) continue;
      for (auto& [column, texts] : found) {
        while (!texts.empty()) rewrite(shard, table, rows, column, take_some(texts));
      }
    }
    return count;
  }

 private:
  std::int64_t find(Shard& shard, const NamingRows& rows, const std::vector<std::string>& columns,
                    std::map<std::string, NewTexts>& found) const {
    constexpr std::int64_t kRowsInPage = 100'000;
    const std::string texts = fmt::format("`{}`", fmt::join(columns, "`, `"));
    const std::string from = fmt::format("{} WHERE {}", shards_.table(rows.table), rows.condition);
    std::vector<std::string> hashes(columns.size());
    std::ranges::transform(columns, hashes.begin(), hash_of);
    BinaryRows size = shard.select(fmt::format("SELECT uniq(cityHash64({})) FROM {}", texts, from));
    const std::int64_t pages = (size.has_more() ? size.take<std::int64_t>() : 0) / kRowsInPage + 1;
    std::int64_t count = 0;
    for (std::int64_t page = 0; page < pages; ++page) {
      for (BinaryRows answer = shard.select(
               fmt::format("SELECT [{0}], [{1}], uniqExact({2}) FROM {3} AND cityHash64({0}) % {4} "
                           "= {5} GROUP BY {0}",
                           texts, join(hashes, ", "), rows.identity, from, pages, page));
           answer.has_more();) {
        const auto old = answer.take<std::vector<std::string>>();
        const auto old_hashes = answer.take<std::vector<std::int64_t>>();
        bool has_name = false;
        for (std::size_t at = 0; at < columns.size(); ++at) {
          std::string text = replace_(columns[at], old.at(at));
          if (text == old[at]) continue;
          has_name = true;
          found[columns[at]][old_hashes.at(at)] = std::move(text);
        }
        if (const auto same = answer.take<std::int64_t>(); has_name) count += same;
      }
    }
    return count;
  }

  // As many as fit in a query.
  static NewTexts take_some(NewTexts& texts) {
    constexpr std::size_t kMostBytes = 100'000;
    constexpr std::size_t kBytesOfHashes = 50;
    NewTexts some;
    for (std::size_t bytes = 0; !texts.empty() && bytes < kMostBytes;) {
      bytes += kBytesOfHashes + sql(texts.begin()->second).size();
      some.insert(texts.extract(texts.begin()));
    }
    return some;
  }

  void rewrite(Shard& shard, const TableDefinition& table, const NamingRows& rows,
               const std::string& column, const NewTexts& texts) const {
    std::vector<std::string> literals;
    for (const auto& [hash, text] : texts) literals.push_back(sql(text));
    const auto hashes = std::views::keys(texts);
    const std::string renamed =
        fmt::format("transform({}, [{}], [{}], toString(`{}`))", hash_of(column),
                    fmt::join(hashes, ","), join(literals, ","), column);
    const std::string has_name =
        fmt::format("{} AND {}", rows.condition, is_among(hash_of(column), hashes));
    const std::string name = shards_.table(table.name);
    if (std::ranges::count(split(table.order, ", "), column) == 0)
      return shard.run(
          fmt::format("ALTER TABLE {} UPDATE `{}` = {} WHERE {}", name, column, renamed, has_name));
    // ClickHouse cannot update a column that the table is sorted by.
    std::vector<std::string> fields;
    for (const TableColumn& one : table.columns)
      fields.push_back(one.name == column ? renamed : "`" + one.name + "`");
    await_erasures(shards_);
    shard.insert_select(
        table.name, fmt::format("SELECT {} FROM {} WHERE {}", join(fields, ", "), name, has_name));
    shard.confirm();
    shard.erase(table.name, has_name);
  }

  Shards& shards_;
  Replacement replace_;
  bool changes_;
};

std::int64_t rename_records(Shards& shards, const Aliases& aliases, RemovalMode mode) {
  Renamer renamer(
      shards,
      [&](std::string_view column, const std::string& text) {
        return column == "name" ? aliases.in_text(text) : aliases.in_column(column, text);
      },
      mode);
  std::int64_t count = 0;
  for (const NamingRows& rows :
       {NamingRows{ImportRow::kTable, "id", "id > 0 AND isNull(pulled_from)"},
        {JobRecord::kTable, "import, key"},
        {OutageRecord::kTable, "import, key"},
        {SeriesRow::kTable, "id"},
        {SignalRow::kTable, "import, series"}})
    count += renamer.rename(rows);
  return count;
}

// A register may be too long for a query, so this stores the close again and deletes the old row.
std::int64_t rename_closes(Shards& shards, const Replacement& replace, RemovalMode mode) {
  Shard& shard = shards.first();
  std::vector<std::int64_t> counting;
  std::vector<CloseRow> renamed;
  for (CloseRow& close : first_closes(shards)) {
    counting.push_back(close.id);
    const ClosedMonth old = close.month;
    close.month.terms = replace("terms", old.terms);
    close.month.closed_by = replace("closed_by", old.closed_by);
    if (close.month.terms != old.terms || close.month.closed_by != old.closed_by)
      renamed.push_back(std::move(close));
  }
  if (mode == RemovalMode::kCountOnly || counting.empty()) return std::ssize(renamed);
  // The closes that lost go first, since they would be stored earlier than the new rows.
  shard.erase(CloseRow::kTable,
              fmt::format("position < {} AND NOT {}", counting.size(), is_among("id", counting)));
  await_erasures(shards);
  for (CloseRow& close : renamed) close.written = new_stamp();
  shard.insert(renamed);
  shard.confirm();
  for (const CloseRow& close : renamed)
    shard.erase(CloseRow::kTable,
                fmt::format("id = {} AND written != {}", close.id, close.written));
  return std::ssize(renamed);
}

// The records are left to the caller.
NamedRows rename_logs(Shards& shards, const Replacement& replace, RemovalMode mode) {
  Renamer renamer(shards, replace, mode);
  return {.bills = rename_closes(shards, replace, mode) +
                   renamer.rename({ChargeRow::kTable, "close, position"}),
          .audit = renamer.rename({AuditRow::kTable, "number, written"})};
}

void check_can_begin(Shards& shards, const Aliases::Alias& own) {
  // A replica that is down would keep the name.
  for (Shard& shard : shards.all()) {
    if (!shard.is_whole())
      throw Unavailable(fmt::format("a replica of the shard {} is down or behind", shard.name()),
                        "run this again when all are up");
  }
  check_no_rows_lost(shards);
  await_erasures(shards);
  if (shards.first().count(fmt::format("{} WHERE alias = {} AND hash != {}",
                                       shards.table(AliasRow::kTable), sql(own.alias), own.hash)) >
      0)
    throw Unavailable(own.alias + " was given to someone meanwhile", "run this again");
}

void store_alias(Shards& shards, const AliasRow& row) {
  shards.first().insert(std::vector{row});
  shards.confirm();
}

}  // namespace

NamedRows replace_name(Shards& shards, const Aliases& alias, const Replacement& in_logs,
                       RemovalMode mode) {
  const Aliases::Alias& own = alias.all().front();
  if (mode == RemovalMode::kRemove) {
    check_can_begin(shards, own);
    store_alias(shards, {own, false});
  }
  NamedRows rows = rename_logs(shards, in_logs, mode);
  if (mode == RemovalMode::kRemove) {
    // A replicated table lists an update only a moment after it has accepted it.
    if (!poll_until(kMinute, [&] {
          await_erasures(shards);
          const NamedRows left = rename_logs(shards, in_logs, RemovalMode::kCountOnly);
          return left.bills + left.audit == 0;
        }))
      throw Unavailable("the closed months or the audit log still have the name", "run this again");
    store_alias(shards, {own, true});
  }
  rows.records = rename_records(shards, alias, mode);
  if (mode == RemovalMode::kRemove) await_erasures(shards);
  return rows;
}

std::optional<std::string> scrub(Shards& shards) {
  // A write that was under way may have brought the name again.
  rename_records(shards, read_aliases(shards), RemovalMode::kRemove);
  await_erasures(shards);
  collect_garbage(shards, 0, 0);
  await_erasures(shards);
  if (shards.first().count(
          fmt::format("{0} WHERE lineage NOT IN (SELECT lineage FROM {0} WHERE rebuilds = {1})",
                      shards.table(DerivationRow::kTable), LedgerStatus(shards).rebuilds)) == 0)
    return std::nullopt;
  return "the replaced ledger has the name, and is kept an hour for reports that are under way; a "
         "running server then deletes it, or else run this again";
}

}  // namespace gputally
