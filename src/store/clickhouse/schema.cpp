#include "store/clickhouse/schema.h"

#include <fmt/core.h>

#include "base/hash.h"
#include "base/text.h"
#include "store/clickhouse/format_1.h"
#include "store/clickhouse/log_rows.h"
#include "store/clickhouse/record_rows.h"
#include "store/clickhouse/views.h"

namespace gputally {
namespace {

// Earlier servers lack some of the codecs.
constexpr int kFirstWithCodecs = 24;
constexpr std::chrono::nanoseconds kStampsInPartition = 32 * kDay;

template <class Row>
TableDefinition table_for(std::string order, std::string partition = "",
                          std::optional<std::string> keeps_greatest = std::nullopt) {
  return {Row::kTable, columns_of<Row>(), std::move(order), std::move(partition),
          std::move(keeps_greatest)};
}

TableDefinition with_arrival(TableDefinition table) {
  table.has_arrival = true;
  return table;
}

TableDefinition with_granularity(int rows, TableDefinition table) {
  table.granularity = rows;
  return table;
}

std::string divided(std::string_view column, auto length) {
  return fmt::format("intDiv({}, {})", column, length.count());
}

template <class Record>
TableDefinition record_table() {
  return table_for<RecordRow<Record>>("cluster, import, node, key, earliest",
                                      divided("written", kStampsInPartition), "rank");
}

TableDefinition sample_table() {
  TableDefinition table = table_for<SampleRow>("cluster, node, hour, series, time",
                                               divided("time", SampleRow::kPartition));
  for (TableColumn& column : table.columns) {
    const std::optional<Metric> metric = metric_named(column.name);
    if (const int decimals = metric ? SampleReading::decimals_of(info(*metric)) : 0; decimals > 0)
      column.type = fmt::format("Nullable(Decimal(18, {}))", decimals);
  }
  return table;
}

// Most replaced rows are recent ones. In partitions by version, deleting them rewrites little.
template <class Row>
TableDefinition ledger_table(const std::string& order, std::string_view name = Row::kTable) {
  TableDefinition table =
      table_for<Versioned<Row>>("lineage, " + order, divided("version", kStampsInPartition));
  table.name = name;
  return table;
}

std::string definition_of(const TableColumn& column, bool has_codecs) {
  if (!has_codecs) return fmt::format("`{}` {}", column.name, column.type);
  const bool is_repetitive =
      column.type == "String" &&
      is_one_of(column.name, {"cluster",   "node",   "short_node", "gpu_model",  "pool",
                              "node_pool", "tenant", "project",    "class",      "likely_class",
                              "state",     "source", "kind",       "tenure",     "match",
                              "mixed",     "rule",   "severity",   "confidence", "of_table"});
  const bool grows = column.type == "Int64" && is_one_of(column.name, {"time", "written", "piece"});
  const std::string_view first_codec =
      column.type.starts_with("Nullable(Decimal")                     ? "GCD, "
      : metric_named(column.name) && column.type == "Nullable(Int64)" ? "T64, "
      : grows                                                         ? "Delta, "
                                                                      : "";
  return fmt::format("`{}` {} CODEC({}ZSTD(1))", column.name,
                     is_repetitive ? "LowCardinality(String)" : column.type, first_codec);
}

// The path in ZooKeeper needs no macro, so it works whatever macros the site has.
std::string engine_of(const TableDefinition& table, const ClusterAddress& address, Shard& shard,
                      const ClickHouse& server) {
  const bool is_replicated = shard.replicas().size() > 1;
  std::vector<std::string> arguments;
  if (is_replicated)
    arguments = {
        sql(fmt::format("/gputally/{}/{:x}/{}", address.database,
                        static_cast<std::uint64_t>(fingerprint(shard.name())), table.name)),
        sql(server.name())};
  if (!table.keeps_greatest.value_or("").empty()) arguments.push_back(*table.keeps_greatest);
  return fmt::format("{}{}MergeTree({})", is_replicated ? "Replicated" : "",
                     table.keeps_greatest ? "Replacing" : "", join(arguments, ", "));
}

void create_table(const TableDefinition& table, std::string_view name, Shards& shards, Shard& shard,
                  ClickHouse& server) {
  std::vector<std::string> columns;
  columns.reserve(table.columns.size() + 1);
  for (const TableColumn& column : table.columns)
    columns.push_back(definition_of(column, server.major_version() >= kFirstWithCodecs));
  if (table.has_arrival) columns.emplace_back("stored_at DateTime DEFAULT now()");
  server.run(fmt::format(
      "CREATE TABLE IF NOT EXISTS {} ({}) ENGINE = {} {} ORDER BY ({}) SETTINGS index_granularity "
      "= {}",
      shards.table(name), join(columns, ", "), engine_of(table, shards.address(), shard, server),
      table.partition.empty() ? "" : "PARTITION BY " + table.partition, table.order,
      table.granularity));
}

// An old label is swapped for the new one in one statement. If there were none for a moment, the
// old release would make a new store here.
void create_tables(Shards& shards, Shard& shard, ClickHouse& server, const StoreLabel& label) {
  constexpr std::string_view kNextLabel = "next_store";
  const ClusterAddress& address = shards.address();
  // The user may have a database that was made for them, and no right to make one.
  if (!server.select("SELECT name FROM system.databases WHERE name = " + sql(address.database))
           .has_more())
    server.run("CREATE DATABASE IF NOT EXISTS " + address.database);
  const bool swaps =
      label.state == StoreLabel::State::kUpgrading && has_format_1_label(server, address);
  for (const TableDefinition& table : table_definitions())
    create_table(table, swaps && table.name == StoreLabel::kTable ? kNextLabel : table.name, shards,
                 shard, server);
  for (const auto& [name, query] : view_definitions(shards))
    server.run(fmt::format("CREATE VIEW IF NOT EXISTS {} AS {}", shards.table(name), query));
  if (!swaps) return;
  std::string insert = fmt::format("INSERT INTO {} FORMAT RowBinary\n", shards.table(kNextLabel));
  put_row(insert, label);
  server.run(std::move(insert));
  server.run(fmt::format("RENAME TABLE {0} TO {1}.{2}store, {3} TO {0}",
                         shards.table(StoreLabel::kTable), address.database, kSetAside,
                         shards.table(kNextLabel)));
}

// One server under two names would show its rows twice. A row that one shard gets must reach no
// other.
void check_shards_differ(Shards& shards) {
  const std::string mark = fmt::format("shard-{}", new_stamp());
  for (Shard& shard : shards.all()) {
    if (shard.count(shards.table(NameRow::kTable) + " WHERE name = " + sql(mark)) > 0)
      throw StoreError(fmt::format("{}: {} is another name for one of its other shards",
                                   shards.address().name, shard.name()),
                       "name each server once");
    if (&shard != &shards.all().back()) shard.insert(std::vector{NameRow{.name = mark}});
  }
}

// The clusters that a server is configured to be in, with the position of its own shard in each.
std::vector<std::pair<ShardList, std::size_t>> clusters_around(ClickHouse& server) {
  struct Member {
    std::string host;
    std::int64_t shard = 0;
    std::int64_t port = 0;
    bool is_local = false;
  };
  std::map<std::string, std::vector<Member>> by_cluster;
  for (BinaryRows rows = server.select(
           "SELECT cluster, host_name, toInt64(shard_num), toInt64(port), toUInt8(is_local) FROM "
           "system.clusters WHERE cluster NOT LIKE 'test%' ORDER BY shard_num, replica_num");
       rows.has_more();) {
    std::vector<Member>& members = by_cluster[rows.take<std::string>()];
    members.push_back({rows.take<std::string>(), rows.take<std::int64_t>(),
                       rows.take<std::int64_t>(), rows.take<bool>()});
  }
  std::vector<std::pair<ShardList, std::size_t>> clusters;
  for (const auto& [name, members] : by_cluster) {
    // Some releases call every replica of the server's shard local.
    const auto own = std::ranges::max_element(members, {}, [&](const Member& member) {
      return std::pair{member.is_local, server.name().starts_with(member.host + ":")};
    });
    if (members.size() == 1 || !own->is_local) continue;
    // system.clusters lists only native ports. Assume that every server's HTTP port has the same
    // offset from its native port as this one's.
    const std::int64_t distance =
        to_integer(server.name().substr(server.name().rfind(':') + 1)).value_or(0) - own->port;
    ShardList shards(static_cast<std::size_t>(members.back().shard));
    for (const Member& member : members)
      shards.at(static_cast<std::size_t>(member.shard - 1))
          .push_back(fmt::format("{}:{}", member.host, member.port + distance));
    clusters.emplace_back(std::move(shards), own->shard - 1);
  }
  sort_unique(clusters);
  return clusters;
}

}  // namespace

const std::vector<TableDefinition>& table_definitions() {
  static const std::vector<TableDefinition> kTables = {
      record_table<JobRecord>(), record_table<CardRecord>(), record_table<OutageRecord>(),
      table_for<SeriesRow>("id", "", ""), sample_table(),
      table_for<SignalRow>("job, short_node, series, import, time, value",
                           divided("time", SignalRow::kPartition), ""),
      table_for<NameRow>("kind, name, cluster", "", ""), with_arrival(table_for<ImportRow>("id")),
      table_for<ChangeRow>("kind, cluster, id"), table_for<AliasRow>("alias, hash", "", "finished"),
      table_for<LabelRow>("key"),

      ledger_table<EntryRow>("day, node"), ledger_table<EntryRow>("day", EntryRow::kByJob),
      ledger_table<EntryRow>("day", EntryRow::kByUser),
      ledger_table<EntryRow>("day", EntryRow::kUnallocated),
      ledger_table<DailyHoursRow>("midnight"), ledger_table<RunRow>("last_seen"),
      ledger_table<FindingRow>("`to`"), ledger_table<UsageRow>("workload"),
      ledger_table<PlacementRow>("job_to"),
      // These two have large rows, which are read a few at a time.
      with_granularity(256, ledger_table<NodeRow>("cluster, node")),
      with_granularity(256, ledger_table<DetailRow>("kind, `to`, cluster, node")),
      ledger_table<ServedRunRow>("job"), table_for<RetiredRow>("of_table, lineage, version"),
      with_arrival(table_for<DerivationRow>("lineage, version")), table_for<RebuildRow>("id"),
      table_for<ClusterAliasRow>("name, alias", "", ""),

      table_for<CloseRow>("position"), table_for<ChargeRow>("close, level, position"),
      table_for<AuditRow>("number, written"), table_for<BenchRow>("time, device", "", ""),
      with_arrival(table_for<ServerRow>("id", "", "stored_at")), table_for<StoreLabel>("written")};
  return kTables;
}

ShardList discover_shards(const ClusterAddress& address, const ShardList& listed) {
  ShardList own_shards;
  std::optional<ShardList> whole;
  for (const std::vector<std::string>& replicas : listed) {
    if (replicas.size() > 1) {
      own_shards.push_back(replicas);
      continue;
    }
    if (std::ranges::count(own_shards | std::views::join, replicas.front()) > 0) continue;
    ClickHouse server(address, replicas.front());
    const auto clusters = clusters_around(server);
    ShardList choices;
    for (const auto& [shards, own] : clusters) {
      if (shards[own].size() > 1) choices.push_back(shards[own]);
    }
    sort_unique(choices);
    if (choices.size() > 1 || (clusters.size() > 1 && listed.size() == 1))
      throw StoreError(
          server.name() + " is in several clusters",
          "list the shards and their replicas, as in 'clickhouse://A1|A2,B1|B2/DATABASE'");
    own_shards.push_back(choices.empty() ? replicas : choices.front());
    if (clusters.size() == 1) whole = clusters.front().first;
  }
  sort_unique(own_shards);
  return own_shards.size() == 1 && whole ? *whole : own_shards;
}

void create_store(const ClusterAddress& address, const ShardList& hosts, StoreLabel::State state) {
  const StoreLabel label{kClusterFormat, new_stamp(), format_shards(hosts), state, new_stamp()};
  Shards shards(address, label);
  for (Shard& shard : shards.all()) {
    for (ClickHouse& server : shard.replicas()) create_tables(shards, shard, server, label);
  }
  for (Shard& shard : shards.all()) shard.use_first_replica();
  check_shards_differ(shards);
  shards.set_state(state);
}

}  // namespace gputally
