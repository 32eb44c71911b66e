#pragma once

#include <map>
#include <string>
#include <string_view>

namespace gputally {

// Which of the servers that share a store acts on each cluster. An ended job cannot be undone, so
// the settings decide this, and no election does. If they name no server, this one does everything.
struct ActingServers {
  static constexpr std::string_view kOtherClusters = "*";

  std::map<std::string, std::string, std::less<>> by_cluster;
  std::string own_name;

  [[nodiscard]] bool acts_on(std::string_view cluster) const;
  [[nodiscard]] bool acts_on_any() const;
  // One server also sends what is about no one cluster: the one for kOtherClusters, or else that of
  // the first cluster.
  [[nodiscard]] bool acts_for_fleet() const;
  // That server also alerts on the clusters that have none, so that no fault goes untold.
  [[nodiscard]] bool alerts_on(std::string_view cluster) const;

 private:
  [[nodiscard]] bool is_own(const std::string& name) const;
};

}  // namespace gputally
