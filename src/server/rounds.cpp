#include "server/rounds.h"

#include <fmt/format.h>

#include "base/text.h"
#include "features/owners/digest.h"
#include "features/reclaim/reclaim.h"
#include "features/summary/summary.h"
#include "features/weeks.h"
#include "server/host.h"

namespace gputally {
namespace {

// A week's digests wait until this time on Monday, so that late records are included.
constexpr Duration kDigestsWait = 8 * kHour;

std::string poll_reclaim(ServerContext& context) {
  if (!context.live.acting.acts_on_any())
    return "left to the servers that [clusters.servers] names";
  ServerHost host(context);
  // After startup, the store cannot be read until this is done. If the books are still behind, the
  // round reports that.
  static_cast<void>(host.catch_up_fully());
  const ReclaimReport report = run_reclaim_round(host, context.config(), context.live,
                                                 context.live.reclaim.enforce, "the server");
  if (report.breaker && report.enforced)
    throw Error("the breaker is open. " + *report.breaker,
                "find the cause, then run `gputally reclaim resume`");
  if (!report.warnings.empty()) throw Error(report.warnings.front(), "see `gputally reclaim log`");
  return fmt::format("{}: {} running, {} listed", report.enforced ? "enforcing" : "a dry run",
                     count_of(report.running.value_or(0), "job"), report.cases.size());
}

void send_weeks_digests(ServerContext& context, const Config& config, const Query& week) {
  const Digests digests = make_digests(*ServerHost(context).store().snapshot(Store::Bills::kWith),
                                       config, week, clock_now());
  const Posting posting = send_digests(digests, context.place, context.live, "the server");
  if (!posting.failures.empty())
    throw Error(posting.failures.front(), "check the settings under [notify]");
}

void send_weeks_summary(ServerContext& context, const Config& config, const Query& week) {
  const FleetSummary summary =
      make_summary(*ServerHost(context).store().snapshot(), config, week, clock_now());
  if (summary.totals.figures.allocated() > 0)
    send_summary(summary, context.place, context.live, "the server");
}

// Calls `send` once for each week, until it succeeds.
Source weekly(std::string name, ServerContext& context,
              void (*send)(ServerContext&, const Config&, const Query&)) {
  const auto poll = [&context, send, done = Span{}]() mutable {
    const Config config = context.config();
    const Span week = last_whole_week(clock_now() - kDigestsWait, config.zone);
    if (week != done) {
      if (const auto behind = context.updater.finish_round())
        throw Error(*behind, "see the source \"books\"");
      send(context, config, {week.from, week.to, {}, {}, config.zone, config.terms()});
      done = week;
    }
    return "done for the week from " + config.zone.label(Period::kDaily, week.from);
  };
  return {std::move(name), kQuarter, poll, kHour};
}

}  // namespace

void start_rounds(ServerContext& context) {
  if (context.live.reclaim.in_serve)
    context.workers.start({"reclaim", context.live.reclaim.interval,
                           [&context] { return poll_reclaim(context); }, kHour});
  if (!context.live.acting.acts_for_fleet()) return;
  if (context.live.sends_digests)
    context.workers.start(weekly("digest", context, send_weeks_digests));
  if (!context.live.summary_to.empty())
    context.workers.start(weekly("summary", context, send_weeks_summary));
}

}  // namespace gputally
