#pragma once

#include <set>

#include "ledger/directory.h"

namespace gputally {

struct MigInstance {
  int id = 0;
  std::string profile;
  Share share = 0;

  static auto fields(auto& self) { return std::tie(self.id, self.profile, self.share); }
};

struct ModelSince {
  Time quarter;
  std::string model;

  auto operator<=>(const ModelSince&) const = default;
  static auto fields(auto& self) { return std::tie(self.quarter, self.model); }
};

// Empty if there are none. Before the first, it is the first.
const std::string& model_at(const std::vector<ModelSince>& models, Time time);

struct PoolSince {
  Time quarter;
  std::string pool;

  auto operator<=>(const PoolSince&) const = default;
  static auto fields(auto& self) { return std::tie(self.quarter, self.pool); }
};

// Empty if there are none. The first is since the distant past.
const std::string& pool_at(const std::vector<PoolSince>& pools, Time time);

// An XID error at the time that it appeared, or a flag of bad health.
struct Fault {
  Span span;  // For which the card was out of service. It may be empty, or have no end.
  std::optional<int> xid;

  static auto fields(auto& self) { return std::tie(self.span, self.xid); }
};

struct Reservation {
  Span span;
  std::string name;
  std::string owner;

  auto operator<=>(const Reservation&) const = default;
  static auto fields(auto& self) { return std::tie(self.span, self.name, self.owner); }
};

// A place for a card in a node. A replacement takes over the place of the card before it.
struct Card {
  int index = 0;
  std::vector<Address> addresses;
  std::optional<int> minor;
  std::vector<ModelSince> models;
  std::vector<MigInstance> instances;
  Spans installed;
  Spans undeclared;  // Its BMC saw it, and no list of the node's cards had it.
  Spans ambiguous;   // It and a card with another UUID were reported at one index.
  // By cause, as in kOutageCauses. They lie within `installed`, and do not overlap.
  std::array<Spans, kOutageCauses.size()> outages;
  std::optional<Time> last_sample;
  std::vector<Fault> faults;
  std::vector<Reservation> reservations;

  [[nodiscard]] const std::string& model_at(Time time) const;

  static auto fields(auto& self) {
    return std::tie(self.index, self.addresses, self.minor, self.models, self.instances,
                    self.installed, self.undeclared, self.ambiguous, self.outages, self.last_sample,
                    self.faults, self.reservations);
  }
};

// What a reader of the report should know about a node.
struct Caveats {
  bool lower_bound = false;        // Only jobs tell how many cards it has.
  bool index_unconfirmed = false;  // Slurm's card numbers were trusted unchecked.
  bool index_distrusted = false;   // Its minor numbers differ from its indexes.
  bool unsized_shares = false;     // Jobs hold shards, and nothing says how many make a card.
  bool unsized_instances = false;  // MIG instances have no profile.
  bool unlisted = false;           // The scheduler's node list lacks it.
  bool stray_outages = false;      // Some outages are of no known card.
  bool ambiguous_cards = false;    // Two UUIDs were reported at one index.
  std::vector<Time> open_runs;     // The last sight of each run that has no end.
  std::optional<Time> gone;  // When it went quiet or left the lists, with no record to retire it.

  static auto fields(auto& self) {
    return std::tie(self.lower_bound, self.index_unconfirmed, self.index_distrusted,
                    self.unsized_shares, self.unsized_instances, self.unlisted, self.stray_outages,
                    self.ambiguous_cards, self.open_runs, self.gone);
  }
};

// A node's cards over all time. Reports work out installed and unavailable time from it, since
// those go on past the last record.
struct Inventory {
  std::string cluster;
  std::string node;
  std::string pool;  // The latest.
  std::vector<PoolSince> pools;
  std::vector<Card> cards;
  std::optional<Span> data;  // From its first record to its last.
  HostFacts facts;
  Caveats caveats;
  bool scheduled = false;  // Its cluster's queue can put jobs on it.

  static auto fields(auto& self) {
    return std::tie(self.cluster, self.node, self.pool, self.pools, self.cards, self.data,
                    self.facts, self.caveats, self.scheduled);
  }
};

// The cards that inventories and telemetry know of. Jobs may prove that there are more.
std::vector<Card> find_cards(const NodeRecords& records);

int first_unused(const std::set<int>& indexes);

// Positions in `cards`.
std::optional<std::size_t> find_card(const std::vector<Card>& cards, const Address& address);
std::optional<std::size_t> find_instance(const Card& card, const Device& device);

}  // namespace gputally
