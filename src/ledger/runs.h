#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ledger/settings.h"
#include "model/holder.h"
#include "model/records.h"
#include "model/share.h"

namespace gputally {

// Part of what a run holds on one node, in the scheduler's units. The node's CardDivision later
// turns the units into a share of a GPU.
struct Claim {
  std::string unit;
  std::string mig_profile;
  std::optional<int> gpu;
  std::string uuid;
  std::optional<int> instance;
  Share count = 0;  // The number of `unit`, scaled so that kWholeCard means one.
  std::optional<int> per_card;
  std::string gpu_model;
  bool slurm_index = false;
  bool even_split = false;  // Only the total over several nodes is known.

  [[nodiscard]] bool names_card() const { return gpu || !uuid.empty(); }

  auto operator<=>(const Claim&) const = default;
  static auto fields(auto& self) {
    return std::tie(self.unit, self.mig_profile, self.gpu, self.uuid, self.instance, self.count,
                    self.per_card, self.gpu_model, self.slurm_index, self.even_split);
  }
};

// What the records say of a job's time in the queue.
struct Queueing {
  std::optional<Time> submit;
  std::optional<Time> eligible;
  std::string reason;
  std::string gang;
  std::string scheduler;  // The `source` of the job's records.
  std::optional<int> time_limit_s;
  std::string controller;  // What created the pod, such as "CronJob/nightly".

  void absorb(const JobRecord& record);

  auto operator<=>(const Queueing&) const = default;
  static auto fields(auto& self) {
    return std::tie(self.submit, self.eligible, self.reason, self.gang, self.scheduler,
                    self.time_limit_s, self.controller);
  }
};

// The part of a run that is on one node.
struct Run {
  Span span;
  Holder holder;
  std::string raw_id;
  std::string cluster;
  std::string node;  // Empty if no record names a node.
  std::vector<Claim> claims;
  bool open = false;      // No record has an end, so `span` ends when the run was last seen.
  bool snapshot = false;  // Known only from lists of the jobs that are running now.
  Queueing queueing;
  std::string sluid;
  std::string slurm_node;

  auto operator<=>(const Run&) const = default;
  static auto fields(auto& self) {
    return std::tie(self.span, self.holder, self.raw_id, self.cluster, self.node, self.claims,
                    self.open, self.snapshot, self.queueing, self.sluid, self.slurm_node);
  }
};

// Converts the record's names to one Unicode form, since a name may be written in two.
void normalize_names(JobRecord& record);

Holder holder_of(const JobRecord& record);

// How many GPUs each node is known to have. Two clusters may have different nodes of one name.
class Capacities {
 public:
  explicit Capacities(std::vector<Alias> cluster_aliases) : aliases_(std::move(cluster_aliases)) {}

  void add(const std::string& cluster, const std::string& node, int cards);
  // A node that names no cluster may be in any.
  [[nodiscard]] std::optional<int> of(const std::string& cluster, const std::string& node) const;

 private:
  std::vector<Alias> aliases_;
  std::multimap<std::string, std::pair<std::string, int>> by_short_name_;
};

// Merges the job records that share one start time. Their order and repeats make no difference.
std::vector<Run> merge_runs(Time start, std::vector<JobRecord> records,
                            const Capacities& capacities);

}  // namespace gputally
