#pragma once

#include "store/clickhouse/workspace.h"

namespace gputally {

// This process's part in keeping the ledger current: the groups that are its own, or nobody's.
class GroupDeriver {
 public:
  // `is_server` is set if this process sends heartbeats.
  GroupDeriver(Shards& shards, bool is_server);

  // See Store::derive and Store::downsample.
  bool derive(const LedgerRequest& request, const InWorkspace& work);
  void downsample(const LedgerSettings& settings, const InWorkspace& work);

 private:
  void keep_labels(const std::vector<std::string>& wanted);
  void keep_aliases(const std::vector<Alias>& used);
  void ask_for_rebuild();
  std::vector<ClusterGroup> own_groups(const LedgerSettings& settings, bool all);
  [[nodiscard]] std::filesystem::path folder_for(const ClusterGroup& group) const;
  [[nodiscard]] std::int64_t next_generation(const ClusterGroup& group) const;
  [[nodiscard]] std::int64_t basis_of(const std::string& settings, int version,
                                      std::int64_t rebuilds) const;
  bool derive_group(const ClusterGroup& group, const LedgerRequest& request,
                    const InWorkspace& work);
  void delete_other_workspaces(const LedgerSettings& settings);

  Shards& shards_;
  bool is_server_;
  std::int64_t identity_;  // 0 on a machine that only reads, whose workspaces are temporary.
  LedgerStatus status_;
};

}  // namespace gputally
