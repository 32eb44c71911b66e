#include "store/clickhouse/retention.h"

#include <fmt/core.h>

#include "base/spans.h"

namespace gputally {

RetentionPass::RetentionPass(Shards& shards, std::vector<std::string> clusters)
    : shards_(shards), clusters_(std::move(clusters)), reader_(shards), writer_(shards, sent_) {}

void RetentionPass::erase_replaced(const ChangeRow& change) {
  for (Shard& shard : shards_.all()) {
    for (const std::string& nodes : among_in_parts("node", change.nodes)) {
      for (const std::string& inserts : among_in_parts("written", change.replaces)) {
        const std::string condition =
            fmt::format("cluster = {} AND {} AND {} AND {}", sql(change.cluster),
                        is_within("time", change.span), nodes, inserts);
        if (shard.count(shards_.table(SampleRow::kTable) + " WHERE " + condition) > 0)
          shard.erase(SampleRow::kTable, condition);
      }
    }
  }
}

// An earlier pass may have been killed before it deleted. Returns whether no such rows are left.
bool RetentionPass::erase_leftovers(const std::string& is_raw) {
  const auto await = [&] {
    return std::ranges::all_of(shards_.all(),
                               [](Shard& shard) { return shard.await_erasures(kMinute); });
  };
  if (!await()) return false;
  std::set<Key> days;
  for (const SampledDay& day : reader_.sampled_days(is_raw))
    days.emplace(day.cluster, floor_to(day.span.from, kDay));
  for (const auto& [cluster, day] : days) {
    for (const ChangeRow& change : reader_.means_of(cluster, day)) erase_replaced(change);
  }
  return await();
}

void RetentionPass::find_samples(Time before) {
  auto& days = days_.emplace();
  const std::string is_old =
      fmt::format("{} AND time < {}", is_among("cluster", clusters_), sql(before));
  const std::string is_raw = fmt::format("{} AND (import > 0 OR import = {})", is_old, kLiveImport);
  if (!erase_leftovers(is_raw)) return;
  const std::string table = shards_.table(SampleRow::kTable);
  const std::string day_of_row = fmt::format("time - time % {}", kDay.count());
  std::set<Time> raw_days;
  for (Shard& shard : shards_.all()) {
    for (BinaryRows rows =
             shard.select(fmt::format("SELECT DISTINCT cluster, node, {}, import FROM {} WHERE {}",
                                      day_of_row, table, is_raw));
         rows.has_more();) {
      const auto [cluster, node, day] =
          std::tuple{rows.take<std::string>(), rows.take<std::string>(), rows.take<Time>()};
      if (!reader_.counts(rows.take<std::int64_t>())) continue;
      days[{cluster, node}].push_back(day);
      raw_days.insert(day);
    }
  }
  if (raw_days.empty()) return;
  for (auto& [host, own] : days) sort_unique(own);
  // An insert is atomic, so all rows of these are among those that the reader will get.
  for (Shard& shard : shards_.all()) {
    for (BinaryRows rows = shard.select(fmt::format(
             "SELECT DISTINCT cluster, {0}, written, import FROM {1} WHERE {2} AND time >= {3} AND "
             "{4}",
             day_of_row, table, is_old, sql(*raw_days.begin()), is_among(day_of_row, raw_days)));
         rows.has_more();) {
      const Key key{rows.take<std::string>(), rows.take<Time>()};
      const auto written = rows.take<std::int64_t>();
      if (reader_.counts(rows.take<std::int64_t>())) inserts_[key].push_back(written);
    }
  }
}

std::vector<Time> RetentionPass::days_to_downsample(const std::string& cluster,
                                                    const std::string& node, Time before) {
  if (!days_) find_samples(before);
  return days_.value()[{cluster, node}];
}

void RetentionPass::add_means(const std::string& cluster, const std::string& node, Time day,
                              std::vector<Samples> means) {
  if (replaced_nodes_.empty()) writer_.add(ImportEntry{import_, "means kept by retention"});
  replaced_nodes_[{cluster, day}].insert(node);
  for (Samples& samples : means) writer_.add(import_, samples.series, std::move(samples.columns));
}

void RetentionPass::commit() {
  if (replaced_nodes_.empty()) return;
  writer_.finish();
  if (reader_.has_been_outdated()) return;
  std::vector<ChangeRow> changes;
  for (const auto& [key, nodes] : replaced_nodes_) {
    sort_unique(inserts_[key]);
    changes.push_back({.cluster = key.first,
                       .kind = ChangeRow::Kind::kMeans,
                       .import = import_,
                       .span = {key.second, key.second + kDay},
                       .nodes = {nodes.begin(), nodes.end()},
                       .replaces = inserts_[key]});
  }
  RecordWriter::write_changes(shards_, changes);
  for (const ChangeRow& change : changes) erase_replaced(change);
}

}  // namespace gputally
