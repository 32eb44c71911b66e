#include "store/clickhouse/shard.h"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <thread>

#include "base/no_destructor.h"
#include "base/spans.h"
#include "base/text.h"

namespace gputally {
namespace {

constexpr Duration kLongestCatchUp = 5 * kSecond;
constexpr Duration kLongestFetch = kMinute;

struct SilentServers {
  std::mutex mutex;
  std::map<std::string, std::chrono::steady_clock::time_point> skip_until;
};

}  // namespace

bool poll_until(Duration patience, const std::function<bool()>& is_done) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (Duration pause{5}; !is_done(); pause = std::min(2 * pause, Duration{200})) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

std::optional<BinaryRows> probe_one_of_several(ClickHouse& server, const std::string& query) {
  using std::chrono::steady_clock;
  static auto& silent = never_destroyed<SilentServers>();
  const auto begun = steady_clock::now();
  if (const std::scoped_lock lock(silent.mutex); begun < silent.skip_until[server.name()])
    throw ServerDown(fmt::format("the ClickHouse server {}: it does not answer", server.name()),
                     "check that it is up");
  try {
    return server.probe(query);
  } catch (const ServerDown&) {
    const std::scoped_lock lock(silent.mutex);
    if (steady_clock::now() - begun > 2 * kSecond)
      silent.skip_until[server.name()] = steady_clock::now() + kMinute;
    throw;
  }
}

void throw_lost(const std::string& shard, const std::string& store) {
  throw ServerDown(fmt::format("the ClickHouse server {} has lost its part of {}", shard, store),
                   "restore that server's data, or copy a backup of the store to a new database");
}

Shard::Shard(const ClusterAddress& address, const std::vector<std::string>& hosts)
    : store_(address.name), database_(address.database) {
  for (const std::string& host : hosts) replicas_.emplace_back(address, host);
}

std::string Shard::name() const {
  std::vector<std::string> names;
  for (const ClickHouse& server : replicas_) names.push_back(server.name());
  return join(names, "|");
}

bool Shard::has_caught_up(ClickHouse& server) {
  const std::string query = fmt::format("SELECT count(), uptime() < 60 FROM {}.store", database_);
  std::optional<BinaryRows> label =
      replicas_.size() == 1 ? server.probe(query) : probe_one_of_several(server, query);
  const bool has_label = label && label->has_more() && label->take<std::int64_t>() > 0;
  if (!label || (!has_label && replicas_.size() == 1)) throw_lost(server.name(), store_);
  if (replicas_.size() == 1) return true;

  const std::string of_store = "database = " + sql(database_);
  // Asking for the log's position is slow, and it matters only just after a start.
  if (!has_label ||
      server.select(fmt::format("SELECT count() FROM system.replicas WHERE {} AND (is_readonly OR "
                                "is_session_expired{})",
                                of_store,
                                label->take<bool>()
                                    ? " OR (log_max_index > 0 AND log_pointer <= log_max_index)"
                                    : ""))
              .take<std::int64_t>() > 0)
    return false;
  // A writer waited for all that came since the replica joined, so none of that is acknowledged.
  BinaryRows oldest = server.select(fmt::format(
      "SELECT table, toInt64(create_time) FROM system.replication_queue WHERE {} AND type IN "
      "('GET_PART', 'MUTATE_PART') AND table != 'servers' ORDER BY create_time LIMIT 1",
      of_store));
  if (!oldest.has_more()) return true;
  const auto path = server
                        .select(fmt::format("SELECT replica_path FROM system.replicas WHERE {} AND "
                                            "table = {}",
                                            of_store, sql(oldest.take<std::string>())))
                        .take<std::string>();
  BinaryRows joined = server.select(fmt::format(
      "SELECT toInt64(ctime) FROM system.zookeeper WHERE path = {} AND name = 'is_active'",
      sql(path)));
  return joined.has_more() && joined.take<std::int64_t>() < oldest.take<std::int64_t>();
}

bool Shard::is_in_use(ClickHouse& server) {
  try {
    return has_caught_up(server);
  } catch (const ServerDown&) {
    return false;
  }
}

void Shard::connect() {
  chosen_.reset();
  unconfirmed_.clear();
  std::vector<std::string> faults;
  std::string remedy;
  poll_until(kLongestCatchUp, [&] {
    faults.clear();
    bool may_catch_up = false;
    for (std::size_t at = 0; at < replicas_.size() && !chosen_; ++at) {
      try {
        if (has_caught_up(replicas_[at])) chosen_ = at;
        may_catch_up = true;
        faults.push_back(replicas_[at].name() + " is behind its replicas, or has lost ZooKeeper");
        remedy = "start the other replicas and ZooKeeper, and wait for it to catch up";
      } catch (const ServerDown& error) {
        faults.emplace_back(error.what());
        if (remedy.empty()) remedy = error.remedy();
      }
    }
    return chosen_ || !may_catch_up;
  });
  if (!chosen_)
    throw ServerDown(fmt::format("the shard {} is down: {}", name(), join(faults, "; ")), remedy);
}

bool Shard::is_whole() {
  return std::ranges::all_of(replicas_, [&](ClickHouse& server) { return is_in_use(server); });
}

ClickHouse& Shard::replica() {
  if (!chosen_) connect();
  return replicas_[chosen_.value_or(0)];
}

BinaryRows Shard::select(const std::string& query) {
  try {
    return replica().select(query);
  } catch (const ServerDown&) {
    if (replicas_.size() == 1 || !unconfirmed_.empty() || !chosen_) throw;
  }
  connect();
  return replica().select(query);
}

void Shard::insert(std::string_view table, const std::string& columns, std::string_view rows) {
  if (rows.empty()) return;
  ClickHouse& server = replica();
  if (replicas_.size() > 1) unconfirmed_.emplace(table);
  server.run(
      fmt::format("INSERT INTO {}.{} ({}) FORMAT RowBinary\n{}", database_, table, columns, rows));
}

void Shard::insert_select(std::string_view table, const std::string& query) {
  ClickHouse& server = replica();
  if (replicas_.size() > 1) unconfirmed_.emplace(table);
  server.run(fmt::format("INSERT INTO {}.{} {}", database_, table, query));
}

// `tables` and `sources` are conditions.
bool Shard::await_fetches(ClickHouse& server, const std::string& tables,
                          const std::string& sources) {
  const std::string where = fmt::format("database = {} AND {}", sql(database_), tables);
  std::map<std::string, std::int64_t> log_ends;
  const auto has_read_log = [&] {
    bool has_read = true;
    for (BinaryRows rows = server.select(
             "SELECT table, log_max_index, log_pointer FROM system.replicas WHERE " + where);
         rows.has_more();) {
      const auto table = rows.take<std::string>();
      const std::int64_t end = log_ends.try_emplace(table, rows.take<std::int64_t>()).first->second;
      has_read &= rows.take<std::int64_t>() > end;
    }
    return has_read;
  };
  std::string wanted = "1";
  const auto has_fetched = [&] {
    const auto parts = server
                           .select(fmt::format("SELECT new_part_name FROM system.replication_queue "
                                               "WHERE {} AND type = 'GET_PART' AND {} AND {}",
                                               where, sources, wanted))
                           .column<std::string>();
    wanted = is_among("new_part_name", parts);
    return parts.empty();
  };
  return poll_until(kLongestFetch, has_read_log) && poll_until(kLongestFetch, has_fetched);
}

void Shard::confirm() {
  if (unconfirmed_.empty()) return;
  const ClickHouse& source = replica();
  for (ClickHouse& other : replicas_) {
    // A replica that has only just been handed something to fetch may seem behind for a moment.
    bool has_rows = true;
    try {
      if (&other == &source || !poll_until(kSecond, [&] { return has_caught_up(other); })) continue;
      has_rows = await_fetches(other, is_among("table", unconfirmed_),
                               "source_replica = " + sql(source.name()));
    } catch (const StoreError&) {
      if (is_in_use(other)) throw;
    }
    if (!has_rows)
      throw ServerDown(fmt::format("the ClickHouse server {} has not fetched new rows from {}",
                                   other.name(), source.name()),
                       "see its system.replication_queue, or stop it");
  }
  unconfirmed_.clear();
}

void Shard::await_all_inserts(std::string_view table) {
  if (replicas_.size() == 1) return;
  const std::string is_table = "table = " + sql(table);
  const auto path =
      select(fmt::format("SELECT zookeeper_path FROM system.replicas WHERE database = "
                         "{} AND {}",
                         sql(database_), is_table))
          .take<std::string>();
  // An insert has a node here from when it takes its block's number until it is logged.
  const std::string begun = "system.zookeeper WHERE path = " + sql(path + "/block_numbers/all");
  if (!poll_until(kLongestFetch, [&] { return count(begun) == 0; }) ||
      !await_fetches(replica(), is_table, "1"))
    throw ServerDown(
        fmt::format("a replica of the shard {} is down, and has rows of {} that no other has",
                    name(), table),
        "start it, and look again");
}

void Shard::erase(std::string_view table, const std::string& condition) {
  run(fmt::format("ALTER TABLE {}.{} DELETE WHERE {}", database_, table, condition));
}

bool Shard::await_erasures(Duration patience) {
  const std::string pending =
      "SELECT count() FROM system.mutations WHERE NOT is_done AND database = " + sql(database_);
  return poll_until(patience, [&] {
    return std::ranges::all_of(replicas_, [&](ClickHouse& server) {
      return (&server != &replica() && !is_in_use(server)) ||
             server.select(pending).take<std::int64_t>() == 0;
    });
  });
}

}  // namespace gputally
