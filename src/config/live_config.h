#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "config/alert_settings.h"
#include "config/collector_options.h"
#include "config/config.h"
#include "net/http_server.h"
#include "net/notify.h"
#include "net/oidc.h"
#include "net/server_link.h"
#include "reclaim/policies.h"
#include "sources/host/processes.h"
#include "sources/kubernetes/follow.h"
#include "sources/prometheus/follow.h"
#include "sources/redfish/follow.h"
#include "sources/slurm/follow.h"

namespace gputally {

enum class Role : std::uint8_t { kWrite, kRead, kAdmin, kSignals };
inline constexpr std::array<std::string_view, 4> kRoleNames = {"write", "read", "admin", "signals"};

struct TokenSetting {
  Role role = Role::kRead;
  Secret secret;
  std::string tenant;
  std::vector<std::string> projects;
  std::vector<std::string> users;

  [[nodiscard]] bool is_confined() const {
    return !tenant.empty() || !projects.empty() || !users.empty();
  }
};

// Who may sign in to a server, and what they may then do besides seeing their own jobs.
struct SignInSettings {
  std::optional<bool> munge;  // Unset, it is on where the server follows Slurm.
  OidcOptions oidc;
  std::vector<std::string> readers;  // Users, and groups as "@name".
  std::vector<std::string> admins;
};

// The longest poll interval or window. A source that is silent for a few of these counts as down.
constexpr Duration kLongestInterval = kMinute;
constexpr Duration kSilentAfter = 3 * kLongestInterval;

// The settings of the agent and the server.
struct LiveConfig {
  ListenOptions server{.address = "127.0.0.1:9477"};
  Duration interval = 30 * kSecond;
  bool local = true;
  bool simulated = false;  // The store is the demo's.
  std::vector<TokenSetting> tokens;
  SignInSettings sign_in;
  std::string munge_socket;                                         // Empty for MUNGE's default.
  ServerLink client{.token = {.variable = "GPUTALLY_READ_TOKEN"}};  // The server that commands ask.

  SlurmOptions slurm;
  KubernetesOptions kubernetes;
  std::vector<std::string> prometheus_urls;
  ScrapeOptions scrape;
  RedfishOptions redfish;

  CollectorOptions collector;
  ListenOptions agent{.address = "127.0.0.1:9478", .max_body_mib = 1, .max_connections = 16};
  ServerLink link{.token = {.variable = "GPUTALLY_WRITE_TOKEN"}};
  std::filesystem::path spool;
  std::int64_t spool_mib = 1024;

  ActingServers acting{.own_name = host_name()};
  ReclaimSettings reclaim;
  NotifyOptions notify;
  AlertSettings alerts;
  bool sends_digests = false;
  std::vector<std::string> summary_to;  // Who gets the weekly summary by mail.
  std::int64_t projects_in_metrics = 500;
  bool summarizes_pods = false;
};

// These throw UsageError. An empty URL stays empty.
std::string checked_url(std::string url, bool with_query = false);
Duration checked_length(const std::string& text, Duration longest);

// Throws unless the settings say which of the servers that may share the store does this.
void check_names_servers(const Config& config, const LiveConfig& live, const std::string& task);

// Starts every network source that is turned on.
void follow_all(Workers& workers, Outlet& outlet, const Config& config, const LiveConfig& live);

}  // namespace gputally
