#include <fmt/format.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "app/console.h"
#include "app/live_output.h"
#include "connect/signals.h"
#include "core/text.h"
#include "formats/tables/batch_json.h"
#include "server/metrics.h"
#include "server/router.h"
#include "server/serve.h"

namespace gputally {
namespace {

// What is not sent by then waits in the spool for the next start.
constexpr Duration kLastSending = 3 * kSecond;

class Agent {
 public:
  Agent(const Config& config, const LiveConfig& live)
      : cluster_(live.collector.cluster), view_(config), workers_(log_change) {
    if (!live.link.url.empty())
      spool_.emplace(live.spool, static_cast<std::uintmax_t>(live.spool_mib) << 20);
    collector_.emplace(live.collector, workers_);
    workers_.start(
        collector_->as_source("spool", [this](Batch batch) { return keep(std::move(batch)); }));
    if (spool_)
      workers_.start({.name = "server",
                      .interval = kSecond,
                      .poll = [this, server = live.link] { return send_spooled(*spool_, server); },
                      .patience = kHour});
  }

  std::vector<Endpoint> endpoints() {
    return {{"GET", "/healthz", Right::kNone, "",
             [](const auto&, const auto&) { return Response{.body = "{\"status\": \"ok\"}\n"}; }},
            {"GET", "/metrics", Right::kReadAll, "",
             [this](const auto&, const auto&) { return metrics(); }},
            {"GET", "/api/v1/sources", Right::kReadAll, "", [this](const auto&, const auto&) {
               return Response{.body = render_json(workers_.states())};
             }}};
  }

  [[nodiscard]] const Collector& collector() const { return *collector_; }

  void stop() {
    if (!spool_) return;
    keep(collector_->take(true));
    for (Duration waited{}; spool_->size() > 0 && waited < kLastSending; waited += kSecond / 10)
      std::this_thread::sleep_for(kSecond / 10);
  }

 private:
  std::string keep(Batch batch) {
    const Time now = clock_now();
    view_.add(batch, now);
    if (!spool_) throw Absent("there is no server to send to");
    batch.agent = cluster_.empty() ? collector_->node() : cluster_ + "/" + collector_->node();
    batch.sources = workers_.states();
    // If the server reads this, we reach it.
    std::erase_if(batch.sources, [](const SourceState& source) { return source.name == "server"; });
    if (batch.has_records() || spool_->size() == 0) spool_->add(encode_batch(batch), now);
    const std::int64_t dropped = spool_->dropped();

    return dropped == 0 ? spool_->folder().string()
                        : fmt::format("{} was full, and lost its oldest {} windows",
                                      spool_->folder().string(), dropped);
  }

  Response metrics() {
    Exposition metrics;
    add_cards(metrics, view_.cards({}, clock_now()));
    add_sources(metrics, workers_.states());
    if (spool_) {
      metrics.add("gputally_spool_batches", "Batches that the server has not yet acknowledged.", {},
                  static_cast<double>(spool_->size()));
      metrics.add("gputally_spool_dropped_batches_total", "Batches that were lost to a full spool.",
                  {}, static_cast<double>(spool_->dropped()));
    }
    return as_response(metrics);
  }

  std::string cluster_;
  LiveView view_;
  Workers workers_;
  std::optional<Spool> spool_;
  std::optional<Collector> collector_;
};

}  // namespace

void run_agent(const Config& config, const LiveConfig& live) {
  const HeldSignals stop({SIGINT, SIGTERM, SIGHUP});
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const bool listens = live.agent.address != "none";
  if (!listens && live.link.url.empty())
    throw UsageError("the readings would go nowhere",
                     "give --server URL, or an address to --listen on");
  // The server's [[tokens]] may be in the same settings, and are not for nodes to have.
  const Access* const access = listens ? &for_life<Access>(std::vector<TokenSetting>{}, live.agent,
                                                           std::initializer_list{Role::kRead})
                                       : nullptr;
  HttpServer* const server = listens ? &for_life<HttpServer>(live.agent) : nullptr;
  auto& agent = for_life<Agent>(config, live);
  if (listens) server->start(route(agent.endpoints(), *access));

  print_note(
      fmt::format("collecting {}{}{}", agent.collector().node(),
                  live.link.url.empty() ? ", with no --server to send to" : " for " + live.link.url,
                  listens ? "; /metrics is at " + server->url() : ""));
  if (!agent.collector().has_cards())
    print_warning("this machine shows no GPU yet; `gputally doctor` says why");
  stop.await_any();
  agent.stop();
}

}  // namespace gputally
