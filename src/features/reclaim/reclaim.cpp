#include "features/reclaim/reclaim.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <set>
#include <thread>
#include <tuple>
#include <utility>

#include "base/console.h"
#include "base/text.h"
#include "features/reclaim/notices.h"
#include "features/reclaim/schedulers.h"
#include "features/reclaim/survey.h"

namespace gputally {
namespace {

// A scheduler gives a job some minutes to end.
constexpr Duration kLongestEnding = 15 * kMinute;
// One round waits this long for its own releases. Later rounds confirm the rest.
constexpr Duration kBriefWait = 5 * kSecond;

ReclaimCase case_of(const Decision& decision, const OwnersAndRates& terms) {
  const ReclaimUnit& unit = *decision.unit;
  const OwnerEntry* const entry = terms.entry_for(unit.holder);
  ReclaimCase one{.id = unit.id,
                  .cluster = unit.cluster,
                  .holder = unit.holder,
                  .cards = unit.cards,
                  .owner = entry != nullptr ? entry->owner : "",
                  .policy = decision.policy->name,
                  .step = decision.step,
                  .reason = std::string(decision.reason),
                  .detail = decision.detail + (decision.note.empty() ? "" : " " + decision.note),
                  .over_cap = decision.over_cap,
                  .idleness = decision.idleness,
                  .keys = keys_of(unit)};
  for (const HeldRun& run : unit.runs) one.jobs.push_back(run.record.holder.job);
  if (unit.progress.warned && !decision.withdraws) one.due = unit.progress.due;
  return one;
}

// The books, the log and the schedulers at one moment, and the decisions that follow from them.
struct Look {
  Look(Store& store, AuditLog& log, const Config& config, const LiveConfig& live,
       std::optional<Time> at)
      : terms(config.terms()),
        schedulers(live, config.zone),
        survey(take_survey(*store.snapshot(), log, config.ledger, live.reclaim, terms, at)),
        decisions(decide(
            survey, live.reclaim, terms, [&](const ReclaimUnit& unit, const ReclaimPolicy& policy) {
              return at ? Clearance{} : schedulers.clearance_of(unit, policy, survey.now);
            })) {}
  Look(const Look&) = delete;
  Look& operator=(const Look&) = delete;

  [[nodiscard]] ReclaimReport report(const Config& config) const {
    ReclaimReport report{.time = floor_to(survey.now, kSecond),
                         .zone = config.zone,
                         .running = std::ssize(survey.units)};
    for (const AuditEntry& entry : survey.exemptions) {
      Exemption& exemption = report.exemptions.emplace_back(Exemption{entry});
      for (const ReclaimUnit& unit : survey.units) {
        if (exempts(entry, unit)) exemption.jobs.push_back(keys_of(unit));
      }
    }
    if (survey.tripped)
      report.breaker =
          fmt::format("At {}, {}", format_time(floor_to(survey.tripped->time, kSecond)),
                      survey.tripped->detail);
    if (!decisions.overload.empty()) report.breaker = decisions.overload;
    for (const Decision& decision : decisions.all) report.cases.push_back(case_of(decision, terms));
    return report;
  }

  OwnersAndRates terms;
  Schedulers schedulers;
  Survey survey;
  Decisions decisions;
};

class Round {
 public:
  Round(OperationHost& host, const Config& config, const LiveConfig& live, bool enforce,
        std::string by)
      : host_(host),
        store_(host.store()),
        config_(config),
        live_(live),
        enforce_(enforce),
        by_(std::move(by)),
        lock_(lock_task(store_.place(), "reclaim")),
        log_(store_) {}

  ReclaimReport run() && {
    if (const auto outdated = host_.catch_up_fully()) warnings_.push_back(*outdated);
    if (enforce_) confirm();
    Look look(store_, log_, config_, live_, {});
    ReclaimReport report = look.report(config_);
    report.enforced = enforce_;
    trip_if_overloaded(look);
    for (std::size_t at = 0; at < report.cases.size(); ++at) {
      const Decision& decision = look.decisions.all[at];
      ReclaimCase& shown = report.cases[at];
      if (enforce_ && (decision.step == Step::kSignal || decision.step == Step::kRelease)) {
        act_after_last_check(decision.unit->id, shown);
      } else {
        take_lesser_step(decision, look.terms, shown);
      }
    }
    await_freeing(report);
    report.warnings = warnings_;
    return report;
  }

 private:
  AuditEntry entry_for(const Decision& decision, AuditEvent event, std::string detail) const {
    const ReclaimUnit& unit = *decision.unit;
    return {.time = clock_now(),
            .event = event,
            .subject = unit.id,
            .cluster = unit.cluster,
            .holder = unit.holder,
            .reason = std::string(decision.reason),
            .detail = std::move(detail),
            .by = by_,
            .evidence = evidence_of(decision)};
  }

  void record(const AuditEntry& entry, ReclaimCase& shown) {
    log_.add(entry);
    shown.outcome = entry.event;
    shown.detail = entry.detail;
    if (entry.until) shown.due = entry.until;
  }

  // An unchanged decision is logged once, and not in every round.
  void record_if_new(const AuditEntry& entry) {
    const std::vector<AuditEntry> earlier = log_.entries_of(entry.subject);
    const auto summary = [](const AuditEntry& one) {
      return std::pair{one.event == AuditEvent::kWithdrawn ? AuditEvent::kSpared : one.event,
                       one.reason};
    };
    if (earlier.empty() || summary(earlier.back()) != summary(entry)) log_.add(entry);
  }

  void trip_if_overloaded(const Look& look) {
    if (enforce_ && !look.survey.tripped && !look.decisions.overload.empty())
      log_.add({.time = clock_now(),
                .event = AuditEvent::kTripped,
                .detail = look.decisions.overload,
                .by = by_});
  }

  void take_lesser_step(const Decision& decision, const OwnersAndRates& terms, ReclaimCase& shown) {
    const bool tells = decision.step == Step::kWarn || decision.step == Step::kNotify;
    if (decision.withdraws && enforce_) {
      record(entry_for(decision, AuditEvent::kWithdrawn, decision.detail), shown);
    } else if (decision.step == Step::kSpare || (tells && !enforce_)) {
      record_if_new(
          entry_for(decision, tells ? AuditEvent::kWouldWarn : AuditEvent::kSpared, shown.detail));
    } else if (tells) {
      warn(decision, terms, shown);
    }
  }

  // A warning is logged only after delivery, so a restart may repeat a warning, but never skips
  // one.
  void warn(const Decision& decision, const OwnersAndRates& terms, ReclaimCase& shown) {
    const AuditEvent event =
        decision.step == Step::kWarn ? AuditEvent::kWarned : AuditEvent::kNotified;
    const auto end_of_grace = [&] {
      return ceil_to(clock_now() + decision.policy->release.grace, kSecond);
    };
    const Delivery delivery =
        notify(live_.notify, notice_of(event, decision, terms.entry_for(decision.unit->holder),
                                       end_of_grace(), config_.zone));
    if (delivery.taken_by.empty()) {
      shown.outcome = AuditEvent::kUndelivered;
      shown.detail = "Its warning could not be delivered: " + join(delivery.failures, "; ") + ".";
      warnings_.push_back("a warning could not be delivered: " + join(delivery.failures, "; "));
      sort_unique(warnings_);
      record_if_new(entry_for(decision, AuditEvent::kUndelivered, shown.detail));
      return;
    }
    AuditEntry entry = entry_for(
        decision, event,
        fmt::format(
            "{} Told by {}{}.", shown.detail, join(delivery.taken_by, " and "),
            delivery.failures.empty() ? "" : ", and not by " + join(delivery.failures, "; ")));
    if (event == AuditEvent::kWarned) entry.until = end_of_grace();
    record(entry, shown);
  }

  // Earlier steps of this round took time, so everything is read and decided again.
  void act_after_last_check(const std::string& id, ReclaimCase& shown) {
    static_cast<void>(host_.catch_up_fully());
    Look look(store_, log_, config_, live_, {});
    trip_if_overloaded(look);
    const auto decision =
        std::ranges::find(look.decisions.all, id, [](const Decision& one) { return one.unit->id; });
    if (decision == look.decisions.all.end()) {
      std::tie(shown.step, shown.reason, shown.detail) =
          std::tuple{Step::kSpare, "gone", "It ended before its last check."};
      return;
    }
    shown = case_of(*decision, look.terms);
    if (decision->step != Step::kSignal && decision->step != Step::kRelease)
      return take_lesser_step(*decision, look.terms, shown);
    const bool signals = decision->step == Step::kSignal;
    record(entry_for(*decision, signals ? AuditEvent::kSignalling : AuditEvent::kReleasing,
                     decision->detail),
           shown);
    Scheduler& scheduler = *look.schedulers.named(decision->unit->scheduler);
    const Target target = target_of(*decision->unit, *decision->policy);
    Release release{"sent it SIG" + decision->policy->checkpoint_signal};
    try {
      if (signals) scheduler.signal(target, decision->policy->checkpoint_signal);
      if (!signals) release = scheduler.release(target, reason_for_release(*decision));
    } catch (const Error& error) {
      warnings_.push_back(fmt::format("job {} could not be released: {}; {}",
                                      decision->unit->holder.job, error.what(), error.remedy()));
      return record(entry_for(*decision, AuditEvent::kFailed, error.what()), shown);
    }
    if (!release.failures.empty()) {
      const AuditEntry entry = entry_for(*decision, AuditEvent::kPartlyReleased,
                                         fmt::format("gputally {}, and could not end the rest: {}.",
                                                     release.done, join(release.failures, "; ")));
      record(entry, shown);
      return announce_partial_release(entry);
    }
    record(entry_for(*decision, signals ? AuditEvent::kSignalled : AuditEvent::kReleased,
                     "gputally " + release.done + "."),
           shown);
    if (!signals)
      notify(live_.notify, notice_of(AuditEvent::kReleased, *decision,
                                     look.terms.entry_for(decision->unit->holder), clock_now(),
                                     config_.zone, release.done));
  }

  void announce_partial_release(const AuditEntry& entry) {
    warnings_.push_back(
        fmt::format("job {} was only partly released: {}", entry.holder.job, entry.detail));
    const OwnersAndRates terms = config_.terms();
    notify(live_.notify, notice_of_partial_release(entry, terms.entry_for(entry.holder)));
  }

  // Returns the ids of the units whose GPUs were found free.
  std::set<std::string> confirm() {
    Schedulers schedulers(live_, config_.zone);
    std::set<std::string> freed;
    for (AuditEntry entry : log_.unconfirmed()) {
      if (!live_.reclaim.covers(entry.cluster)) continue;
      const auto [name, target] = target_in(entry.evidence);
      Scheduler* const scheduler = schedulers.named(name);
      if (scheduler == nullptr) continue;
      std::vector<std::string> holding;
      try {
        for (const TargetRun& run : target.runs) {
          if (scheduler->still_holds({target.account, {run}})) holding.push_back(run.job);
        }
      } catch (const Error& error) {
        warnings_.push_back(fmt::format("whether job {} has let go is not known: {}",
                                        entry.holder.job, error.what()));
        continue;
      }
      const bool holds = !holding.empty();
      if (holds && clock_now() - entry.time < kLongestEnding) continue;
      entry.time = clock_now();
      entry.by = by_;
      if (holds && holding.size() < target.runs.size()) {
        entry.event = AuditEvent::kPartlyReleased;
        entry.detail = fmt::format(
            "Some of its parts have ended, and {} after its release these "
            "still hold GPUs: {}.",
            format_length(kLongestEnding), some_of(holding));
        log_.add(entry);
        announce_partial_release(entry);
        continue;
      }
      entry.event = holds ? AuditEvent::kNotFreed : AuditEvent::kFreed;
      entry.detail = holds ? "It still holds its GPUs, " + format_length(kLongestEnding) + " on."
                           : "Its scheduler has its GPUs back.";
      log_.add(entry);
      if (holds)
        warnings_.push_back(
            fmt::format("job {} was to be released, and still holds its GPUs", entry.holder.job));
      if (!holds) freed.insert(entry.subject);
    }
    return freed;
  }

  void await_freeing(ReclaimReport& report) {
    const auto is_ending = [](const ReclaimCase& one) {
      return one.outcome == AuditEvent::kReleased;
    };
    for (Duration waited{}; waited < kBriefWait && std::ranges::any_of(report.cases, is_ending);
         waited += kSecond) {
      std::this_thread::sleep_for(kSecond);
      const std::set<std::string> freed = confirm();
      for (ReclaimCase& one : report.cases) {
        if (freed.contains(one.id)) one.outcome = AuditEvent::kFreed;
      }
    }
  }

  OperationHost& host_;
  Store& store_;
  const Config& config_;
  const LiveConfig& live_;
  bool enforce_;
  std::string by_;
  Lock lock_;
  AuditLog log_;
  std::vector<std::string> warnings_;
};

}  // namespace

ReclaimReport preview_reclaim(Store& store, const Config& config, const LiveConfig& live,
                              std::optional<Time> at) {
  AuditLog log(store, OpenMode::kRead);
  return Look(store, log, config, live, at).report(config);
}

void check_can_warn(const NotifyOptions& options) {
  if (!options.has_channel())
    throw Error("no job is released without a warning, and there is no way to send one",
                "set a webhook, Slack or e-mail under [notify]");
}

ReclaimReport run_reclaim_round(OperationHost& host, const Config& config, const LiveConfig& live,
                                bool enforce, const std::string& by) {
  if (enforce) check_can_warn(live.notify);
  if (enforce) check_names_servers(config, live, "enforces reclaim");
  if (enforce && !live.acting.acts_on_any())
    throw Error("the settings name other servers than " + quote(live.acting.own_name) +
                    " to enforce reclaim",
                "run this on the server that [clusters.servers] names for the cluster");
  LiveConfig own = live;
  if (enforce || host.is_server()) own.reclaim.acting = live.acting;
  // Without the register, every team would get the default policy.
  if (enforce && host.register_fault())
    throw Error("nothing is released while the register is damaged", "see the source \"register\"");
  ReclaimReport report = Round(host, config, own, enforce, by).run();
  for (const ReclaimCase& one : report.cases) {
    if (one.outcome && one.outcome != AuditEvent::kUndelivered)
      log_event(fmt::format("reclaim: job {}: {}: {}", one.holder.job, name_of(*one.outcome),
                            one.detail));
  }
  return report;
}

void narrow(ReclaimReport& report, const std::vector<Filter>& where, bool conceal) {
  const auto is_in = [&](const KeyValues& keys) { return passes(where, keys); };
  std::erase_if(report.cases, [&](const ReclaimCase& one) { return !is_in(one.keys); });
  std::erase_if(report.exemptions, [&](const Exemption& one) {
    const bool of_running_job = !one.entry.holder.job.empty() && !one.jobs.empty();
    return std::ranges::none_of(one.jobs, is_in) && (of_running_job || !is_in(keys_of(one.entry)));
  });
  if (!conceal) return;
  report.running.reset();

  if (report.breaker) report.breaker = "Much of the fleet looked idle at once.";
}

}  // namespace gputally
