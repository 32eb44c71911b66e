#include "store/clickhouse/deriver.h"

#include <fmt/core.h>

#include "base/files.h"
#include "store/clickhouse/presence.h"

namespace gputally {
namespace {

constexpr std::string_view kWorkspaces = "workspaces";
// Raise this when a workspace's own tables change.
constexpr int kWorkspaceFormat = 1;

}  // namespace

GroupDeriver::GroupDeriver(Shards& shards, bool is_server)
    : shards_(shards),
      is_server_(is_server),
      identity_(identity_in(shards.address().folder)),
      status_(shards) {}

void GroupDeriver::keep_labels(const std::vector<std::string>& wanted) {
  std::vector<LabelRow> missing;
  for (const std::string& key : wanted) {
    if (!std::ranges::binary_search(status_.labels, key)) missing.push_back({key});
  }
  if (missing.empty()) return;
  shards_.first().insert(missing);
  shards_.confirm();
  status_ = LedgerStatus(shards_);
}

// Derivers with other settings must form the same groups, or a reader could take one name's rows
// from each of them.
void GroupDeriver::keep_aliases(const std::vector<Alias>& used) {
  std::vector<ClusterAliasRow> missing;
  for (const auto& [name, alias] : used) {
    if (!status_.cluster_aliases.contains({name, alias})) missing.push_back({name, alias});
  }
  if (missing.empty()) return;
  shards_.first().insert(missing);
  shards_.confirm();
  status_ = LedgerStatus(shards_);
}

// A running server's rounds would outrank this process's result, so that server must start again
// too.
void GroupDeriver::ask_for_rebuild() {
  check_no_rows_lost(shards_);
  shards_.first().insert(std::vector{RebuildRow{new_stamp()}});
  shards_.confirm();
  status_ = LedgerStatus(shards_);
}

std::vector<ClusterGroup> GroupDeriver::own_groups(const LedgerSettings& settings, bool all) {
  std::vector<ClusterGroup> groups = find_groups(shards_, status_, settings);
  if (all) return groups;
  // A command derives only if this machine's server is not running.
  Heartbeats servers = read_heartbeats(shards_);
  servers.erase(identity_);
  if (is_server_) servers[identity_] = {};
  const std::vector<std::int64_t> assigned = assign_groups(groups, status_.current, servers);
  std::vector<ClusterGroup> own;
  for (std::size_t at = 0; at < groups.size(); ++at) {
    if (assigned[at] == 0 || assigned[at] == identity_) own.push_back(groups[at]);
  }
  return own;
}

std::filesystem::path GroupDeriver::folder_for(const ClusterGroup& group) const {
  if (identity_ == 0) return {};
  return shards_.address().folder / kWorkspaces /
         fmt::format("{:016x}", static_cast<std::uint64_t>(fingerprint_of(group.recorded)));
}

std::int64_t GroupDeriver::next_generation(const ClusterGroup& group) const {
  // A deriver that knows of more aliases outranks any number of rounds by one that does not.
  constexpr std::int64_t kMostRounds = std::int64_t{1} << 40;
  std::int64_t greatest = std::ssize(status_.cluster_aliases) * kMostRounds;
  for (const std::string& name : group.names) {
    if (const DerivationRow* const last = status_.derivation_of(name))
      greatest = std::max(greatest, last->generation);
  }
  return greatest + 1;
}

// All that a workspace's content rests on, besides the records. With the identity, a folder that
// was cloned to another machine cannot go on with the same lineage.
std::int64_t GroupDeriver::basis_of(const std::string& settings, int version,
                                    std::int64_t rebuilds) const {
  return fingerprint_of(kWorkspaceFormat, shards_.store_id(), identity_, settings, version,
                        rebuilds);
}

// Returns false, and publishes nothing, if new records have changed the group.
bool GroupDeriver::derive_group(const ClusterGroup& group, const LedgerRequest& request,
                                const InWorkspace& work) {
  const auto begun = std::chrono::steady_clock::now();
  keep_aliases(request.settings.cluster_aliases);
  const std::int64_t generation = next_generation(group);
  const std::int64_t rebuilds = status_.rebuilds;
  Workspace workspace(shards_, group, folder_for(group),
                      basis_of(pack(request.settings), request.version, rebuilds));
  workspace.publisher().check_may_publish();
  for (bool is_whole = false; !is_whole; is_whole = !workspace.has_been_outdated()) {
    workspace.fetch(status_.labels);
    status_ = LedgerStatus(shards_);
    if (std::ranges::count(find_groups(shards_, status_, request.settings), group) == 0)
      return false;
    work(workspace.store());
  }
  std::vector<DerivationRow> rows = workspace.describe();
  for (DerivationRow& row : rows) {
    row.generation = generation;
    row.rebuilds = rebuilds;
    row.server = identity_;
    row.took_ms = (std::chrono::steady_clock::now() - begun) / Duration{1};
  }
  workspace.publisher().publish(std::move(rows), current_derivations(shards_));
  workspace.publisher().collect_garbage();
  status_ = LedgerStatus(shards_);
  return true;
}

// A workspace stays until another machine has published its group, in case the group comes back.
void GroupDeriver::delete_other_workspaces(const LedgerSettings& settings) {
  const auto folders = entries_of(shards_.address().folder / kWorkspaces);
  if (identity_ == 0 || folders.empty()) return;
  std::set<std::filesystem::path> kept;
  for (const ClusterGroup& group : own_groups(settings, false)) kept.insert(folder_for(group));
  for (const ClusterGroup& group : own_groups(settings, true)) {
    const DerivationRow* const last = status_.derivation_of(group.names.back());
    if (last == nullptr || last->server == identity_) kept.insert(folder_for(group));
  }
  for (const std::filesystem::path& folder : folders) {
    if (!kept.contains(folder)) std::filesystem::remove_all(folder);
  }
}

bool GroupDeriver::derive(const LedgerRequest& request, const InWorkspace& work) {
  keep_labels(request.settings.label_keys);
  if (request.afresh) ask_for_rebuild();
  const auto is_current = [&](const std::string& cluster) {
    return !request.afresh && status_.is_current(cluster, request);
  };
  if (std::ranges::all_of(status_.clusters(), is_current)) return false;
  std::vector<ClusterGroup> done;
  std::exception_ptr first_failure;
  for (bool has_regrouped = true; std::exchange(has_regrouped, false);) {
    for (const ClusterGroup& group : own_groups(request.settings, request.afresh)) {
      if (std::ranges::count(done, group) > 0 || std::ranges::all_of(group.names, is_current))
        continue;
      // One cluster's failure must not hold up the others.
      try {
        has_regrouped = !derive_group(group, request, work);
      } catch (const ServerDown&) {
        throw;
      } catch (const std::exception& error) {
        if (dynamic_cast<const DamagedStore*>(&error) != nullptr)
          std::filesystem::remove_all(folder_for(group));
        if (!first_failure) first_failure = std::current_exception();
      }
      if (has_regrouped) break;
      done.push_back(group);
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
  delete_other_workspaces(request.settings);
  return !done.empty();
}

void GroupDeriver::downsample(const LedgerSettings& settings, const InWorkspace& work) {
  for (const ClusterGroup& group : own_groups(settings, false)) {
    const DerivationRow* const last = status_.derivation_of(group.names.back());
    if (last == nullptr || identity_ == 0 || last->server != identity_) continue;
    Workspace(shards_, group, folder_for(group),
              basis_of(last->settings, last->ledger_version, last->rebuilds))
        .downsample(work);
  }
}

}  // namespace gputally
