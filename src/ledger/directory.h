#pragma once

// Decides which of the names in the records are the same node.

#include "ledger/trace.h"

namespace gputally {

// All the records of one host or node.
struct NodeRecords {
  std::vector<Run> runs;
  std::vector<CardRecord> cards;
  std::vector<OutageRecord> outages;
  std::vector<Trace> traces;
};

struct HostFacts {
  bool has_runs = false;
  bool has_cards = false;  // An inventory lists the host.
  bool listed = false;
  bool has_telemetry = false;
  bool has_bmc = false;
  bool has_outages = false;
  bool in_slurm = false;
  bool in_kubernetes = false;
  std::optional<Span> history;  // The span that the scheduler's job history covers.
  std::optional<Span> sampled;  // From the first sample to the last.
  std::vector<std::string> uuids;
  int cards = 0;  // The number of GPUs that inventories and telemetry know of.

  static auto fields(auto& self) {
    return std::tie(self.has_runs, self.has_cards, self.listed, self.has_telemetry, self.has_bmc,
                    self.has_outages, self.in_slurm, self.in_kubernetes, self.history, self.sampled,
                    self.uuids, self.cards);
  }
};
HostFacts facts_of(const NodeRecords& records);

// One spelling of a cluster and node name in the records. Several hosts may be the same node.
struct Host {
  std::int64_t id = 0;
  std::string cluster;
  std::string name;
  HostFacts facts;
};

// The facts about a cluster that each of its nodes' books depend on.
struct Site {
  bool has_runs = false;
  bool has_runs_without_node = false;
  bool has_node_list = false;
  // In whole days. It is cut to the days around the node's samples, so it stops changing when the
  // node has gone.
  std::optional<Span> history;

  bool operator==(const Site&) const = default;

  static auto fields(auto& self) {
    return std::tie(self.has_runs, self.has_runs_without_node, self.has_node_list, self.history);
  }
};

struct Node {
  std::string cluster;
  // Empty for the placeholder node that has the cluster's jobs that name no node.
  std::string name;
  std::vector<std::int64_t> hosts;
  Site site;
  bool standalone = false;
  bool burn_in = false;
  // The first time that a later node list of its scheduler lacked it.
  std::optional<Time> delisted;

  bool operator==(const Node&) const = default;

  static auto fields(auto& self) {
    return std::tie(self.cluster, self.name, self.hosts, self.site, self.standalone, self.burn_in,
                    self.delisted);
  }
};

Capacities capacities_of(const std::vector<Host>& hosts, const LedgerSettings& settings);

// Groups the hosts into nodes: by configured alias, by short name, and by their GPUs' UUIDs.
std::vector<Node> find_nodes(std::vector<Host> hosts, const LedgerSettings& settings);

}  // namespace gputally
