#include "store/clickhouse/views.h"

#include <fmt/format.h>

#include "base/text.h"
#include "store/clickhouse/ledger_rows.h"

namespace gputally {
namespace {

// The listed columns of each cluster's current derivation.
std::string current_derivations(const Shards& shards,
                                std::initializer_list<std::string_view> names) {
  std::string list;
  for (const std::string_view name : names)
    list += fmt::format(", argMax({0}, {1}) AS current_{0}", name, DerivationRow::kRank);
  return fmt::format("SELECT cluster{} FROM {} WHERE generation > 0 GROUP BY cluster", list,
                     shards.table(DerivationRow::kTable));
}

// It reads the derivations only once, so it never mixes two versions.
std::string daily_gpu_hours(const Shards& shards) {
  return fmt::format(
      "SELECT toDate(toDateTime(intDiv(midnight, 1000)), 'UTC') AS day, `{}`, unmeasured + idle + "
      "productive + underfilled + ungraded AS allocated, unmeasured, idle, productive + "
      "underfilled "
      "+ ungraded AS used, productive, underfilled, ungraded FROM {} WHERE (lineage, piece) IN "
      "(SELECT current_lineage, arrayJoin(current_daily_pieces) FROM ({}))",
      fmt::join(DailyHoursRow::kKeys, "`, `"), shards.table(DailyHoursRow::kTable),
      current_derivations(shards, {"lineage", "daily_pieces"}));
}

std::string in_plain_units(const TableColumn& column) {
  std::string name = "`" + column.name + "`";
  if (column.name == "share") return fmt::format("share / {} AS gpus", kWholeCard);
  if (!column.type.starts_with("Decimal") || column.name.ends_with("_samples") ||
      column.name == "microjoules")
    return name;
  return fmt::format("toFloat64({}) / {} AS {}_hours", name, card_time(kWholeCard, kHour),
                     column.name);
}

// A table's rows that count now.
template <class Row>
std::string current_rows(const Shards& shards) {
  std::vector<std::string> stored;
  std::vector<std::string> shown;
  for (const TableColumn& column : columns_of<Row>()) {
    if (column.name == "details") continue;
    stored.push_back("`" + column.name + "`");
    shown.push_back(in_plain_units(column));
  }
  // A piece is retired more than once only if the earlier attempts were void.
  return fmt::format(
      "SELECT {} FROM (SELECT {}, lineage, version, retired_in FROM {} ALL LEFT JOIN (SELECT "
      "lineage, piece, max(version) AS retired_in FROM {} WHERE of_table = '{}' GROUP BY lineage, "
      "piece) AS old USING (lineage, piece)) AS every ALL INNER JOIN ({}) AS derived USING "
      "(cluster) WHERE "
      "lineage = current_lineage AND version <= current_version AND NOT has(current_void_versions, "
      "version) AND (ifNull(retired_in, 0) = 0 OR retired_in > current_version OR "
      "has(current_void_versions, retired_in))",
      join(shown, ", "), join(stored, ", "), shards.table(Row::kTable),
      shards.table(RetiredRow::kTable), Row::kTable,
      current_derivations(shards, {"lineage", "version", "void_versions"}));
}

std::string import_log(const Shards& shards) {
  return fmt::format(
      "SELECT id, name, format, toDateTime(intDiv(imported_ms, 1000), 'UTC') AS imported_at FROM "
      "(SELECT id, name, format, imported_at AS imported_ms FROM {} WHERE id IN (SELECT import "
      "FROM "
      "{} WHERE kind IN ('import', 'removal') AND import > 0 GROUP BY import HAVING "
      "countIf(kind = 'removal') = 0))",
      shards.table("imports"), shards.table("changes"));
}

}  // namespace

std::map<std::string_view, std::string> view_definitions(const Shards& shards) {
  return {{"daily_gpu_hours", daily_gpu_hours(shards)},
          {"import_log", import_log(shards)},
          {"entries", current_rows<EntryRow>(shards)},
          {"runs", current_rows<RunRow>(shards)},
          {"findings", current_rows<FindingRow>(shards)}};
}

}  // namespace gputally
