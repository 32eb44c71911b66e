#include "store/clickhouse/ledger_status.h"

#include <fmt/core.h>

#include "store/clickhouse/record_rows.h"

namespace gputally {

Derivations current_derivations(Shards& shards) {
  Derivations current;
  for (DerivationRow& row : shards.select<DerivationRow>(
           shards.first(), fmt::format("WHERE generation > 0 ORDER BY {} DESC LIMIT 1 BY cluster",
                                       DerivationRow::kRank)))
    current[row.cluster] = std::move(row);
  return current;
}

// The derivations are read first, so that they cannot have seen more changes than are read here.
LedgerStatus::LedgerStatus(Shards& shards) : current(current_derivations(shards)) {
  for (BinaryRows rows = shards.first().select(
           fmt::format("SELECT cluster, count(), sum(toUInt64(id)) FROM {} GROUP BY cluster",
                       shards.table(ChangeRow::kTable)));
       rows.has_more();) {
    ChangeTally& tally = changes[rows.take<std::string>()];
    tally = {rows.take<std::int64_t>(), rows.take<std::uint64_t>()};
  }
  labels = shards.first()
               .select(fmt::format("SELECT DISTINCT key FROM {} ORDER BY key",
                                   shards.table(LabelRow::kTable)))
               .column<std::string>();
  for (ClusterAliasRow& row : shards.select<ClusterAliasRow>(shards.first(), ""))
    cluster_aliases.insert(std::move(row));
  rebuilds = shards.first().count(
      fmt::format("(SELECT id FROM {} UNION ALL SELECT DISTINCT hash AS id FROM {})",
                  shards.table(RebuildRow::kTable), shards.table(AliasRow::kTable)));
}

std::set<std::string> LedgerStatus::clusters() const {
  std::set<std::string> names;
  for (const auto& [name, tally] : changes) names.insert(name);
  for (const auto& [name, derivation] : current) names.insert(name);
  if (names.empty()) names.emplace();
  return names;
}

ChangeTally LedgerStatus::changes_of(const std::string& cluster) const {
  const auto found = changes.find(cluster);
  return found == changes.end() ? ChangeTally{} : found->second;
}

const DerivationRow* LedgerStatus::derivation_of(const std::string& cluster) const {
  const auto found = current.find(cluster);
  return found == current.end() ? nullptr : &found->second;
}

bool LedgerStatus::is_stale(const std::string& cluster) const {
  const DerivationRow* const own = derivation_of(cluster);
  if (own == nullptr) return true;
  const auto has_left = [&](const std::string& other) {
    return derivation_of(other) == nullptr || derivation_of(other)->lineage != own->lineage;
  };
  return own->seen != changes_of(cluster) || own->seen_unnamed != changes_of("") ||
         own->rebuilds != rebuilds || !std::ranges::includes(own->labels, labels) ||
         std::ranges::any_of(own->group, has_left);
}

bool LedgerStatus::is_current(const std::string& cluster, const LedgerRequest& request) const {
  const DerivationRow* const own = derivation_of(cluster);
  return !is_stale(cluster) && own->ledger_version == request.version &&
         own->settings == pack(request.settings) && own->thresholds == pack(request.limits);
}

bool includes(const DerivationRow& derivation, const LedgerStatus& then) {
  return derivation.seen.count >= then.changes_of(derivation.cluster).count &&
         derivation.seen_unnamed.count >= then.changes_of("").count &&
         derivation.rebuilds >= then.rebuilds &&
         std::ranges::includes(derivation.labels, then.labels);
}

}  // namespace gputally
