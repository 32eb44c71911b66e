#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

namespace gputally {

// What Slurm's IDX numbers mean at a site.
enum class SlurmIndex : std::uint8_t { kUnknown, kNvml, kMinor };

struct Alias {
  std::string from;
  std::string to;

  static auto fields(auto& self) { return std::tie(self.from, self.to); }
};

inline const std::string& aliased(const std::vector<Alias>& aliases, const std::string& name) {
  const auto alias = std::ranges::find(aliases, name, &Alias::from);
  return alias == aliases.end() ? name : alias->to;
}

// Everything besides the records that the ledger depends on. After a change, the ledger is derived
// again.
struct LedgerSettings {
  std::vector<Alias> node_aliases;
  std::vector<Alias> cluster_aliases;
  std::vector<std::string> standalone_nodes;
  std::vector<std::string> burn_in_nodes;
  SlurmIndex slurm_index = SlurmIndex::kUnknown;
  // A GPU with more memory in use than this has a process. A bare CUDA context takes about this
  // much.
  std::int64_t held_memory_mib = 256;
  // The labels that the register asks for. They are not among `fields`: a store keeps every label
  // that it was ever asked for, and derives again only the jobs that have a new one.
  std::vector<std::string> label_keys;

  static auto fields(auto& self) {
    return std::tie(self.node_aliases, self.cluster_aliases, self.standalone_nodes,
                    self.burn_in_nodes, self.slurm_index, self.held_memory_mib);
  }
};

}  // namespace gputally
