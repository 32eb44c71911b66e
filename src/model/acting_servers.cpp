#include "model/acting_servers.h"

#include <algorithm>

#include "base/text.h"

namespace gputally {

bool ActingServers::is_own(const std::string& name) const {
  return equal_ignoring_case(name, own_name) || equal_ignoring_case(name, before(own_name, "."));
}

bool ActingServers::acts_on(std::string_view cluster) const {
  auto named = by_cluster.find(cluster);
  if (named == by_cluster.end()) named = by_cluster.find(kOtherClusters);
  return named == by_cluster.end() ? by_cluster.empty() : is_own(named->second);
}

bool ActingServers::acts_on_any() const {
  return by_cluster.empty() ||
         std::ranges::any_of(by_cluster, [&](const auto& named) { return is_own(named.second); });
}

bool ActingServers::acts_for_fleet() const {
  return by_cluster.empty() ||
         acts_on(by_cluster.contains(kOtherClusters) ? kOtherClusters : by_cluster.begin()->first);
}

bool ActingServers::alerts_on(std::string_view cluster) const {
  return by_cluster.contains(cluster) ? acts_on(cluster) : acts_for_fleet();
}

}  // namespace gputally
