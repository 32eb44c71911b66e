#pragma once

// Where a store is. A place is a folder, or an address such as clickhouse://HOST/DB.

#include <filesystem>
#include <string>
#include <vector>

namespace gputally {

bool is_on_cluster(const std::filesystem::path& place);
// Whether several servers may write there.
inline bool is_shared_place(const std::filesystem::path& place) { return is_on_cluster(place); }

// Each shard's replicas, as "host:port".
using ShardList = std::vector<std::vector<std::string>>;

// A list is written as in an address: "a1:8123|a2:8123,b:8123".
ShardList shards_in(std::string_view text);
std::string format_shards(const ShardList& shards);

struct ClusterAddress {
  std::string name;    // For messages.
  std::string scheme;  // "http" or "https".
  ShardList shards;
  std::string database;
  std::string user;
  std::filesystem::path password_file;
  std::filesystem::path ca_file;
  std::filesystem::path folder;  // The local folder, with this machine's inbox and workspaces.
};

// Throws UsageError if `place` is not a valid cluster address.
ClusterAddress cluster_address(const std::filesystem::path& place);

// Resolves a place that a settings file in `folder` names: an address, or a path relative to
// `folder`.
std::filesystem::path place_named(const std::string& text, const std::filesystem::path& folder);

// Where the store's files are on this machine.
std::filesystem::path folder_of(const std::filesystem::path& place);

// A file of this name in a store's folder says that the demo made it.
constexpr std::string_view kSimulatedMark = "simulated";

bool is_simulated(const std::filesystem::path& place);

}  // namespace gputally
