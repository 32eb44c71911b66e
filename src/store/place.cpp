#include "store/place.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "net/http.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPlain = "clickhouse://";
constexpr std::string_view kSecure = "clickhouses://";

bool is_made_of(std::string_view text, std::string_view marks) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return is_letter(c) || is_digit(c) || contains(marks, {&c, 1});
  });
}

[[noreturn]] void refuse(const std::string& text, const std::string& fault) {
  throw UsageError(fmt::format("the store {}: {}", printable(without_credentials(text)), fault),
                   "write it as clickhouse://[USER@]HOST[:PORT][,HOST...]/DATABASE");
}

void read_options(const std::string& text, ClusterAddress& address) {
  for (const std::string_view option : split(after(text, "?"), "&")) {
    const std::string_view name = before(option, "=");
    fs::path* const setting = name == "folder"          ? &address.folder
                              : name == "password_file" ? &address.password_file
                              : name == "ca_file"       ? &address.ca_file
                                                        : nullptr;
    if (setting != nullptr) *setting = after(option, "=");
    if (setting == nullptr && !option.empty())
      refuse(std::string(before(text, "?")),
             "its options are folder, password_file and ca_file, and not " + quote(name));
  }
}

}  // namespace

ShardList shards_in(std::string_view text) {
  ShardList shards;
  for (const std::string_view shard : split(text, ",")) {
    const std::vector<std::string_view> hosts = split(shard, "|");
    if (!shard.empty()) shards.emplace_back(hosts.begin(), hosts.end());
  }
  return shards;
}

std::string format_shards(const ShardList& shards) {
  std::vector<std::string> texts;
  for (const std::vector<std::string>& replicas : shards) texts.push_back(join(replicas, "|"));
  return join(texts, ",");
}

bool is_on_cluster(const fs::path& place) {
  // A mistyped address must be refused, and not be taken for a folder's name.
  const std::string scheme = lowercase(before(place.native(), ":"));
  return contains(place.native(), ":") && is_made_of(scheme, "+") &&
         (scheme.starts_with("clickhouse") || after(place.native(), ":").starts_with('/'));
}

ClusterAddress cluster_address(const fs::path& place) {
  const std::string text(before(place.native(), "?"));
  const bool secure = text.starts_with(kSecure);
  if (!secure && !text.starts_with(kPlain))
    refuse(std::string(before(text, ":")) + ":...",
           "it is neither a folder nor an address of ClickHouse");
  ClusterAddress address{.name = text, .scheme = secure ? "https" : "http"};
  std::string_view rest = after(text, "://");
  if (const std::size_t mark = rest.rfind('@'); mark != std::string_view::npos) {
    address.user = rest.substr(0, mark);
    rest.remove_prefix(mark + 1);
  }
  if (contains(address.user, ":"))
    refuse(text, "others could see a password here, so give it in GPUTALLY_CLICKHOUSE_PASSWORD");
  address.shards = shards_in(before(rest, "/"));
  std::set<std::string> hosts;
  for (std::vector<std::string>& replicas : address.shards) {
    for (std::string& host : replicas) {
      if (!is_made_of(host, "-_.:[]")) refuse(text, quote(host) + " is no host");
      if (!contains(host, ":") || host.ends_with(']')) host += secure ? ":8443" : ":8123";
      if (!hosts.insert(host).second) refuse(text, "it names " + host + " twice");
    }
  }
  if (hosts.empty()) refuse(text, "it names no host");
  address.database = after(rest, "/");
  if (!is_made_of(address.database, "_") || is_digit(address.database.front()))
    refuse(text, "its database needs a name of letters, digits and _, with no digit first");
  address.folder = xdg_folder("XDG_STATE_HOME", ".local/state");
  read_options(place.native(), address);
  // Each address gets its own folder, so that no inbox is flushed into another store.
  address.folder /=
      fmt::format("clickhouse/{}@{}", address.database, address.shards.front().front());
  return address;
}

fs::path folder_of(const fs::path& place) {
  return is_on_cluster(place) ? cluster_address(place).folder : place;
}

fs::path place_named(const std::string& text, const fs::path& folder) {
  return is_on_cluster(text) ? fs::path(text) : folder / text;
}

bool is_simulated(const fs::path& place) {
  std::error_code unknown;
  return fs::exists(folder_of(place) / kSimulatedMark, unknown);
}

}  // namespace gputally
