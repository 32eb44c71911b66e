#include "store/clickhouse/groups.h"

#include <fmt/core.h>

#include <numeric>

#include "store/clickhouse/record_rows.h"

namespace gputally {
namespace {

class Partition {
 public:
  void add(const std::string& name) { parents_.try_emplace(name, name); }
  void join(const std::string& a, const std::string& b) {
    add(a);
    add(b);
    const std::string root = root_of(a);
    parents_[root] = root_of(b);
  }

  [[nodiscard]] std::vector<std::vector<std::string>> parts() const {
    std::map<std::string, std::vector<std::string>> by_root;
    for (const auto& [name, parent] : parents_) by_root[root_of(name)].push_back(name);
    std::vector<std::vector<std::string>> all;
    all.reserve(by_root.size());
    for (auto& [root, names] : by_root) all.push_back(std::move(names));
    std::ranges::sort(all);
    return all;
  }

 private:
  [[nodiscard]] std::string root_of(std::string name) const {
    while (parents_.at(name) != name) name = parents_.at(name);
    return name;
  }

  std::map<std::string, std::string> parents_;
};

bool has_unnamed_nodes(Shards& shards) {
  return std::ranges::any_of(
      std::array{"jobs", "cards", "outages", "samples"}, [&](const char* table) {
        return !shards
                    .gather<std::int64_t>(fmt::format(
                        "SELECT import FROM {} WHERE cluster = '' LIMIT 1", shards.table(table)))
                    .empty();
      });
}

// Lists of clusters that have one GPU's UUID, or a node that is a guest in one of them.
std::vector<std::vector<std::string>> clusters_that_share(Shards& shards) {
  return shards.first()
      .select(fmt::format("SELECT DISTINCT arraySort(groupUniqArray(cluster)) AS sharers FROM {0} "
                          "WHERE kind = 'uuid' OR "
                          "name IN (SELECT name FROM {0} WHERE kind = 'guest') GROUP BY name "
                          "HAVING length(sharers) > 1",
                          shards.table(NameRow::kTable)))
      .column<std::vector<std::string>>();
}

// A new workspace starts from nothing, so a large group waits longer for a server that is silent.
Duration patience_for(const DerivationRow& derivation) {
  constexpr std::int64_t kRowsInSecond = 5000;
  const std::int64_t rows = std::reduce(derivation.counts.begin(), derivation.counts.end());
  return std::clamp<Duration>(rows / kRowsInSecond * kSecond, kLongestSilence, kHour);
}

}  // namespace

std::vector<ClusterGroup> find_groups(Shards& shards, const LedgerStatus& status,
                                      const LedgerSettings& settings) {
  Partition partition;
  const std::set<std::string> clusters = status.clusters();
  for (const std::string& name : clusters) partition.add(name);
  // Records must leave one name in the same step as they appear under another.
  for (const auto& [name, alias] : status.cluster_aliases) partition.join(name, alias);
  for (const auto& [name, alias] : settings.cluster_aliases) partition.join(name, alias);
  if (status.changes.size() > 1) {
    // A node that names no cluster may turn out to be in any of them.
    if (status.changes.contains("") && has_unnamed_nodes(shards)) {
      for (const auto& [name, tally] : status.changes) partition.join(name, "");
    }
    for (std::vector<std::string>& names : clusters_that_share(shards)) {
      std::erase_if(names, [&](const std::string& name) { return !status.changes.contains(name); });
      for (const std::string& name : names) partition.join(name, names.front());
    }
  }
  std::vector<ClusterGroup> groups;
  for (const std::vector<std::string>& names : partition.parts()) {
    if (std::ranges::none_of(names, [&](const std::string& one) { return clusters.contains(one); }))
      continue;
    ClusterGroup& group = groups.emplace_back(ClusterGroup{names, names});
    std::erase_if(group.recorded,
                  [&](const std::string& name) { return !status.changes.contains(name); });
  }
  return groups;
}

std::vector<std::int64_t> assign_groups(const std::vector<ClusterGroup>& groups,
                                        const Derivations& current, const Heartbeats& servers) {
  constexpr Duration kLongestMove = 10 * kMinute;
  std::map<std::int64_t, std::int64_t> loads;
  for (const auto& [id, silence] : servers) {
    if (silence < kLongestSilence) loads[id] = 0;
  }
  // Beside named clusters, the group "" has no nodes.
  const auto weight_of = [](const ClusterGroup& group) {
    return group.names.back().empty() ? 0 : 1;
  };
  const std::int64_t total =
      std::transform_reduce(groups.begin(), groups.end(), 0, std::plus{}, weight_of);
  const std::int64_t share =
      loads.empty() ? total : (total + std::ssize(loads) - 1) / std::ssize(loads);

  // A group stays with the server that has its workspace, unless that one has more than its share.
  std::vector<std::int64_t> assigned(groups.size());
  for (std::size_t at = 0; at < groups.size(); ++at) {
    const auto last = current.find(groups[at].names.back());
    const auto holder = last == current.end() ? servers.end() : servers.find(last->second.server);
    if (holder == servers.end() || holder->second >= patience_for(last->second)) continue;
    if (const auto load = loads.find(holder->first); load != loads.end()) {
      if (load->second + weight_of(groups[at]) > share && patience_for(last->second) < kLongestMove)
        continue;
      load->second += weight_of(groups[at]);
    }
    assigned[at] = holder->first;
  }
  for (std::size_t at = 0; at < groups.size() && !loads.empty(); ++at) {
    if (assigned[at] != 0) continue;
    auto& [id, load] =
        *std::ranges::min_element(loads, {}, [](const auto& one) { return one.second; });
    assigned[at] = id;
    load += weight_of(groups[at]);
  }
  return assigned;
}

}  // namespace gputally
