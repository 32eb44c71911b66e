#pragma once

// Which clusters must be derived together, and which server derives them.

#include "store/clickhouse/ledger_status.h"

namespace gputally {

// Clusters whose records may be about the same nodes. Most groups have one cluster.
struct ClusterGroup {
  std::vector<std::string> recorded;  // As the records name them. Sorted, like `names`.
  std::vector<std::string> names;     // Also the names that aliases join, or once joined, to those.

  bool operator==(const ClusterGroup&) const = default;
};

std::vector<ClusterGroup> find_groups(Shards& shards, const LedgerStatus& status,
                                      const LedgerSettings& settings);

// For each server's id, how long ago its last heartbeat was.
using Heartbeats = std::map<std::int64_t, Duration>;
constexpr Duration kHeartbeatEvery = 3 * kSecond;
constexpr Duration kLongestSilence = 4 * kHeartbeatEvery;

// The id of each group's server, or 0 if there is none. Servers that see the same state give the
// same answer. If they do not, two of them may derive one group for a while, which does no harm.
std::vector<std::int64_t> assign_groups(const std::vector<ClusterGroup>& groups,
                                        const Derivations& current, const Heartbeats& servers);

}  // namespace gputally
