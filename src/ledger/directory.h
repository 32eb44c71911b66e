#pragma once

// Decides which of the names in the records are the same node.

#include "ledger/trace.h"

namespace gputally {

// All that the records say of one host or node.
struct NodeRecords {
  std::vector<Run> runs;
  std::vector<CardRecord> cards;
  std::vector<OutageRecord> outages;
  std::vector<Trace> traces;
};

struct HostFacts {
  bool has_runs = false;
  bool has_cards = false;  // An inventory lists it.
  bool listed = false;
  bool has_telemetry = false;
  bool has_bmc = false;
  bool has_outages = false;
  bool in_slurm = false;
  bool in_kubernetes = false;
  std::optional<Span> history;  // What its scheduler's history covers.
  std::vector<std::string> uuids;
  int cards = 0;  // That inventories and telemetry know of.

  static auto fields(auto& self) {
    return std::tie(self.has_runs, self.has_cards, self.listed, self.has_telemetry, self.has_bmc,
                    self.has_outages, self.in_slurm, self.in_kubernetes, self.history, self.uuids,
                    self.cards);
  }
};
HostFacts facts_of(const NodeRecords& records);

// A cluster and node name, spelt as some records spell them.
struct Host {
  std::int64_t id = 0;
  std::string cluster;
  std::string name;
  HostFacts facts;
};

// What a node's books depend on beyond its own records.
struct Site {
  bool has_runs = false;
  bool has_runs_without_node = false;
  bool has_node_list = false;
  std::optional<Span> history;  // In whole days.

  static auto fields(auto& self) {
    return std::tie(self.has_runs, self.has_runs_without_node, self.has_node_list, self.history);
  }
};

struct Node {
  std::string cluster;
  std::string name;  // Empty for the stand-in that has a cluster's jobs that name no node.
  std::vector<std::int64_t> hosts;
  Site site;
  bool standalone = false;
  bool burn_in = false;
  std::optional<Time> delisted;  // When a later list of its scheduler's nodes first lacked it.

  static auto fields(auto& self) {
    return std::tie(self.cluster, self.name, self.hosts, self.site, self.standalone, self.burn_in,
                    self.delisted);
  }
};

Capacities capacities_of(const std::vector<Host>& hosts);

// Hosts match by configured alias, by short name, and by the UUIDs of their cards.
std::vector<Node> find_nodes(std::vector<Host> hosts, const LedgerSettings& settings);

}  // namespace gputally
