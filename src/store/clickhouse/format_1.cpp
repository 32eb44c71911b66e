#include "store/clickhouse/format_1.h"

#include <fmt/core.h>

#include "base/text.h"
#include "store/clickhouse/filling.h"
#include "store/clickhouse/logs.h"
#include "store/clickhouse/record_writer.h"
#include "store/clickhouse/schema.h"
#include "store/codec/block.h"
#include "store/sqlite/imports.h"
#include "store/sqlite/loader.h"
#include "store/sqlite/logs.h"
#include "store/sqlite/records.h"
#include "store/sqlite/schema.h"
#include "store/store.h"

namespace gputally {
namespace {

std::vector<std::string> tables_on(ClickHouse& server, const ClusterAddress& address) {
  return server
      .select("SELECT name FROM system.tables WHERE database = " + sql(address.database) +
              " ORDER BY name")
      .column<std::string>();
}

class OldStore final : public SqliteLogs {
 public:
  OldStore(const ClusterAddress& address, const ShardList& hosts)
      : SqliteLogs({}), address_(address) {
    for (const std::vector<std::string>& replicas : hosts)
      servers_.emplace_back(address, replicas.front());
  }

  // The first shard's batons go first, so that no commit can be made after this. The labels stay
  // until the new tables exist.
  void set_aside() {
    for (ClickHouse& server : servers_) {
      if (!has_format_1_label(server, address_)) continue;
      const std::vector<std::string> tables = tables_on(server, address_);
      for (const std::string& table : tables) {
        if ((table.starts_with("baton_") || is_one_of(table, {"changes", "pages", "samples"})) &&
            std::ranges::count(tables, std::string(kSetAside) + table) == 0)
          server.run(
              fmt::format("RENAME TABLE {}.{} TO {}", address_.database, table, old_table(table)));
      }
    }
  }

  void read_records(RecordLoader& loader) {
    Database books = open("books", OpenMode::kRead, migrations());
    loader.keep(Aliases(books), books.column<std::string>("SELECT key FROM kept_labels"));
    std::set<std::int64_t> imports = {kLiveImport, kRetentionImport};
    for (const ImportEntry& import : read_imports(books.query(select_imports("1")))) {
      loader.add(import);
      imports.insert(import.id);
    }
    copy_records(books, loader, [](std::int64_t import) { return import; });
    for (ClickHouse& server : servers_) {
      constexpr std::chrono::milliseconds kAtOnce = 8 * kDay;
      for (BinaryRows parts =
               server.select(fmt::format("SELECT DISTINCT cluster, node, hour - hour % {} FROM {}",
                                         kAtOnce.count(), old_table("samples")));
           parts.has_more();) {
        const auto [cluster, node, from] =
            std::tuple{parts.take<std::string>(), parts.take<std::string>(), parts.take<Time>()};
        read_samples(server,
                     fmt::format("cluster = {} AND node = {} AND {}", sql(cluster), sql(node),
                                 is_within("hour", {from, from + kAtOnce})),
                     imports, loader);
      }
    }
  }

 private:
  struct Part {
    std::int64_t commit = 0, number = 0, previous = 0, base = 0, format = 0, is_last = 0;

    static void columns(auto& self, auto&& visit) {
      visit("commit", self.commit);
      visit("part", self.number);
      visit("previous", self.previous);
      visit("base", self.base);
      visit("format", self.format);
      visit("last", self.is_last);
    }
  };

  [[nodiscard]] std::string old_table(std::string_view name) const {
    return fmt::format("{}.{}{}", address_.database, kSetAside, name);
  }

  // Of the rows with one key, that with the greatest version counts. It has no points if it was
  // deleted.
  void read_samples(ClickHouse& server, const std::string& condition,
                    const std::set<std::int64_t>& imports, RecordLoader& loader) const {
    for (BinaryRows rows =
             server.select(fmt::format("SELECT series, import, argMax(data, version) FROM {} WHERE "
                                       "{} GROUP BY hour, series, import, "
                                       "writer HAVING argMax(points, version) > 0",
                                       old_table("samples"), condition));
         rows.has_more();) {
      const Series series = series_from(rows.take<std::string_view>());
      const auto import = rows.take<std::int64_t>();
      Columns columns;
      decode_block(rows.take<std::string_view>(), columns);
      if (imports.contains(import)) loader.add(import, series, std::move(columns));
    }
  }

  // The table's name is baton_DATABASE_STEP_COMMIT_HOLDER_BEAT.
  [[nodiscard]] std::int64_t last_commit(const std::string& name) const {
    std::optional<std::int64_t> last;
    for (const std::string& table : tables_on(servers_.front(), address_)) {
      if (table.starts_with(fmt::format("{}baton_{}_", kSetAside, name)))
        last = std::max(last, to_integer(split(table, "_").at(4)));
    }
    if (!last)
      throw DamagedStore(fmt::format("{} has lost the table that tells the last commit of {}",
                                     servers_.front().name(), name));
    return *last;
  }

  // Each commit names the one before it, back to a base, which has every row. A commit that is not
  // in this chain never took effect.
  [[nodiscard]] std::vector<Part> chain_of(const std::string& name) const {
    const auto parts =
        servers_.front()
            .select(fmt::format("SELECT {} FROM {} WHERE mirror = '{}' ORDER BY commit, part",
                                column_list<Part>(), old_table("changes"), name))
            .rest<Part>();
    std::vector<Part> chain;
    for (std::int64_t commit = last_commit(name); commit != 0;) {
      const std::span<const Part> own = std::ranges::equal_range(parts, commit, {}, &Part::commit);
      if (own.empty() || own.back().is_last == 0 || own.back().number + 1 != std::ssize(own))
        throw DamagedStore(
            fmt::format("{} has lost rows of the table changes", servers_.front().name()));
      chain.insert(chain.end(), own.rbegin(), own.rend());
      commit = own.front().base == commit ? 0 : own.front().previous;
    }
    std::ranges::reverse(chain);
    return chain;
  }

  // A temporary database with the rows that are not derived.
  [[nodiscard]] Database open(const std::string& name, OpenMode /*mode*/,
                              std::span<const Migration> steps) const override {
    constexpr std::size_t kPartsAtOnce = 32;
    const auto is_wanted = [&](const std::string& table) {
      return name != "books" || std::ranges::count(kUnderivedTables, table) > 0;
    };
    Database database("");
    // They are what makes the bills and the log write-once.
    database.use_triggers(false);
    const std::vector<Part> chain = chain_of(name);
    for (std::size_t done = 0; done < chain.size(); done += kPartsAtOnce) {
      const auto some = std::span(chain).subspan(done, std::min(kPartsAtOnce, chain.size() - done));
      std::vector<std::string> keys;
      for (const Part& part : some)
        keys.push_back(fmt::format("(commit = {} AND part = {})", part.commit, part.number));
      BinaryRows parcels = servers_.front().select(
          fmt::format("SELECT data FROM {} WHERE mirror = '{}' AND ({}) ORDER BY commit, part",
                      old_table("changes"), name, join(keys, " OR ")));
      for (const Part& part : some) {
        migrate(
            database,
            {steps.begin(), std::ranges::upper_bound(steps, part.format, {}, &Migration::version)},
            address_.name);
        if (const auto parcel = parcels.take<std::string_view>(); !parcel.empty()) {
          Transaction transaction(database, OpenMode::kWrite);
          apply_parcel(database, parcel, is_wanted);
          transaction.commit();
        }
      }
    }
    migrate(database, steps, address_.name);
    return database;
  }

  ClusterAddress address_;
  mutable std::deque<ClickHouse> servers_;
};

// The old labels go first. Without them, no later run takes the rest for a store to upgrade.
void drop_old_tables(Shards& shards) {
  for (const std::string& prefix : {std::string(kSetAside) + "store", std::string(kSetAside)}) {
    for (Shard& shard : shards.all()) {
      for (ClickHouse& server : shard.replicas()) {
        for (const std::string& table : tables_on(server, shards.address())) {
          if (table.starts_with(prefix)) server.run("DROP TABLE IF EXISTS " + shards.table(table));
        }
      }
    }
  }
}

void move_over(const ClusterAddress& address, const ShardList& hosts) {
  constexpr auto kUpgrading = StoreLabel::State::kUpgrading;
  if (ClickHouse(address, hosts.front().front())
          .probe("SELECT 1 FROM " + address.database + ".unfinished_copy"))
    refuse_unfinished_copy(address.name);
  const ShardList with_replicas = discover_shards(address, hosts);
  OldStore old(address, hosts);
  old.set_aside();
  create_store(address, with_replicas, kUpgrading);
  const StoreLabel label = find_label(address).value_or(StoreLabel{});
  if (label.state == StoreLabel::State::kReady) return;
  const auto shards = std::make_shared<Shards>(address, label);
  Filling filling(*shards, label.state, kUpgrading);
  const ClickHouseLogs logs(shards);
  copy_logs(old, logs);
  SentRows sent;
  RecordWriter writer(*shards, sent);
  old.read_records(writer);
  writer.commit();
  // An earlier attempt that is still running would have added its own.
  if (logs.audit(OpenMode::kRead)->count({}) != old.audit(OpenMode::kRead)->count({}))
    throw StoreError(address.name + ": the audit log was not copied exactly",
                     "run this again, on one machine");
  filling.finish();
}

// The old label's shards. Absent only if no server of the store has one.
std::optional<ShardList> old_shards(const ClusterAddress& address) {
  ShardList known = address.shards;
  if (const auto label = find_label(address)) add_all(known, shards_in(label->shards));
  for (const std::string& host : known | std::views::join) {
    ClickHouse server(address, host);
    // In this order, a table that is renamed meanwhile is still found. Of two labels, the first
    // counts.
    for (const std::string_view prefix : {std::string_view(), kSetAside}) {
      auto label = server.probe(
          fmt::format("SELECT shards FROM {}.{}store WHERE format = 1 SETTINGS max_threads = 1",
                      address.database, prefix));
      if (label && label->has_more()) return shards_in(label->take<std::string>());
    }
  }
  return std::nullopt;
}

}  // namespace

bool has_format_1_label(ClickHouse& server, const ClusterAddress& address) {
  const auto label = server.probe("SELECT 1 FROM " + address.database + ".store WHERE format = 1");
  return label && label->has_more();
}

void refuse_unfinished_upgrade(ClickHouse& server, const ClusterAddress& address) {
  if (has_format_1_label(server, address) ||
      std::ranges::any_of(tables_on(server, address),
                          [](const std::string& table) { return table.starts_with(kSetAside); }))
    throw StoreError(address.name + ": it has tables of an earlier release",
                     "run `gputally store upgrade`");
}

bool upgrade_store(const ClusterAddress& address) {
  const std::optional<ShardList> hosts = old_shards(address);
  const std::optional<StoreLabel> label = find_label(address);
  const bool is_ready =
      label && label->format == kClusterFormat && label->state == StoreLabel::State::kReady;
  if (hosts && !is_ready) move_over(address, *hosts);
  Shards shards(address);
  drop_old_tables(shards);
  return hosts.has_value();
}

}  // namespace gputally
