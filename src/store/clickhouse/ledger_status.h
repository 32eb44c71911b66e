#pragma once

#include <map>
#include <set>

#include "store/clickhouse/ledger_rows.h"
#include "store/clickhouse/shards.h"
#include "store/store.h"

namespace gputally {

// The derivation that counts for each cluster.
using Derivations = std::map<std::string, DerivationRow>;
Derivations current_derivations(Shards& shards);

// How far the ledger is behind the records.
struct LedgerStatus {
  explicit LedgerStatus(Shards& shards);

  Derivations current;
  std::map<std::string, ChangeTally> changes;  // By the cluster's name in the records.
  std::vector<std::string> labels;             // Those that any machine has asked for. Sorted.
  std::set<ClusterAliasRow> cluster_aliases;
  // How often every workspace has had to start empty: for `store rebuild`, or for a new alias.
  std::int64_t rebuilds = 0;

  // Every name that has records or a derivation. An empty store has the one cluster "".
  [[nodiscard]] std::set<std::string> clusters() const;
  [[nodiscard]] ChangeTally changes_of(const std::string& cluster) const;
  // Null if the cluster has none.
  [[nodiscard]] const DerivationRow* derivation_of(const std::string& cluster) const;

  [[nodiscard]] bool is_stale(const std::string& cluster) const;
  [[nodiscard]] bool is_current(const std::string& cluster, const LedgerRequest& request) const;
};

// Whether a derivation has at least what the cluster had then.
bool includes(const DerivationRow& derivation, const LedgerStatus& then);

}  // namespace gputally
