// Slurm inside Kubernetes. Its nodes are pods, so both schedulers list the same cards, and both say
// that they are held. The cards count as Kubernetes's nodes', and Slurm's jobs hold them.

#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "ledger/runs.h"

namespace gputally {

// A pod that was one of Slurm's nodes.
struct Hosting {
  Time start;
  std::string cluster;
  std::string node;
  Share cards = 0;

  auto operator<=>(const Hosting&) const = default;
  static auto fields(auto& self) {
    return std::tie(self.start, self.cluster, self.node, self.cards);
  }
};

// In order of time, by the short name of Slurm's node.
using Hostings = std::map<std::string, std::vector<Hosting>>;

// A pod whose node Slurm does not list stays an ordinary pod.
Hostings find_hostings(const std::vector<JobRecord>& pods,
                       const std::vector<std::string>& slurm_nodes);

// Whether the name is only Slurm's for a pod, and no machine's.
bool is_guest(const std::string& name, const Hostings& hostings);

// Moves Slurm's runs to the nodes that their pods were on, and takes the cards from those pods.
void move_to_hosts(std::vector<Run>& runs, const Hostings& hostings, const Capacities& capacities);

}  // namespace gputally
