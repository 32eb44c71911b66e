#include "agent/doctor.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <thread>

#include "agent/collector.h"
#include "base/command.h"
#include "base/no_destructor.h"
#include "base/text.h"
#include "features/live/live_view.h"
#include "formats/text/document.h"
#include "store/store.h"

namespace gputally {

namespace fs = std::filesystem;

namespace {

constexpr Duration kPatience = 25 * kSecond;

class Nowhere final : public Outlet {
 public:
  void deliver(const Batch& /*batch*/) override {}
  void deliver(std::vector<PushedSeries> /*series*/, const std::string& /*cluster*/) override {}
  std::string recall(const std::string& /*source*/) override { return {}; }
  void remember(const std::string& /*source*/, std::string_view /*bytes*/) override {}
};

std::string try_store(const fs::path& place) {
  if (!Store::exists(place))
    throw Absent("there is none at " + place.string(),
                 "`gputally import` and `gputally serve` make it");
  const Store store(place, Store::IfAbsent::kFail);
  return place.string() + (store.is_shared() || access(store.folder().c_str(), W_OK) == 0
                               ? ""
                               : ", which this user may only read");
}

// An empty batch also tests the token.
std::string try_server(const ServerLink& server) {
  server.check(server.send("/api/v1/batches", R"({"gputally_batch":1})"));
  return server.url + " takes our batches";
}

// Reports the readings that the GPUs lack, even though their driver answers.
void add_gaps(std::vector<SourceState>& states, const std::vector<CardNow>& cards) {
  const auto note = [&](const char* name, auto&& lacks, std::string_view what, const char* remedy) {
    std::vector<std::string> names;
    for (const CardNow& card : cards) {
      if (card.verdict != "mig" && lacks(card))
        names.push_back(std::to_string(card.series.gpu.value_or(0)));
    }
    sort_unique(names);
    if (!names.empty())
      states.push_back({name,
                        std::string(SourceState::kAbsent),
                        {},
                        fmt::format("GPU {}: {}", some_of(names), what),
                        remedy});
  };
  const auto lacks = [](Metric metric) {
    return [metric](const CardNow& card) {
      return card.verdict != "faulty" && is_blank(card.values[metric]);
    };
  };
  note(
      "health", [](const CardNow& card) { return card.verdict == "faulty"; }, "out of service",
      "look for Xid in the kernel's log; it may need a reset or a restart");
  if (!states.empty() && states.back().name == "health")
    states.back().state = SourceState::kFailing;
  note(
      "activity", [](const CardNow& card) { return card.verdict == "unknown"; },
      "no reading, so its time is unmeasured", "for MIG before Hopper, run dcgm-exporter");
  note("SM activity", lacks(Metric::kSmActive), "no reading, so its used time is ungraded",
       "it takes a data-centre GPU: Hopper or later, or an earlier one with dcgm-exporter");
  note("memory", lacks(Metric::kMemoryUsed), "no reading",
       "the driver gives none where memory is shared with the processor");
  note(
      "processes",
      [](const CardNow& card) {
        return std::ranges::any_of(card.holders, [](const HolderNow& one) {
          return one.holder.user.empty() && one.holder.project.empty();
        });
      },
      "we cannot see whose a process is",
      "in a container, share the host's PID namespace and mount /var/log/pods; with hidepid, join "
      "its group");
}

void add_those_off(std::vector<SourceState>& states, const LiveConfig& live) {
  const auto off = [&](bool on, const char* name, const std::string& detail, const char* remedy) {
    if (!on) states.push_back({name, "off", {}, detail, remedy});
  };
  off(!live.link.url.empty(), "server", "for the agent: none is set", "give --server URL");
  off(live.slurm.follow, "slurm",
      is_on_path("scontrol") ? "for the server: Slurm's commands are here"
                             : "for the server: scontrol is not on the PATH",
      "add --slurm; for slurmrestd, set slurm.url too");
  off(live.kubernetes.follow, "kubernetes", "for the server: pods and nodes", "add --kubernetes");
  off(!live.scrape.urls.empty(), "scrape", "for the server: exporters", "add --scrape URL");
  off(!live.prometheus_urls.empty(), "prometheus", "for the server: a Prometheus to follow",
      "add --prometheus URL");
  off(!live.redfish.bmcs.empty(), "redfish", "for the server: GPUs as BMCs see them",
      "set redfish.bmcs");
}

}  // namespace

std::vector<SourceState> examine(const Config& config, const LiveConfig& live) {
  auto& workers = never_destroyed<Workers>();
  CollectorOptions options = live.collector;
  options.tick = kSecond / 4;
  options.closes_idle_cards = false;
  options.window = options.tick;
  auto& collector = never_destroyed<Collector>(options, workers);
  workers.start({"store", kHour, [place = config.store] { return try_store(place); }});
  if (!live.link.url.empty())
    workers.start({"server", kHour, [server = live.link] { return try_server(server); }});
  follow_all(workers, never_destroyed<Nowhere>(), config, live);
  workers.await_first_polls(kPatience);
  if (collector.has_cards()) std::this_thread::sleep_for(3 * options.tick);

  std::vector<SourceState> states = workers.states();
  for (SourceState& state : states) {
    if (state.state == SourceState::kStarting)
      state = {state.name,
               std::string(SourceState::kHung),
               {},
               "no answer in " + format_length(kPatience),
               "check it with its own tools"};
  }
  LiveView view(config);
  view.add(collector.take(true), clock_now());
  add_gaps(states, view.cards({}, clock_now()));
  add_those_off(states, live);
  return states;
}

}  // namespace gputally
