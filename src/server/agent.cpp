#include <fmt/format.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "agent/collector.h"
#include "agent/spool_sender.h"
#include "base/console.h"
#include "base/held_signals.h"
#include "base/no_destructor.h"
#include "base/text.h"
#include "features/live/views.h"
#include "formats/tables/batch_json.h"
#include "server/metrics.h"
#include "server/router.h"
#include "server/serve.h"

namespace gputally {
namespace {

// At shutdown, batches that are not sent within this time stay in the spool for the next start.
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
    return {{"GET", "/healthz", Right::kNone,
             [](const auto&, const auto&) { return Response{.body = "{\"status\": \"ok\"}\n"}; }},
            {"GET", "/metrics", Right::kReadAll,
             [this](const auto&, const auto&) { return metrics(); }},
            {"GET", "/api/v1/sources", Right::kReadAll, [this](const auto&, const auto&) {
               return Response{.body = render(SourceList{workers_.states()}, {})};
             }}};
  }

  [[nodiscard]] const Collector& collector() const { return *collector_; }

  void stop() {
    if (!spool_) return;
    spool(collector_->take(true));
    for (Duration waited{}; spool_->counts().waiting > 0 && waited < kLastSending;
         waited += kSecond / 10)
      std::this_thread::sleep_for(kSecond / 10);
  }

 private:
  std::string keep(Batch batch) {
    spool(std::move(batch));
    return state_of_spool();
  }

  void spool(Batch batch) {
    const Time now = clock_now();
    view_.add(batch, now);
    if (!spool_) throw Absent("there is no server to send to");
    batch.agent = cluster_.empty() ? collector_->node() : cluster_ + "/" + collector_->node();
    batch.sources = workers_.states();
    // Leave out the state of the link to the server: if the batch arrives, the link works.
    std::erase_if(batch.sources, [](const SourceState& source) { return source.name == "server"; });
    if (batch.has_records() || spool_->counts().waiting == 0) spool_->add(encode_batch(batch), now);
  }

  // Throws while the spool has a problem that needs an operator.
  std::string state_of_spool() {
    const Spool::Counts counts = spool_->counts();
    std::string state = spool_->folder().string();
    if (counts.dropped > 0)
      state +=
          fmt::format(" lost {}, to being full or to its disk", count_of(counts.dropped, "window"));
    if (std::exchange(dropped_, counts.dropped) == 0 && counts.dropped > 0) print_warning(state);
    if (counts.unreadable > 0)
      throw Error(fmt::format("{}: {} cannot be read", state, count_of(counts.unreadable, "file")),
                  "give them to the agent's user, and they are sent");
    if (counts.rejected > 0)
      state +=
          fmt::format(": the server refused {}, in rejected/", count_of(counts.rejected, "file"));
    return state;
  }

  Response metrics() {
    Exposition metrics;
    add_cards(metrics, view_.cards({}, clock_now()));
    add_sources(metrics, workers_.states());
    if (spool_) {
      const Spool::Counts counts = spool_->counts();
      const auto add = [&](const char* name, const char* help, std::int64_t count) {
        metrics.add(name, help, {}, static_cast<double>(count));
      };
      add("gputally_spool_batches", "Batches that wait to be sent.", counts.waiting);
      add("gputally_spool_unreadable_batches", "Batches that the agent cannot read.",
          counts.unreadable);
      add("gputally_spool_rejected_batches", "Batches that the server has refused.",
          counts.rejected);
      add("gputally_spool_dropped_batches_total", "Batches that were lost.", counts.dropped);
    }
    return as_response(metrics);
  }

  std::string cluster_;
  LiveView view_;
  Workers workers_;
  std::optional<Spool> spool_;
  std::int64_t dropped_ = 0;  // The count of dropped batches at the last report.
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
  // Ignore [[tokens]]. The settings may be shared with the server, but nodes must not use its
  // tokens.
  const Access* const access =
      listens ? &never_destroyed<Access>(std::vector<TokenSetting>{}, live.agent,
                                         std::initializer_list{Role::kRead})
              : nullptr;
  HttpServer* const server = listens ? &never_destroyed<HttpServer>(live.agent) : nullptr;
  auto& agent = never_destroyed<Agent>(config, live);
  if (listens) server->start(route(agent.endpoints(), *access));

  start_logging();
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
