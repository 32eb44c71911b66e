#include "ledger/directory.h"

#include <set>

#include "base/hostlist.h"
#include "base/text.h"
#include "ledger/inventory.h"
#include "model/catalogue.h"
#include "model/schedulers.h"

namespace gputally {
namespace {

// Whether a scheduler or an inventory names the host, and not only telemetry.
bool is_declared(const HostFacts& facts) { return facts.has_runs || facts.has_cards; }

using HostGroup = std::vector<const Host*>;

// A sort key. A node takes its name from the host that sorts first.
auto naming_order(const Host* host) {
  return std::tuple{!is_declared(host->facts), host->name == kUnknownName,
                    contains(host->name, "exporter"), host->name.size(), host->name};
}

// Only one cluster has a name, so hosts with no cluster join it, unless their scheduler differs.
void join_only_cluster(std::vector<Host>& hosts, const std::string& cluster) {
  const auto cluster_has = [&](bool HostFacts::* scheduler) {
    return std::ranges::any_of(
        hosts, [&](const Host& host) { return !host.cluster.empty() && host.facts.*scheduler; });
  };
  const bool slurm = cluster_has(&HostFacts::in_slurm);
  const bool kubernetes = cluster_has(&HostFacts::in_kubernetes);
  std::set<std::string> foreign;
  for (const Host& host : hosts) {
    const HostFacts& facts = host.facts;
    if (slurm != kubernetes && facts.in_slurm == kubernetes && facts.in_kubernetes == slurm)
      foreign.insert(short_host_name(host.name));
  }
  for (Host& host : hosts) {
    if (!foreign.contains(short_host_name(host.name))) host.cluster = cluster;
  }
}

void apply_aliases(std::vector<Host>& hosts, const LedgerSettings& settings) {
  std::map<std::string, std::string> nodes;
  for (const Alias& alias : settings.node_aliases) nodes[full_host_name(alias.from)] = alias.to;
  std::set<std::string> clusters;
  for (Host& host : hosts) {
    auto alias = nodes.find(full_host_name(host.name));
    if (alias == nodes.end()) alias = nodes.find(short_host_name(host.name));
    if (alias != nodes.end()) host.name = alias->second;
    host.cluster = aliased(settings.cluster_aliases, host.cluster);
    if (!host.cluster.empty()) clusters.insert(host.cluster);
  }
  if (clusters.size() == 1) join_only_cluster(hosts, *clusters.begin());
}

// "gpu1.rack1" and "gpu1.rack2" are two nodes if the same kind of source names both.
bool domains_tell_apart(const HostGroup& namesakes) {
  std::set<std::string> declared;
  std::set<std::string> measured;
  for (const Host* host : namesakes) {
    const std::string full = full_host_name(host->name);
    if (full == short_host_name(full)) continue;
    if (is_declared(host->facts)) declared.insert(full);
    if (host->facts.has_telemetry) measured.insert(full);
  }
  return declared.size() > 1 || measured.size() > 1;
}

std::vector<HostGroup> group_by_name(const std::vector<Host>& hosts) {
  std::map<std::string, HostGroup> namesakes;
  for (const Host& host : hosts) namesakes[short_host_name(host.name)].push_back(&host);

  std::vector<HostGroup> groups;
  for (const auto& [name, all] : namesakes) {
    std::set<std::string> clusters;
    for (const Host* host : all) clusters.insert(host->cluster);
    clusters.erase("");
    const bool one_cluster = clusters.size() == 1 && !name.empty();
    const bool by_domain = domains_tell_apart(all);
    std::map<std::pair<std::string, std::string>, HostGroup> nodes;
    for (const Host* host : all) {
      nodes[{one_cluster ? "" : host->cluster, by_domain ? full_host_name(host->name) : ""}]
          .push_back(host);
    }
    for (auto& [key, group] : nodes) groups.push_back(std::move(group));
  }
  for (HostGroup& group : groups) std::ranges::stable_sort(group, {}, naming_order);
  return groups;
}

// A name known only to telemetry, such as an exporter's pod, joins the node that has most of its
// GPUs. One GPU that moved between two nodes is not enough to join them.
void join_by_uuid(std::vector<HostGroup>& groups) {
  std::ranges::stable_sort(groups, {},
                           [](const HostGroup& group) { return naming_order(group.front()); });
  std::map<std::string, HostGroup*> owners;
  for (HostGroup& group : groups) {
    std::set<std::string> uuids;
    for (const Host* host : group) uuids.insert(host->facts.uuids.begin(), host->facts.uuids.end());
    std::map<HostGroup*, std::size_t> shared;
    HostGroup* owner = &group;
    for (const std::string& uuid : uuids) {
      const auto other = owners.find(uuid);
      if (other == owners.end() || is_declared(group.front()->facts)) continue;
      if (++shared[other->second] * 2 > uuids.size()) owner = other->second;
    }
    for (const std::string& uuid : uuids) owners.emplace(uuid, owner);
    if (owner == &group) continue;
    owner->insert(owner->end(), group.begin(), group.end());
    group.clear();
  }
  std::erase_if(groups, [](const HostGroup& group) { return group.empty(); });
}

std::set<std::string> short_names(const std::vector<std::string>& names) {
  std::set<std::string> result;
  for (const std::string& name : names) result.insert(short_host_name(name));
  return result;
}

Site near_samples(Site site, const HostGroup& node) {
  std::optional<Span> days;
  for (const Host* host : node) {
    if (const auto& sampled = host->facts.sampled)
      extend(days, {floor_to(sampled->from, kDay) - kDay, ceil_to(sampled->to, kDay) + kDay});
  }
  if (site.history)
    site.history = days && site.history->overlaps(*days) ? site.history->within(*days) : Span{};
  return site;
}

void add_to_site(Site& site, const Host& host) {
  const HostFacts& facts = host.facts;
  site.has_runs |= facts.has_runs;
  site.has_runs_without_node |= facts.has_runs && host.name.empty();
  site.has_node_list |= facts.listed;
  if (facts.history) {
    extend(site.history, {floor_to(facts.history->from, kDay), ceil_to(facts.history->to, kDay)});
  }
}

}  // namespace

HostFacts facts_of(const NodeRecords& records) {
  HostFacts facts{.has_runs = !records.runs.empty(),
                  .has_telemetry = !records.traces.empty(),
                  .has_outages = !records.outages.empty(),
                  .cards = static_cast<int>(find_cards(records).size())};
  const auto note_scheduler = [&](const std::string& source) {
    facts.in_slurm |= source == kSlurm;
    facts.in_kubernetes |= source == kKubernetes;
  };
  for (const Run& run : records.runs) {
    note_scheduler(run.queueing.scheduler);
    if (!run.snapshot) extend(facts.history, run.span);
    for (const Claim& claim : run.claims) facts.uuids.push_back(claim.uuid);
  }
  for (const CardRecord& card : records.cards) {
    (card.source == kBmcSource ? facts.has_bmc
     : card.observed           ? facts.has_telemetry
                               : facts.has_cards) = true;
    facts.listed |= card.listed;
    note_scheduler(card.source);
    facts.uuids.push_back(uuid_key(card.uuid));
  }
  for (const Trace& trace : records.traces) {
    facts.uuids.push_back(trace.device.address.uuid);
    if (trace.sighted) extend(facts.sampled, *trace.sighted);
  }
  sort_unique(facts.uuids);
  std::erase(facts.uuids, "");
  return facts;
}

Capacities capacities_of(const std::vector<Host>& hosts, const LedgerSettings& settings) {
  Capacities capacities(settings.cluster_aliases);
  for (const Host& host : hosts) {
    if (host.facts.cards > 0) capacities.add(host.cluster, host.name, host.facts.cards);
  }
  return capacities;
}

std::vector<Node> find_nodes(std::vector<Host> hosts, const LedgerSettings& settings) {
  std::erase_if(hosts, [](const Host& host) {
    return !is_declared(host.facts) && !host.facts.has_telemetry && !host.facts.has_bmc &&
           !host.facts.has_outages;
  });
  std::ranges::sort(hosts, {}, [](const Host& host) { return std::tie(host.name, host.cluster); });
  apply_aliases(hosts, settings);
  std::vector<HostGroup> groups = group_by_name(hosts);
  join_by_uuid(groups);

  const std::set<std::string> standalone = short_names(settings.standalone_nodes);
  const std::set<std::string> burn_in = short_names(settings.burn_in_nodes);
  std::vector<Node> nodes;
  std::map<std::string, Site> sites;
  for (const HostGroup& group : groups) {
    const std::string& name = group.front()->name;
    Node& node = nodes.emplace_back();
    node.name = name.substr(0, full_host_name(name).size());
    node.standalone = standalone.contains(short_host_name(name));
    node.burn_in = burn_in.contains(short_host_name(name));
    for (const Host* host : group) {
      if (node.cluster.empty()) node.cluster = host->cluster;
      node.hosts.push_back(host->id);
    }
    for (const Host* host : group) add_to_site(sites[node.cluster], *host);
  }
  for (std::size_t at = 0; at < nodes.size(); ++at)
    nodes[at].site = near_samples(sites[nodes[at].cluster], groups[at]);
  return nodes;
}

}  // namespace gputally
