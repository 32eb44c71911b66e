#include "ledger/runs.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "base/hostlist.h"
#include "base/text.h"
#include "model/catalogue.h"
#include "model/schedulers.h"

namespace gputally {
namespace {

using CardsOf = std::function<std::optional<int>(const std::string& node)>;

using Sights = std::vector<const JobRecord*>;

void fill(std::string& field, const std::string& value) {
  if (field.empty()) field = value;
}

bool compatible(const std::string& a, const std::string& b) {
  return a.empty() || b.empty() || a == b;
}

// Sorts the most reliable records first: ended before open, and later before earlier.
bool knows_more(const JobRecord& a, const JobRecord& b) {
  const auto rank = [](const JobRecord& r) {
    return std::tuple_cat(std::tuple{r.end, r.seen, !r.snapshot},
                          std::tie(r.cluster, r.raw_id, r.job, r.state, r.project, r.user, r.tenant,
                                   r.workload, r.job_class, r.pool, r.gpu_model, r.node, r.uuid,
                                   r.slurm_index, r.per_card, r.service_account, r.labels));
  };
  return rank(a) > rank(b);
}

struct RowGroup {
  Run run;
  Sights sights;
};

void absorb(RowGroup& group, const JobRecord& record) {
  Holder& holder = group.run.holder;
  // An array task has a display name, "9_0", and a raw id, "12". Prefer the display name.
  if (holder.job == group.run.raw_id && record.job != record.raw_id) holder.job.clear();
  const Holder more = holder_of(record);
  std::apply(
      [&](auto&... ours) {
        std::apply([&](const auto&... theirs) { (fill(ours, theirs), ...); }, Holder::fields(more));
      },
      Holder::fields(holder));
  fill(group.run.raw_id, record.raw_id);
  fill(group.run.sluid, record.sluid);
  fill(group.run.slurm_node, record.slurm_node);
  fill(group.run.cluster, record.cluster);
  group.run.snapshot = group.run.snapshot && record.snapshot;
  group.run.queueing.absorb(record);
  group.sights.push_back(&record);
}

std::vector<RowGroup> group_by_run(Time start, const std::vector<JobRecord>& records) {
  std::vector<RowGroup> groups;
  std::map<std::string_view, std::set<std::size_t>> by_name;
  const auto find = [&](const JobRecord& record) {
    for (const std::string* name : {&record.job, &record.raw_id}) {
      for (const std::size_t at : by_name[*name]) {
        const Run& run = groups[at].run;
        // A job may move to another project. If the user differs too, it is another job.
        const bool same_owner = compatible(run.holder.project, record.project) ||
                                compatible(run.holder.user, record.user);
        // Two sources may name one user in two ways, but one source does not.
        const bool other_user = std::ranges::any_of(groups[at].sights, [&](const JobRecord* sight) {
          return sight->source == record.source && !compatible(sight->user, record.user);
        });
        if (same_owner && !other_user && compatible(run.cluster, record.cluster) &&
            compatible(run.raw_id, record.raw_id))
          return at;
      }
    }
    const Time end = record.end.value_or(record.seen.value_or(start));
    groups.push_back(
        {.run = {.span = {start, std::max(start, end)}, .open = !record.end, .snapshot = true}});
    return groups.size() - 1;
  };
  for (const JobRecord& record : records) {
    const std::size_t at = find(record);
    absorb(groups[at], record);
    by_name[record.job].insert(at);
    if (!record.raw_id.empty()) by_name[record.raw_id].insert(at);
  }
  return groups;
}

Claim claim_of(const JobRecord& record) {
  Claim claim{.unit = record.unit,
              .mig_profile = record.mig_profile,
              .gpu = record.gpu,
              .uuid = uuid_key(record.uuid),
              .instance = record.instance,
              .count = to_share(record.gpus.value_or(1)),
              .per_card = record.per_card,
              .gpu_model = record.gpu_model,
              .slurm_index = record.slurm_index};
  // A row for one GPU may repeat the count of the whole job.
  if (claim.names_card() && claim.unit.empty() && claim.mig_profile.empty()) {
    claim.count = std::min(claim.count, kWholeCard);
  }
  return claim;
}

bool same_card(const Claim& a, const Claim& b) {
  if (a.instance != b.instance) return false;
  return !a.uuid.empty() && !b.uuid.empty() ? a.uuid == b.uuid : a.gpu && a.gpu == b.gpu;
}

// Splits `total` as evenly as each node's room allows. If the total does not fit, room is ignored.
std::vector<Share> split_evenly(Share total, const std::vector<Share>& room) {
  const bool fits = std::accumulate(room.begin(), room.end(), Amount{0}) >= total;
  std::vector<std::size_t> order(room.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t at) { return room[at]; });
  std::vector<Share> parts(room.size());
  Share nodes_left = std::ssize(room);
  for (const std::size_t at : order) {
    parts[at] = std::min(total / nodes_left--, fits ? room[at] : total);
    total -= parts[at];
  }
  return parts;
}

// Combines a run's records for one kind of unit. From most to least exact, a record gives a named
// GPU, a count on one node, or a total over several nodes.
class Statements {
 public:
  void add(const JobRecord& record) {
    const Claim claim = claim_of(record);
    const std::vector<std::string> hosts = expand_hosts(record.node);
    if (!claim.names_card()) {
      fill(counted_.gpu_model, claim.gpu_model);
      fill(counted_.unit, claim.unit);
      counted_.mig_profile = claim.mig_profile;
      counted_.per_card = std::max(counted_.per_card, claim.per_card);
    }
    if (claim.names_card()) {
      for (const std::string& host : hosts) pin(on(host), claim);
    } else if (hosts.size() == 1) {
      on(hosts.front()).count = std::max(on(hosts.front()).count, claim.count);
    } else {
      std::vector<std::string> list = hosts;
      std::ranges::sort(list);
      totals_[list] = std::max(totals_[list], claim.count);
    }
  }

  void state_claims(std::map<std::string, std::vector<Claim>>& claims, const CardsOf& cards_of) {
    for (const auto& [hosts, total] : totals_) spread(hosts, total, cards_of);
    for (auto& [name, node] : nodes_) {
      std::vector<Claim>& list = claims[name];
      list.insert(list.end(), node.pins.begin(), node.pins.end());
      Claim rest = counted_;
      rest.count = node.held() - node.pinned();
      rest.even_split = node.even_split;
      if (rest.count > 0) list.push_back(rest);
    }
  }

 private:
  struct OnNode {
    std::vector<Claim> pins;
    Share count = 0;
    bool even_split = false;

    [[nodiscard]] Share pinned() const {
      Share sum = 0;
      for (const Claim& pin : pins) sum += pin.count;
      return sum;
    }
    [[nodiscard]] Share held() const { return std::max(count, pinned()); }
  };

  OnNode& on(const std::string& host) { return nodes_[host]; }

  static void pin(OnNode& node, const Claim& claim) {
    const auto same =
        std::ranges::find_if(node.pins, [&](const Claim& pin) { return same_card(pin, claim); });
    if (same == node.pins.end()) {
      node.pins.push_back(claim);
    } else {
      same->count = std::max(same->count, claim.count);
      fill(same->uuid, claim.uuid);
      same->gpu = std::max(same->gpu, claim.gpu);
    }
  }

  void spread(std::vector<std::string> hosts, Share total, const CardsOf& cards_of) {
    if (hosts.empty()) {
      for (const auto& [name, node] : nodes_) hosts.push_back(name);
      if (hosts.empty()) hosts.emplace_back();
    }
    std::vector<std::string> unstated;
    for (const std::string& host : hosts) {
      total -= on(host).held();
      if (on(host).held() == 0) unstated.push_back(host);
    }
    if (total <= 0) return;
    const std::vector<std::string>& takers = unstated.empty() ? hosts : unstated;
    const bool of_cards = counted_.unit.empty() && counted_.mig_profile.empty();
    std::vector<Share> room;
    for (const std::string& host : takers) {
      const std::optional<int> cards = of_cards ? cards_of(host) : std::nullopt;
      room.push_back(cards ? std::max(*cards * kWholeCard - on(host).held(), Share{0}) : total);
    }
    const std::vector<Share> parts = split_evenly(total, room);
    for (std::size_t i = 0; i < takers.size(); ++i) {
      OnNode& node = on(takers[i]);
      node.count = node.held() + parts[i];
      node.even_split = takers.size() > 1;
    }
  }

  Claim counted_;
  std::map<std::string, OnNode> nodes_;
  // In descending order, so that a total with no hosts comes last and gets only what is left.
  std::map<std::vector<std::string>, Share, std::greater<>> totals_;
};

// Records of one run may spell a node "GPU1" and "gpu1.example.org". The short spelling wins.
void unify_node_names(std::vector<JobRecord>& records) {
  const bool by_cluster = std::ranges::count(records, "", &JobRecord::cluster) == 0;
  std::map<std::string, std::map<std::string, std::string>> clusters;
  for (const JobRecord& record : records) {
    std::string& spelling = clusters[by_cluster ? record.cluster : ""][full_host_name(record.node)];
    spelling = std::max(spelling, record.node);
  }
  for (JobRecord& record : records) {
    auto& spellings = clusters[by_cluster ? record.cluster : ""];
    const auto brief = spellings.find(short_host_name(record.node));
    const bool list = record.node.find_first_of(",[") != std::string::npos;
    if (!list)
      record.node =
          brief != spellings.end() ? brief->second : spellings[full_host_name(record.node)];
  }
}

}  // namespace

void Capacities::add(const std::string& cluster, const std::string& node, int cards) {
  by_short_name_.emplace(short_host_name(node), std::pair{aliased(aliases_, cluster), cards});
}

std::optional<int> Capacities::of(const std::string& cluster, const std::string& node) const {
  std::optional<int> most;
  for (auto [one, end] = by_short_name_.equal_range(short_host_name(node)); one != end; ++one) {
    const auto& [its_cluster, cards] = one->second;
    if (compatible(its_cluster, aliased(aliases_, cluster)))
      most = std::max(most.value_or(0), cards);
  }
  return most;
}

void normalize_names(JobRecord& record) {
  for (std::string* const name :
       {&record.job, &record.tenant, &record.project, &record.user, &record.workload, &record.pool})
    if (!is_ascii(*name)) *name = normalized(*name);
}

Holder holder_of(const JobRecord& record) {
  return {record.job,   record.tenant,   record.project,
          record.user,  record.workload, record.job_class,
          record.state, record.pool,     record.service_account,
          record.labels};
}

void Queueing::absorb(const JobRecord& record) {
  submit = std::max(submit, record.submit);
  eligible = std::max(eligible, record.eligible);
  reason = std::max(reason, record.reason);
  gang = std::max(gang, record.gang);
  scheduler = std::max(scheduler, record.source);
  time_limit_s = std::max(time_limit_s, record.time_limit_s);
  // Prefer an owner that was traced up to a CronJob or a Deployment over a Job or a ReplicaSet.
  const auto rank = [](const std::string& owner) {
    return std::tuple{!owner.empty(), !is_one_of(before(owner, "/"), {"Job", "ReplicaSet"}), owner};
  };
  if (rank(record.owner) > rank(controller)) controller = record.owner;
}

std::vector<Run> merge_runs(Time start, std::vector<JobRecord> records,
                            const Capacities& capacities) {
  std::ranges::for_each(records, normalize_names);
  unify_node_names(records);
  std::ranges::sort(records, knows_more);
  std::vector<Run> runs;
  for (const RowGroup& group : group_by_run(start, records)) {
    // A table's plain count and Kubernetes's count of devices describe the same GPUs.
    std::map<std::pair<std::string_view, std::string_view>, Statements> by_kind;
    for (const JobRecord* record : group.sights) {
      const std::string_view unit = record->unit;
      by_kind[{unit == kUnitDevice ? "" : unit, record->mig_profile}].add(*record);
    }
    // If a pod's memory or MPS share of each device is known, the count of devices adds nothing.
    if (by_kind.contains({kUnitMib, ""}) ||
        (by_kind.contains({kUnitMps, ""}) &&
         traits_of(group.run.queueing.scheduler).mps_replaces_count))
      by_kind.erase({"", ""});
    std::map<std::string, std::vector<Claim>> by_node;
    const CardsOf cards_of = [&](const std::string& node) {
      return capacities.of(group.run.cluster, node);
    };
    for (auto& [kind, statements] : by_kind) statements.state_claims(by_node, cards_of);
    for (auto& [node, claims] : by_node) {
      if (claims.empty()) continue;
      std::ranges::sort(claims);
      Run& run = runs.emplace_back(group.run);
      run.node = node;
      run.claims = std::move(claims);
    }
  }
  return runs;
}

}  // namespace gputally
