// The settings under [reclaim]. docs/reclaim.md says what each does.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/acting_servers.h"
#include "owners/patterns.h"
#include "reclaim/release.h"

namespace gputally {

enum class Action : std::uint8_t { kRelease, kWarn, kNone };
inline constexpr std::array<std::string_view, 3> kActionNames = {"release", "warn", "none"};

struct ReclaimPolicy {
  std::string name = "default";
  Patterns clusters;
  Patterns tenants;
  Patterns projects;
  Patterns users;
  Patterns classes;
  Patterns pools;

  Action action = Action::kRelease;
  ReleasePolicy release;
  std::optional<Duration> timeout;  // For interactive jobs.
  bool only_if_needed = false;
  std::set<std::string>
      ends_gently;  // The schedulers that are to requeue or evict, and not cancel or stop.
  std::string checkpoint_signal;
  Duration checkpoint_wait = 2 * kMinute;
};

struct ReclaimSettings {
  bool in_serve = false;
  bool enforce = false;
  Patterns clusters;     // The clusters that this machine's schedulers run.
  ActingServers acting;  // Set for a round that acts only on this server's clusters.
  Duration interval = kMinute;
  Duration fresh = 3 * kMinute;
  std::int64_t most_per_hour = 10;
  double breaker_share = 0.6;
  std::int64_t breaker_jobs = 5;
  Duration longest_exemption = 30 * kDay;
  ReclaimPolicy usual;
  std::vector<ReclaimPolicy> policies;

  // The first policy that matches, or else `usual`.
  [[nodiscard]] const ReclaimPolicy& policy_for(std::string_view cluster,
                                                const Holder& holder) const;
  [[nodiscard]] bool asks_for_need() const;
  [[nodiscard]] bool covers(std::string_view cluster) const {
    return matches(clusters, cluster) && acting.acts_on(cluster);
  }
};

}  // namespace gputally
