#include "server/serve.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "agent/collector.h"
#include "base/console.h"
#include "base/held_signals.h"
#include "base/no_destructor.h"
#include "base/text.h"
#include "features/alerts/routing.h"
#include "features/live/views.h"
#include "features/reclaim/reclaim.h"
#include "server/alerts.h"
#include "server/pages.h"
#include "server/pod_summaries.h"
#include "server/rounds.h"
#include "server/router.h"
#include "server/routes.h"
#include "store/server_lock.h"

namespace gputally {

namespace fs = std::filesystem;

namespace {

constexpr auto kRoles = {Role::kWrite, Role::kRead, Role::kAdmin, Role::kSignals};

People people_of(const LiveConfig& live, decltype(People::owners) owners) {
  return {live.sign_in,
          live.sign_in.munge.value_or(live.slurm.follow) ? std::optional{live.munge_socket}
                                                         : std::nullopt,
          std::move(owners)};
}

// A link cannot lead to the address that means "every interface".
std::string reachable_url(const std::string& url) {
  const std::string_view place = after(url, "://");
  if (!place.starts_with("0.0.0.0:") && !place.starts_with("[::]:")) return url;
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return fmt::format("{}://{}{}", before(url, "://"), name.data(), url.substr(url.rfind(':')));
}

// A mistyped name would otherwise leave a cluster with no server, unnoticed.
void tell_who_acts(const ActingServers& acting) {
  std::vector<std::string> own;
  for (const auto& [cluster, server] : acting.by_cluster) {
    if (acting.acts_on(cluster)) own.push_back(quote(cluster));
  }
  if (!acting.by_cluster.empty())
    print_note(fmt::format("this server is {}, which [clusters.servers] names for {}",
                           quote(acting.own_name), own.empty() ? "no cluster" : join(own, ", ")));
}

std::vector<Endpoint> endpoints_of(ServerContext& context) {
  std::vector<Endpoint> endpoints = page_endpoints(context.access);
  for (const ServerRoute& one : server_routes())
    endpoints.push_back({one.route.method, one.route.path, one.right,
                         std::bind_front(one.answer, std::ref(context)), one.parameters});
  return endpoints;
}

}  // namespace

void serve(const Config& config, const LiveConfig& live) {
  if (live.reclaim.in_serve && live.reclaim.enforce) check_can_warn(live.notify);
  if (live.alerts.enabled) check_can_alert(live);
  if (live.reclaim.in_serve && live.reclaim.enforce)
    check_names_servers(config, live, "enforces reclaim");
  if (live.alerts.enabled || live.sends_digests || !live.summary_to.empty())
    check_names_servers(config, live, "sends alerts, digests and the summary");
  const HeldSignals stop({SIGINT, SIGTERM, SIGHUP});
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  auto& watch = never_destroyed<RegisterWatch>(config);
  const auto& access =
      never_destroyed<Access>(live.tokens, live.server, kRoles,
                              people_of(live, [&watch] { return watch.config().owners; }));
  auto& server = never_destroyed<HttpServer>(live.server);
  prepare_for_server(config.store);
  const fs::path folder = folder_of(config.store);
  const auto& lock = never_destroyed<ServerLock>(folder);
  auto& inbox = never_destroyed<Inbox>(folder);
  inbox.check_writable();
  auto& context = never_destroyed<ServerContext>(config, live, watch, access, inbox, lock);

  Collector* const collector =
      live.local ? &never_destroyed<Collector>(live.collector, context.workers) : nullptr;
  if (collector != nullptr) {
    context.workers.start(
        collector->as_source("this machine", [&context, collector](const Batch& batch) {
          context.deliver(batch);
          return collector->has_cards() ? collector->node() : "it shows no GPU";
        }));
  }
  follow_all(context.workers, context, config, live);
  start_rounds(context);
  if (live.summarizes_pods) start_pod_summaries(context);
  server.start(route(endpoints_of(context), access));
  if (live.alerts.enabled) start_alerts(context, reachable_url(server.url()));
  // The demo is for a person at a terminal, so it does not log.
  if (!live.simulated) start_logging();
  print_note(fmt::format("serving {} at {}",
                         live.simulated ? "the demo's pages, until Ctrl-C," : config.store.string(),
                         server.url()));
  tell_who_acts(live.acting);
  if (collector != nullptr && collector->has_cards())
    print_note("collecting this machine's GPUs, as " + collector->node());

  stop.await_any();
  if (collector != nullptr) context.deliver(collector->take(true));
}

SourceState check_serving(const LiveConfig& live) {
  try {
    const Access access(live.tokens, live.server, kRoles, people_of(live, nullptr));
    // Use any free port, because a running server may be using the real address.
    ListenOptions anywhere = live.server;
    anywhere.address = "127.0.0.1:0";
    HttpServer(anywhere).start(route({}, access));
    return {"serving",
            std::string(SourceState::kOk),
            {},
            live.server.address + (live.server.tls_key.empty() ? "" : ", with TLS")};
  } catch (const Error& error) {
    return {"serving", std::string(SourceState::kFailing), {}, error.what(), error.remedy()};
  }
}

}  // namespace gputally
