#pragma once

// The tables and views of a store on ClickHouse, and the making of a new store.

#include "store/clickhouse/shards.h"

namespace gputally {

struct TableDefinition {
  std::string_view name;
  std::vector<TableColumn> columns;
  std::string order;
  std::string partition;  // May be empty.
  // Set if ClickHouse keeps one row for each value of `order`: the column whose greatest value
  // wins, or "" for the last row.
  std::optional<std::string> keeps_greatest;
  bool has_arrival = false;  // A column `stored_at` has the ClickHouse server's own time.
  int granularity = 8192;    // The fewest rows that ClickHouse reads at a time.
};

// Part of the store's format. A change needs a new kClusterFormat, and a step in `upgrade_store`.
const std::vector<TableDefinition>& table_definitions();

// The replicas and shards of the ClickHouse cluster that the listed hosts are configured in.
// Hosts of several shards stand for only those shards.
ShardList discover_shards(const ClusterAddress& address, const ShardList& listed);

// Does no harm if another process does the same at once. Every replica must be up.
void create_store(const ClusterAddress& address, const ShardList& hosts, StoreLabel::State state);

}  // namespace gputally
