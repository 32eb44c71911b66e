// The commands that watch a machine or a fleet.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "app/console.h"
#include "app/doctor.h"
#include "app/live_output.h"
#include "app/run.h"
#include "app/top.h"
#include "cli/commands.h"
#include "core/text.h"
#include "server/serve.h"

namespace gputally {
namespace {

struct Settings {
  LiveConfig live;
  Config config;

  explicit Settings(Flags flags) {
    // Here these two are of our own server, and not of a Prometheus.
    const std::string token_file = std::exchange(flags.token_file, {});
    const std::string ca_file = std::exchange(flags.ca_file, {});
    config = config_from(flags, live);

    const auto override_with = [](auto& setting, const std::string& flag) {
      if (!flag.empty()) setting = flag;
    };
    override_with(live.link.url, checked_url(flags.server));
    override_with(live.link.token.file, token_file);
    override_with(live.link.ca_file, ca_file);
    if (contains(flags.listen, "/"))
      throw UsageError("--listen takes no URL", "write it as HOST:PORT, as in 127.0.0.1:9477");
    override_with(live.server.address, flags.listen);
    override_with(live.agent.address, flags.listen);
    override_with(live.spool, flags.spool);
    override_with(live.collector.node, to_utf8(flags.node));
    override_with(live.collector.cluster, to_utf8(flags.cluster));
    override_with(live.prometheus_url, checked_url(flags.prometheus));
    if (!flags.window.empty())
      live.collector.window = checked_length(flags.window, kLongestInterval);
    if (!flags.interval.empty()) live.interval = checked_length(flags.interval, kLongestInterval);
    for (const std::string& url : flags.scrape) live.scrape.urls.push_back(checked_url(url, true));
    sort_unique(live.scrape.urls);
    live.slurm.follow |= flags.slurm;
    live.kubernetes.follow |= flags.kubernetes;
    live.local &= !flags.no_local;
  }
};

}  // namespace

int run_serve(const Flags& flags) {
  const Settings settings(flags);
  serve(settings.config, settings.live);
  return EXIT_SUCCESS;
}

int run_agent(const Flags& flags) {
  const Settings settings(flags);
  run_agent(settings.config, settings.live);
  return EXIT_SUCCESS;
}

int run_top(const Flags& flags) {
  Settings settings(flags);
  settings.live.link.token = {flags.token_file, "GPUTALLY_READ_TOKEN"};
  show_top(settings.config, settings.live,
           {flags, !flags.server.empty(), flags.once, flags.format == "json"});
  return EXIT_SUCCESS;
}

void refuse_without_command() {
  throw UsageError("there is no command to run",
                   "give it after --, as in `gputally run -- python train.py`");
}

int run_run(const Flags& flags) {
  if (flags.command.empty()) refuse_without_command();
  const Settings settings(flags);
  run_and_report(settings.config, settings.live.collector,
                 {flags.command, flags.format == "json", flags.output});
}

int run_doctor(const Flags& flags) {
  const Settings settings(flags);
  std::vector<SourceState> sources = examine(settings.config, settings.live);
  sources.insert(sources.begin(), check_serving(settings.live));
  print_result(flags.format == "json" ? render_json(sources)
                                      : render_table(sources, results_take_colour()));
  return std::ranges::any_of(sources, &SourceState::is_down) ? EXIT_FAILURE : EXIT_SUCCESS;
}

}  // namespace gputally
