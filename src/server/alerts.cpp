#include "server/alerts.h"

#include <fmt/format.h>

#include <memory>
#include <set>

#include "base/console.h"
#include "base/text.h"
#include "features/alerts/outbox.h"
#include "features/findings/ongoing.h"
#include "server/host.h"

namespace gputally {
namespace {

// With an agent's window of 30 s and a quick round, a fault is told within a minute.
constexpr Duration kAlertInterval = 15 * kSecond;
// A forecast reads a month of the books, and moves slowly.
constexpr Duration kBudgetInterval = 30 * kMinute;
constexpr const char* kAlertsName = "alerts";

class Alerter {
 public:
  Alerter(ServerContext& context, std::string pages_url)
      : context_(context),
        pages_url_(std::move(pages_url)),
        saved_(context.inbox.recall(kAlertsName)),
        outbox_(saved_) {}

  std::string poll() {
    const Config config = context_.config();
    std::vector<std::string> failures;
    std::optional<std::vector<Alert>> found;
    try {
      found = find_troubles(config);
    } catch (const Error& error) {
      failures.push_back(std::string("the findings cannot be read: ") + error.what());
    }
    const Time now = clock_now();
    std::vector<Alert> current = found.value_or(std::vector<Alert>{});
    const std::set<std::string> unsure = add_dead_sources(current, now);
    outbox_.update(
        std::move(current),
        [&](const Alert& alert) {
          return alert.rule == "source_down" ? unsure.contains(alert.id) : !found;
        },
        [&](const Alert& alert) { return destinations_of(alert, context_.live); }, now);
    add_all(failures, send(config.zone, now));
    save();
    if (!failures.empty())
      throw Error(failures.front(),
                  "check the settings under [alerts] and [notify]; it is tried again");
    return count_of(
        std::ranges::count_if(outbox_.entries(), [](const auto& one) { return !one.second.ended; }),
        "open alert");
  }

 private:
  std::vector<Alert> find_troubles(const Config& config) {
    if (!context_.live.acting.acts_on_any()) return {};
    ServerHost host(context_);
    static_cast<void>(host.catch_up());
    std::set<Time> starts;
    for (const auto& [id, entry] : outbox_.entries()) {
      if (!entry.ended && !is_one_of(entry.alert.rule, {"source_down", "budget"}))
        starts.insert(entry.alert.since);
    }
    const FindingsQuery request{{.zone = config.zone, .terms = config.terms()},
                                {kAlertRules.begin(), kAlertRules.end()}};
    const ActingServers& acting = context_.live.acting;
    if (acting.acts_for_fleet() && clock_now() >= budgets_due_) {
      budgets_ = budget_alerts(*host.store().snapshot(Store::Bills::kWith), config, pages_url_,
                               clock_now());
      budgets_due_ = clock_now() + std::min(kBudgetInterval, 60 * context_.live.interval);
    }
    std::vector<Alert> alerts =
        alerts_of(ongoing_findings(*host.store().snapshot(), config, request, clock_now(), starts),
                  request.query.terms, pages_url_, clock_now());
    std::erase_if(alerts,
                  [&](const Alert& alert) { return !acting.alerts_on(alert.text("cluster")); });
    add_all(alerts, budgets_);
    return alerts;
  }

  // Returns the alerts' ids of the sources that are not yet known to be up or dead.
  std::set<std::string> add_dead_sources(std::vector<Alert>& alerts, Time now) {
    std::set<std::string> unsure;
    std::map<std::string, Time> down;
    for (const SourceState& source : context_.sources()) {
      if (source.name == kAlertsName ||
          !(source.is_down() || source.state == SourceState::kStarting))
        continue;
      unsure.insert(id_of_source_alert(source.name));
      if (!source.is_down()) continue;
      // One failed poll is no reason to wake anyone. A silent source has been waited for already.
      const Time since = down[source.name] =
          down_since_.try_emplace(source.name, now).first->second;
      if (source.state == SourceState::kSilent || now - since >= 3 * context_.live.interval)
        alerts.push_back(alert_of(source, pages_url_, now));
    }
    down_since_ = std::move(down);
    return unsure;
  }

  std::vector<std::string> send(const Zone& zone, Time now) {
    const LiveConfig& live = context_.live;
    std::vector<std::string> failures;
    for (const std::string& url : live.alerts.alertmanagers) {
      const Destination alertmanager{Destination::Channel::kAlertmanager, url};
      try {
        if (const Json list = outbox_.list_for(alertmanager, now); !list.empty())
          post_to_alertmanager(url, live.alerts.alertmanager_token, live.notify, to_line(list));
        outbox_.mark_sent(alertmanager);
      } catch (const Error& error) {
        failures.push_back(std::string("Alertmanager: ") + error.what());
      }
    }
    // A destination that does not answer is waited for once, so that it holds up no other for long.
    std::set<Destination> failed;
    for (const AlertOutbox::Message& message : outbox_.due(now)) {
      if (failed.contains(message.to)) continue;
      try {
        send_to(message.to, notice_about(message.alerts, message.have_ended, zone), live);
      } catch (const Error& error) {
        failed.insert(message.to);
        failures.emplace_back(error.what());
        continue;
      }
      outbox_.mark_sent(message, now);
      save();
    }
    return failures;
  }

  void save() {
    std::string state = outbox_.save();
    if (state != saved_) context_.inbox.remember(kAlertsName, state);
    saved_ = std::move(state);
  }

  ServerContext& context_;
  std::string pages_url_;
  std::string saved_;
  AlertOutbox outbox_;
  std::map<std::string, Time> down_since_;
  std::vector<Alert> budgets_;
  Time budgets_due_;
};

}  // namespace

void start_alerts(ServerContext& context, const std::string& own_url) {
  const LiveConfig& live = context.live;
  context.workers.start(
      {kAlertsName, std::min(live.interval, kAlertInterval),
       [alerter = std::make_shared<Alerter>(
            context, live.alerts.pages_url.empty() ? own_url : live.alerts.pages_url)] {
         return alerter->poll();
       },
       10 * kMinute});
}

}  // namespace gputally
