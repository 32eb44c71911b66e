#include "ledger/hosting.h"

#include <algorithm>
#include <set>

#include "base/hostlist.h"
#include "base/spans.h"
#include "model/schedulers.h"

namespace gputally {

Hostings find_hostings(const std::vector<JobRecord>& pods,
                       const std::vector<std::string>& slurm_nodes) {
  std::set<std::string> listed;
  for (const std::string& node : slurm_nodes) listed.insert(short_host_name(node));
  Hostings hostings;
  for (const JobRecord& pod : pods) {
    const std::string guest = short_host_name(pod.slurm_node);
    if (pod.start && listed.contains(guest))
      hostings[guest].push_back(
          {*pod.start, pod.cluster, pod.node, to_share(pod.gpus.value_or(1))});
  }
  for (auto& [guest, list] : hostings) sort_unique(list);
  return hostings;
}

bool is_guest(const std::string& name, const Hostings& hostings) {
  const auto found = hostings.find(short_host_name(name));
  return found != hostings.end() && std::ranges::none_of(found->second, [&](const Hosting& pod) {
           return short_host_name(pod.node) == found->first;
         });
}

void move_to_hosts(std::vector<Run>& runs, const Hostings& hostings, const Capacities& capacities) {
  if (hostings.empty()) return;
  for (Run& run : runs) {
    // Keep the pod's run, so that its label in the telemetry does not become another job.
    if (hostings.contains(short_host_name(run.slurm_node))) run.claims.clear();
    const auto found = hostings.find(short_host_name(run.node));
    if (found == hostings.end() || !traits_of(run.queueing.scheduler).may_run_inside_pods) continue;
    const std::vector<Hosting>& pods = found->second;
    const auto later = std::ranges::upper_bound(pods, run.span.from, {}, &Hosting::start);
    const Hosting& pod = later == pods.begin() ? *later : *(later - 1);
    run.cluster = pod.cluster;
    run.node = pod.node;

    // Slurm numbers only the pod's GPUs, so its indexes are valid only if the pod has the whole
    // node.
    const std::optional<int> cards = capacities.of(pod.cluster, pod.node);
    if (cards && pod.cards == *cards * kWholeCard) continue;
    for (Claim& claim : run.claims) {
      if (claim.slurm_index) claim.gpu.reset();
      claim.slurm_index = false;
    }
  }
}

}  // namespace gputally
