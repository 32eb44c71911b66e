#include "store/clickhouse/removal.h"

#include <fmt/core.h>

#include "base/hostlist.h"
#include "store/clickhouse/record_reader.h"
#include "store/clickhouse/record_writer.h"

namespace gputally {
namespace {

// A preview and a real removal share this code, so that they cannot differ.
class LiveRows {
 public:
  LiveRows(Shards& shards, const LiveSelection& selection)
      : shards_(shards), selection_(selection), filter_(selection) {}

  RecordCounts find() {
    return {.jobs = find_rows("jobs", "coalesce(start, submit, 0)"),
            .cards = find_rows("cards", "coalesce(`from`, seen, 0)"),
            .outages = find_rows("outages", "coalesce(`from`, seen, 0)"),
            .signals = find_signals(),
            .samples = find_samples()};
  }

  // The first change warns those who are reading these rows, and the second tells that they are
  // gone.
  void erase() {
    announce();
    for (const auto& [shard, table, condition] : erasures_) shard->erase(table, condition);
    await_erasures(shards_);
    announce();
  }

 private:
  void announce() {
    // A workspace fetches again all that was written since `begun`. The margin is for writes that
    // were under way.
    constexpr std::chrono::nanoseconds kMargin = 10 * kMinute;
    std::vector<ChangeRow> changes;
    for (const std::string& cluster : clusters_)
      changes.push_back({.cluster = cluster,
                         .kind = ChangeRow::Kind::kLiveRemoval,
                         .begun = new_stamp() - kMargin.count(),
                         .span = selection_.span,
                         .nodes = selection_.nodes,
                         .source = selection_.source});
    RecordWriter::write_changes(shards_, std::move(changes));
  }

  [[nodiscard]] std::string is_live_in_span() const {
    return fmt::format("import = {} AND {}", kLiveImport, is_within("time", selection_.span));
  }

  // `query` gives an id, a source, a cluster, a node and a count. Plans to erase the chosen ids.
  std::int64_t choose(std::string_view table, std::string_view id, const std::string& query,
                      const std::string& condition) {
    std::int64_t total = 0;
    for (Shard& shard : shards_.all()) {
      std::vector<std::int64_t> chosen;
      for (BinaryRows rows = shard.select(query); rows.has_more();) {
        const auto [key, source, cluster, node, count] = std::tuple{
            rows.take<std::int64_t>(), rows.take<std::string>(), rows.take<std::string>(),
            rows.take<std::string>(), rows.take<std::int64_t>()};
        if (!filter_.has_source(source) || !filter_.has_place(cluster, node)) continue;
        chosen.push_back(key);
        clusters_.insert(cluster);
        total += count;
      }
      for (const std::string& among : among_in_parts(id, chosen))
        erasures_.emplace_back(&shard, table, condition + " AND " + among);
    }
    return total;
  }

  std::int64_t find_rows(std::string_view table, std::string_view time) {
    const std::string is_live = fmt::format("import = {}", kLiveImport);
    return choose(
        table, "key",
        fmt::format("SELECT key, source, cluster, node, toInt64(1) FROM {} WHERE {} GROUP BY "
                    "key, source, cluster, node HAVING {}",
                    shards_.table(table), is_live,
                    is_within(fmt::format("min({})", time), selection_.span)),
        is_live);
  }

  std::int64_t find_signals() {
    return choose(
        SignalRow::kTable, "series",
        fmt::format("SELECT series, source, cluster, node, uniqExact(time) FROM {} WHERE {} "
                    "GROUP BY series, source, cluster, node",
                    shards_.table(SignalRow::kTable), is_live_in_span()),
        is_live_in_span());
  }

  std::int64_t find_samples() {
    const std::size_t first = erasures_.size();
    choose(SampleRow::kTable, "series",
           fmt::format("SELECT DISTINCT id, source, cluster, node, toInt64(0) FROM {} WHERE id IN "
                       "(SELECT series FROM {} WHERE {})",
                       shards_.table(SeriesRow::kTable), shards_.table(SampleRow::kTable),
                       is_live_in_span()),
           is_live_in_span());
    RecordReader reader(shards_);
    std::int64_t readings = 0;
    for (const auto& [shard, table, condition] : std::span(erasures_).subspan(first))
      reader.read_samples(condition, [&](std::int64_t, const Series&, const Columns& columns) {
        readings += readings_in(columns);
      });
    return readings;
  }

  Shards& shards_;
  const LiveSelection& selection_;
  LiveFilter filter_;
  std::set<std::string> clusters_;
  std::vector<std::tuple<Shard*, std::string_view, std::string>> erasures_;
};

}  // namespace

void await_erasures(Shards& shards) {
  constexpr Duration kLongestErasure = 6 * kHour;
  for (Shard& shard : shards.all()) {
    if (!shard.await_erasures(kLongestErasure))
      throw StoreError("the shard " + shard.name() + " has not finished deleting",
                       "see its table system.mutations");
  }
}

std::vector<ChangeRow> removals_of(Shards& shards, const std::vector<std::int64_t>& imports) {
  std::vector<ChangeRow> changes;
  for (const std::string& among : among_in_parts("import", imports))
    add_all(changes,
            shards.select<ChangeRow>(shards.first(), "WHERE kind = 'import' AND " + among));
  for (ChangeRow& change : changes) change.kind = ChangeRow::Kind::kRemoval;
  return changes;
}

void erase_unused_imports(Shards& shards) {
  const auto unused =
      shards.first()
          .select(fmt::format(
              "SELECT DISTINCT id FROM {0} WHERE id IN (SELECT import FROM {1} WHERE kind = "
              "'removal') OR "
              "(stored_at < now() - 86400 AND id NOT IN (SELECT import FROM {1} WHERE kind IN "
              "('import', 'means')))",
              shards.table(ImportRow::kTable), shards.table(ChangeRow::kTable)))
          .column<std::int64_t>();
  for (const std::string& among : among_in_parts("import", unused)) {
    for (Shard& shard : shards.all()) {
      for (const auto& [table, count] : kCountedTables) {
        if (shard.count(shards.table(table) + " WHERE " + among) > 0) shard.erase(table, among);
      }
    }
  }
  for (const std::string& among : among_in_parts("id", unused))
    shards.first().erase(ImportRow::kTable, among);
}

RecordCounts remove_imports(Shards& shards, const std::vector<std::int64_t>& ids,
                            RemovalMode mode) {
  std::vector<ChangeRow> removals = removals_of(shards, ids);
  RecordCounts counts;
  for (const ChangeRow& change : removals) {
    counts.jobs += change.jobs;
    counts.cards += change.cards;
    counts.outages += change.outages;
    counts.signals += change.signals;
  }
  RecordReader reader(shards);
  for (const std::string& among : among_in_parts("import", ids))
    reader.read_samples(among, [&](std::int64_t, const Series&, const Columns& columns) {
      counts.samples += readings_in(columns);
    });
  if (mode == RemovalMode::kCountOnly) return counts;
  RecordWriter::write_changes(shards, std::move(removals));
  erase_unused_imports(shards);
  await_erasures(shards);
  return counts;
}

RecordCounts remove_live(Shards& shards, const LiveSelection& selection, RemovalMode mode) {
  LiveRows rows(shards, selection);
  const RecordCounts counts = rows.find();
  if (mode == RemovalMode::kRemove) rows.erase();
  return counts;
}

std::vector<std::string> known_sources(Shards& shards) {
  std::vector<std::string> sources;
  for (const std::string_view table : {"series", "signals", "jobs", "cards", "outages"})
    add_all(sources, shards.gather<std::string>(fmt::format(
                         "SELECT DISTINCT source FROM {} WHERE {}", shards.table(table),
                         table == "series" ? "1" : fmt::format("import = {}", kLiveImport))));
  std::ranges::replace(sources, std::string(), std::string(kUnknownName));
  sort_unique(sources);
  return sources;
}

}  // namespace gputally
