#include "store/clickhouse/garbage.h"

#include <fmt/core.h>

#include "store/clickhouse/ledger_rows.h"
#include "store/clickhouse/removal.h"

namespace gputally {
namespace {

// Ages are by ClickHouse's clock, so that one machine's wrong clock cannot delete what others read.
std::string is_older_than(Duration age) {
  return fmt::format("stored_at < now() - {}", age / kSecond);
}

// No reader has them, and no publisher is at work on them.
std::vector<std::int64_t> abandoned_lineages(Shards& shards) {
  return shards.first()
      .select(fmt::format("SELECT lineage FROM {0} WHERE lineage NOT IN (SELECT argMax(lineage, "
                          "{1}) FROM {0} WHERE "
                          "generation > 0 AND {2} GROUP BY cluster) GROUP BY lineage HAVING "
                          "min({2}) AND (min({3}) OR "
                          "max(version) = max(version * (generation > 0)))",
                          shards.table(DerivationRow::kTable), DerivationRow::kRank,
                          is_older_than(kReadersTime), is_older_than(kDay)))
      .column<std::int64_t>();
}

// The rows of the lineage's oldest version that a reader may still have. Empty until there is much
// to delete before it.
std::vector<DerivationRow> oldest_in_use(Shards& shards, std::int64_t lineage) {
  const std::string is_own = fmt::format("lineage = {} AND generation > 0", lineage);
  BinaryRows versions = shards.first().select(
      fmt::format("SELECT max(version), min(version), countIf({}) FROM {} WHERE {} AND {}",
                  is_older_than(2 * kReadersTime), shards.table(DerivationRow::kTable), is_own,
                  is_older_than(kReadersTime)));
  if (!versions.has_more()) return {};
  const auto last = versions.take<std::int64_t>();
  if (versions.take<std::int64_t>() == last || versions.take<std::int64_t>() == 0) return {};
  return shards.select<DerivationRow>(shards.first(),
                                      fmt::format("WHERE {} AND version = {}", is_own, last));
}

void erase_lineages(Shards& shards, const std::string& is_theirs) {
  for (Shard& shard : shards.all() | std::views::reverse) {
    for (const std::string_view table : kLedgerTables) shard.erase(table, is_theirs);
    for (const std::string_view table :
         {RetiredRow::kTable, DailyHoursRow::kTable, DerivationRow::kTable})
      shard.erase(table, is_theirs);
  }
}

void erase_replaced_pieces(Shards& shards, const DerivationRow& version, std::int64_t collected) {
  const std::string is_old =
      fmt::format("lineage = {} AND version <= {}", version.lineage, version.version);
  const std::string is_void = is_among("version", version.void_versions);
  Shard& home = shards.of(version.lineage);
  // A row of `retired` must outlive the rows that it hides, so it goes one collection later.
  home.erase(RetiredRow::kTable,
             fmt::format("lineage = {} AND version <= {}", version.lineage, collected));
  for (const std::string_view table : kLedgerTables)
    home.erase(table,
               fmt::format("{0} AND ({1} OR piece IN (SELECT piece FROM {2} WHERE of_table = '{3}' "
                           "AND {0} AND NOT {1}))",
                           is_old, is_void, shards.table(RetiredRow::kTable), table));
  for (Shard& shard : shards.all() | std::views::reverse) {
    shard.erase(
        DailyHoursRow::kTable,
        fmt::format("{} AND piece NOT IN (SELECT arrayJoin(daily_pieces) FROM {} WHERE lineage = "
                    "{} AND version = {})",
                    is_old, shards.table(DerivationRow::kTable), version.lineage, version.version));
    shard.erase(DerivationRow::kTable,
                fmt::format("lineage = {} AND version < {}", version.lineage, version.version));
  }
}

}  // namespace

std::int64_t collect_garbage(Shards& shards, std::int64_t lineage, std::int64_t collected) {
  const std::vector<std::int64_t> abandoned = abandoned_lineages(shards);
  const std::vector<DerivationRow> oldest = oldest_in_use(shards, lineage);
  if (abandoned.empty() && oldest.empty()) return collected;
  // The last collection must have finished on every replica.
  for (Shard& shard : shards.all()) {
    if (!shard.is_whole() || !shard.await_erasures({})) return collected;
  }
  erase_unused_imports(shards);
  for (const std::string& among : among_in_parts("lineage", abandoned))
    erase_lineages(shards, among);
  if (oldest.empty()) return collected;
  erase_replaced_pieces(shards, oldest.front(), collected);
  return oldest.front().version;
}

}  // namespace gputally
