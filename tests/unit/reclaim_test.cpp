// The decisions of docs/reclaim.md, at the default settings unless a test changes them.

#include <gtest/gtest.h>

#include <deque>
#include <map>

#include "model/schedulers.h"
#include "reclaim/decide.h"

namespace gputally::reclaim_test {
namespace {

using Strings = std::vector<std::string>;
using Outcomes = std::map<std::string, std::string>;

constexpr Time kNoon = kEarliestPlausible + 100 * kDay + 12 * kHour;
constexpr Stretch kAtRest{};
constexpr Stretch kAtWork{.percent = 90, .works = true};
constexpr Stretch kLightWork{.percent = 9, .works = true};
constexpr Stretch kNoTelemetry{.measured = false};

// Puts `reading` in place of what the run's telemetry showed in a span.
void show(HeldRun& run, Span span, Stretch reading) {
  std::vector<Stretch>& stretches = run.activity->stretches;
  std::vector<Stretch> parts;
  const auto add = [&](Stretch stretch, Span part) {
    stretch.span = part;
    if (!part.empty()) parts.push_back(stretch);
  };
  for (const Stretch& old : stretches) add(old, old.span.within({kDistantPast, span.from}));
  add(reading, span);
  for (const Stretch& old : stretches) add(old, old.span.within({span.to, kDistantFuture}));
  stretches = parts;
}

void show(ReclaimUnit& unit, Span span, Stretch reading) { show(unit.runs.back(), span, reading); }

Span before_noon(Duration length) { return {kNoon - length, kNoon}; }

// A cluster whose jobs and telemetry go on for days after noon. Each round sees only its own past.
class Reclaim : public testing::Test {
 protected:
  ReclaimUnit& add(const std::string& job, Stretch reading = kAtRest, Duration age = 5 * kHour,
                   int gpus = 1) {
    const Span span{kNoon - age, kNoon + 3 * kDay};
    const Holder holder{.job = job, .tenant = "lab", .project = "ml", .user = "ada"};
    const Share cards = gpus * kWholeCard;
    reading.span = span;
    const HeldRun run{
        .record = {.holder = holder, .cluster = "hpc", .run = span, .cards = cards},
        .activity =
            RunActivity{
                .holder = holder, .span = span, .cards = cards, .measured = 1, .stretches{reading}},
        .by_node = {{"n1", cards}}};
    return units.emplace_back(ReclaimUnit{.id = job,
                                          .cluster = "hpc",
                                          .scheduler = kSlurm,
                                          .holder = holder,
                                          .cards = cards,
                                          .start = span.from,
                                          .runs = {run}});
  }

  void add_many(int count, Stretch reading, Duration age = 5 * kHour) {
    for (int done = 0; done < count; ++done) add(std::to_string(units.size() + 1), reading, age);
  }

  void log(const std::string& job, AuditEvent event, Time time, const std::string& reason = "") {
    entries[job].push_back(
        {.time = time, .event = event, .reason = reason, .until = time + 15 * kMinute});
  }

  // Its grace period ends at noon.
  ReclaimUnit& add_warned(const std::string& job, Duration age = 5 * kHour) {
    log(job, AuditEvent::kWarned, kNoon - 15 * kMinute);
    return add(job, kAtRest, age);
  }

  // As after a restart, a round remembers only what the log holds.
  Decisions round(Time now = kNoon) {
    survey.now = now;
    survey.units.assign(units.begin(), units.end());
    for (ReclaimUnit& unit : survey.units) unit.progress = progress_of(entries[unit.id]);
    return decide(survey, settings, terms, [&](const ReclaimUnit& unit, const ReclaimPolicy&) {
      asked.push_back(unit.id);
      return clearance;
    });
  }

  // Each job's step, or its reason to be spared. "withdrawn" follows if it loses its warning.
  Outcomes outcomes(Time now = kNoon) {
    Outcomes all;
    for (const Decision& one : round(now).all) {
      all[one.unit->id] =
          one.step == Step::kSpare ? one.reason : kStepNames[static_cast<std::size_t>(one.step)];
      if (one.withdraws) all[one.unit->id] += ", withdrawn";
    }
    return all;
  }

  // That of job 1, which is empty if the job is left alone as working.
  std::string outcome(Time now = kNoon) { return outcomes(now)["1"]; }

  Strings order() {
    Strings jobs;
    for (const Decision& one : round().all) jobs.push_back(one.unit->id);
    return jobs;
  }

  std::deque<ReclaimUnit> units;
  std::map<std::string, std::vector<AuditEntry>> entries;
  Survey survey;
  ReclaimSettings settings;
  ReclaimPolicy& policy = settings.usual;
  OwnersAndRates terms;
  Clearance clearance;
  Strings asked;
};

using ReclaimIdleness = Reclaim;

TEST_F(ReclaimIdleness, BeginsTwoHoursAfterTheLastWork) {
  show(add("1"), {kNoon - 5 * kHour, kNoon - 2 * kHour}, kAtWork);
  EXPECT_EQ(outcome(kNoon - kSecond), "");
  EXPECT_EQ(outcome(), "warn");
  EXPECT_EQ(round(kNoon + kHour).all.at(0).idleness.since, kNoon - 2 * kHour);
}

TEST_F(ReclaimIdleness, OfAJobThatNeverWorkedCountsFromItsStart) {
  add("1", kAtRest, 2 * kHour);
  EXPECT_EQ(outcome(kNoon - kSecond), "");
  EXPECT_EQ(outcome(), "warn");
}

TEST_F(ReclaimIdleness, StartsAgainWhenTheJobChangesTeams) {
  add("1").start = kNoon - kHour;
  EXPECT_EQ(outcome(), "");
  EXPECT_EQ(outcome(kNoon + kHour), "warn");
}

TEST_F(ReclaimIdleness, IsEndedByOneSecondOfTheLightestWork) {
  show(add("1"), {kNoon - kHour, kNoon - kHour + kSecond}, {.works = true});
  EXPECT_EQ(outcome(), "");
}

TEST_F(ReclaimIdleness, IncludesLightWorkOnlyUnderBelow) {
  add("1", kLightWork);
  add("2", {.percent = 10, .works = true});
  EXPECT_EQ(outcomes(), Outcomes{});
  policy.release.below_percent = 10;
  EXPECT_EQ(outcomes(), (Outcomes{{"1", "warn"}}));
}

TEST_F(ReclaimIdleness, TakesTenMinutesForAnInteractiveJobPastItsTimeout) {
  policy.timeout = 8 * kHour;
  const auto add_resting = [&](const std::string& job, const char* job_class, Duration age,
                               Duration rest) {
    ReclaimUnit& unit = add(job, kAtRest, age);
    unit.holder.job_class = job_class;
    show(unit, {unit.start, kNoon - rest}, kAtWork);
  };
  add_resting("old", "interactive", 9 * kHour, 10 * kMinute);
  add_resting("old and in use", "interactive", 9 * kHour, 9 * kMinute);
  add_resting("young", "interactive", 7 * kHour, 10 * kMinute);
  add_resting("batch", "batch", 9 * kHour, 10 * kMinute);
  EXPECT_EQ(outcomes(), (Outcomes{{"old", "warn"}, {"old and in use", "working_card"}}));
}

using ReclaimSpares = Reclaim;

TEST_F(ReclaimSpares, AWorkingJobWithAGpuAtRest) {
  add("1", kAtWork).runs[0].activity->card_at_rest_since = kNoon - 3 * kHour;
  EXPECT_EQ(outcome(), "working_card");
}

TEST_F(ReclaimSpares, AWholeGangForOnePartThatWorks) {
  ReclaimUnit& gang = add("1");
  gang.runs.push_back(gang.runs[0]);
  EXPECT_EQ(outcome(), "warn");
  show(gang, before_noon(kMinute), kAtWork);
  EXPECT_EQ(outcome(), "working_card");
}

TEST_F(ReclaimSpares, AJobForAnyDoubtWithinItsIdleTimeButNotBefore) {
  settings.breaker_share = 1;
  Outcomes expected;
  for (const auto& [reason, reading] :
       std::map<std::string, Stretch>{{"faulty_card", {.doubt = RestDoubt::kFault}},
                                      {"unclear_identity", {.doubt = RestDoubt::kIdentity}},
                                      {"unconfirmed", {.second = SecondSignal::kAbsent}},
                                      {"contradicted", {.second = SecondSignal::kDisagrees}}}) {
    show(add(reason), {kNoon - 2 * kHour, kNoon - 119 * kMinute}, reading);
    show(add("earlier " + reason), {kNoon - 3 * kHour, kNoon - 2 * kHour}, reading);
    expected[reason] = reason;
    expected["earlier " + reason] = "warn";
  }
  EXPECT_EQ(outcomes(), expected);
}

TEST_F(ReclaimSpares, AJobThatMayBeOnAnotherGpuThatWorks) {
  add("1").runs[0].may_be_on_working_card = true;
  EXPECT_EQ(outcome(), "unclear_identity");
}

TEST_F(ReclaimSpares, AJobWithUnderNinetyPercentOfItsIdleTimeMeasured) {
  show(add("90%"), {kNoon - kHour, kNoon - 48 * kMinute}, kNoTelemetry);
  show(add("89%"), {kNoon - kHour, kNoon - 47 * kMinute}, kNoTelemetry);
  add("none").runs[0].activity.reset();
  EXPECT_EQ(outcomes(), (Outcomes{{"90%", "warn"}, {"89%", "unmeasured"}, {"none", "unmeasured"}}));
}

TEST_F(ReclaimSpares, AJobWithANodeThatHasNoTelemetry) {
  HeldRun& run = add("1", kAtRest, 5 * kHour, 2).runs[0];
  run.record.nodes = 2;
  run.activity->nodes = 1;
  run.activity->cards = kWholeCard;
  EXPECT_EQ(outcome(), "unmeasured");
}

TEST_F(ReclaimSpares, AJobWhoseTelemetryIsOverThreeMinutesOld) {
  show(add("1"), {kNoon, kNoon + kDay}, kNoTelemetry);
  EXPECT_EQ(outcome(kNoon + 3 * kMinute), "warn");
  EXPECT_EQ(outcome(kNoon + 3 * kMinute + kSecond), "stale");
}

TEST_F(ReclaimSpares, AJobWhoseGpusAreNotKnownExactly) {
  add("1").runs[0].activity->grade = Grade::kInferred;
  add("2").runs[0].activity->grade = Grade::kApportioned;
  EXPECT_EQ(outcomes(), (Outcomes{{"1", "inexact_match"}, {"2", "inexact_match"}}));
}

TEST_F(ReclaimSpares, AnInferenceServiceUnlessItsPolicySaysOtherwise) {
  add("1").runs[0].activity->holder.job_class = "inference";
  EXPECT_EQ(outcome(), "inference");
  policy.release.spares_services = false;
  EXPECT_EQ(outcome(), "warn");
}

TEST_F(ReclaimSpares, AJobWhosePolicyTakesNoAction) {
  add("1");
  policy.action = Action::kNone;
  EXPECT_EQ(outcome(), "policy");
}

TEST_F(ReclaimSpares, AJobOnlyIfAllOfAnExemptionMatchesIt) {
  add("1");
  const auto with_exemption = [&](const std::string& cluster, const Holder& holder) {
    survey.exemptions = {{.cluster = cluster, .holder = holder, .until = kNoon + kDay}};
    return outcome();
  };
  EXPECT_EQ(with_exemption("hpc", {.job = "1"}), "exempt");
  EXPECT_EQ(with_exemption("", {.tenant = "lab", .project = "ml", .user = "ada"}), "exempt");
  EXPECT_EQ(with_exemption("cloud", {.job = "1"}), "warn");
  EXPECT_EQ(with_exemption("", {.job = "2"}), "warn");
  EXPECT_EQ(with_exemption("", {.tenant = "shop"}), "warn");
  EXPECT_EQ(with_exemption("", {.project = "vision"}), "warn");
  EXPECT_EQ(with_exemption("", {.project = "ml", .user = "bob"}), "warn");
  EXPECT_EQ(with_exemption("", {.workload = "train"}), "warn");
}

TEST_F(ReclaimSpares, AWholeGangForOnePartThatIsExempt) {
  ReclaimUnit& gang = add("1");
  gang.runs.push_back(gang.runs[0]);
  gang.runs[1].record.holder.job = "worker";
  survey.exemptions = {{.holder = {.job = "worker"}, .until = kNoon + kDay}};
  EXPECT_EQ(outcome(), "exempt");
}

TEST_F(ReclaimSpares, JobsWithoutAskingTheirScheduler) {
  add("idle");
  add("working", kAtWork);
  add("unconfirmed", {.second = SecondSignal::kAbsent});
  round();
  EXPECT_EQ(asked, Strings{"idle"});
}

using ReclaimMessage = Reclaim;

TEST_F(ReclaimMessage, IsSentOnceADayWhereThePolicyOnlyWarns) {
  add("1");
  policy.action = Action::kWarn;
  EXPECT_EQ(outcome(), "notify");
  log("1", AuditEvent::kNotified, kNoon);
  EXPECT_EQ(outcome(kNoon + kDay - kSecond), "warn_only");
  EXPECT_EQ(outcome(kNoon + kDay), "notify");
}

TEST_F(ReclaimMessage, IsAllThatAJobWithNoSchedulerGetsAndIsNoWarning) {
  add("1");
  clearance.powerless = "It has no scheduler.";
  EXPECT_EQ(outcome(), "notify");
  log("1", AuditEvent::kNotified, kNoon);
  EXPECT_EQ(outcome(kNoon + kHour), "warn_only");
  clearance = {};
  EXPECT_EQ(outcome(kNoon + kHour), "warn");
}

using ReclaimWarning = Reclaim;

TEST_F(ReclaimWarning, CountsOnlyOnceItIsDelivered) {
  add("1");
  log("1", AuditEvent::kWouldWarn, kNoon - kHour);
  log("1", AuditEvent::kUndelivered, kNoon - kHour);
  EXPECT_EQ(outcome(), "warn");
}

TEST_F(ReclaimWarning, LeadsToAReleaseAtTheEndOfTheGracePeriod) {
  add_warned("1");
  EXPECT_EQ(outcome(kNoon - kSecond), "wait");
  EXPECT_EQ(outcome(), "release");
}

TEST_F(ReclaimWarning, WaitsForTheTelemetryAndNotTheClock) {
  show(add_warned("1"), {kNoon - kSecond, kNoon + kDay}, kNoTelemetry);
  EXPECT_EQ(outcome(kNoon + 2 * kMinute), "wait");
}

TEST_F(ReclaimWarning, IsWithdrawnIfUnderNinetyPercentOfTheGracePeriodWasMeasured) {
  const Time gap = kNoon - 10 * kMinute;
  show(add_warned("1"), {gap, gap + 90 * kSecond}, kNoTelemetry);
  show(add_warned("2"), {gap, gap + 91 * kSecond}, kNoTelemetry);
  EXPECT_EQ(outcomes(), (Outcomes{{"1", "release"}, {"2", "unmeasured, withdrawn"}}));
}

TEST_F(ReclaimWarning, IsWithdrawnByWorkInTheGracePeriod) {
  show(add_warned("1"), {kNoon - kMinute, kNoon - kMinute + kSecond}, kLightWork);
  EXPECT_EQ(outcome(), "woke, withdrawn");
}

TEST_F(ReclaimWarning, IsWithdrawnByOneSampleThatTheMeansHideAndTheIdleTimeStartsAgain) {
  policy.release.below_percent = 10;
  HeldRun& run = add_warned("1").runs[0];
  run.stirred = true;
  EXPECT_EQ(outcome(), "woke, withdrawn");
  run.stirred = false;
  log("1", AuditEvent::kWithdrawn, kNoon, "woke");
  EXPECT_EQ(outcome(kNoon + 2 * kHour - kSecond), "fresh_start");
  EXPECT_EQ(outcome(kNoon + 2 * kHour), "warn");
}

TEST_F(ReclaimWarning, IsWithdrawnByAnExemptionAndGivenAgainAsSoonAsThatEnds) {
  add_warned("1");
  survey.exemptions = {{.holder = {.job = "1"}, .until = kNoon + kMinute}};
  EXPECT_EQ(outcome(), "exempt, withdrawn");
  log("1", AuditEvent::kWithdrawn, kNoon, "exempt");
  survey.exemptions.clear();
  EXPECT_EQ(outcome(kNoon + kMinute), "warn");
}

TEST_F(ReclaimWarning, IsWithdrawnByAnyRefusalOfTheSchedulerButItsSilence) {
  add_warned("1");
  for (const std::string reason :
       {"gone", "not_running", "disruption_budget", "unknown_owner", "other_pods"}) {
    clearance.skip = {reason};
    EXPECT_EQ(outcome(), reason + ", withdrawn");
  }
  clearance.skip = {"scheduler_down"};
  EXPECT_EQ(outcome(), "scheduler_down");
}

TEST_F(ReclaimWarning, OutlastsStaleTelemetry) {
  show(add_warned("1"), {kNoon, kNoon + 5 * kMinute}, kNoTelemetry);
  EXPECT_EQ(outcome(kNoon + 4 * kMinute), "stale");
  EXPECT_EQ(outcome(kNoon + kHour), "release");
}

TEST_F(ReclaimWarning, LastsForADay) {
  add_warned("1");
  EXPECT_EQ(outcome(kNoon + 23 * kHour), "release");
  EXPECT_EQ(outcome(kNoon + kDay), "warn");
}

class ReclaimCheckpoint : public Reclaim {
 protected:
  ReclaimCheckpoint() { policy.checkpoint_signal = "USR1"; }

  void log_signal(const std::string& job) {
    log(job, AuditEvent::kSignalling, kNoon);
    log(job, AuditEvent::kSignalled, kNoon);
  }
};

TEST_F(ReclaimCheckpoint, ComesAfterTheGracePeriodAndTwoMinutesBeforeTheRelease) {
  add_warned("1");
  EXPECT_EQ(outcome(kNoon - kSecond), "wait");
  EXPECT_EQ(outcome(), "signal");
  log_signal("1");
  EXPECT_EQ(outcome(kNoon + 2 * kMinute - kSecond), "wait");
  EXPECT_EQ(outcome(kNoon + 2 * kMinute), "release");
}

TEST_F(ReclaimCheckpoint, SavesAJobThatWorksDuringTheWait) {
  show(add_warned("1"), {kNoon + kMinute, kNoon + kMinute + kSecond}, kAtWork);
  log_signal("1");
  EXPECT_EQ(outcome(kNoon + 2 * kMinute), "woke, withdrawn");
}

TEST_F(ReclaimCheckpoint, IsNoStepOfItsOwnForAPod) {
  add_warned("1").scheduler = kKubernetes;
  EXPECT_EQ(outcome(), "release");
}

TEST_F(ReclaimCheckpoint, ThatARestartInterruptedStartsTheStepsOver) {
  add_warned("1");
  log("1", AuditEvent::kSignalling, kNoon);
  EXPECT_EQ(outcome(kNoon + 5 * kMinute), "interrupted, withdrawn");
  log("1", AuditEvent::kWithdrawn, kNoon + 5 * kMinute, "interrupted");
  EXPECT_EQ(outcome(kNoon + 6 * kMinute), "warn");
  log("1", AuditEvent::kWarned, kNoon + 6 * kMinute);
  EXPECT_EQ(outcome(kNoon + 21 * kMinute), "signal");
}

TEST_F(ReclaimCheckpoint, IsSentOnlyToAJobThatTheHourlyLimitHasRoomFor) {
  survey.releases_in_last_hour = 9;
  add_warned("1", 5 * kHour);
  add_warned("2", 4 * kHour);
  EXPECT_EQ(outcomes(), (Outcomes{{"1", "signal"}, {"2", "hourly_limit"}}));
  log_signal("2");
  EXPECT_EQ(outcomes(kNoon + kMinute), (Outcomes{{"1", "hourly_limit"}, {"2", "wait"}}));
  EXPECT_EQ(outcomes(kNoon + 2 * kMinute), (Outcomes{{"1", "hourly_limit"}, {"2", "release"}}));
}

using ReclaimRelease = Reclaim;

TEST_F(ReclaimRelease, IsNeverRepeatedOnceItIsInTheLog) {
  add_warned("1");
  log("1", AuditEvent::kReleasing, kNoon);
  EXPECT_EQ(outcome(kNoon + kMinute), "confirm");
  log("1", AuditEvent::kReleased, kNoon);
  EXPECT_EQ(outcome(kNoon + kMinute), "confirm");
  log("1", AuditEvent::kFreed, kNoon + kMinute);
  EXPECT_EQ(outcomes(kNoon + 2 * kMinute), Outcomes{});
  EXPECT_EQ(asked, Strings{});
}

TEST_F(ReclaimRelease, IsConfirmedEvenIfTheJobWorksAsItEnds) {
  show(add_warned("1"), {kNoon, kNoon + kMinute}, kAtWork);
  log("1", AuditEvent::kReleasing, kNoon);
  EXPECT_EQ(outcome(kNoon + kMinute), "confirm");
}

TEST_F(ReclaimRelease, ThatFailsStartsTheIdleTimeAgain) {
  for (const AuditEvent event :
       {AuditEvent::kFailed, AuditEvent::kNotFreed, AuditEvent::kPartlyReleased}) {
    const std::string job(name_of(event));
    add_warned(job);
    log(job, AuditEvent::kReleasing, kNoon);
    log(job, event, kNoon);
    EXPECT_EQ(outcomes(kNoon + 2 * kHour - kSecond)[job], "fresh_start") << job;
    EXPECT_EQ(outcomes(kNoon + 2 * kHour)[job], "warn") << job;
  }
}

TEST_F(ReclaimRelease, IsLimitedToTenAnHourAndWarningsAreNot) {
  add_warned("1", 5 * kHour);
  add_warned("2", 4 * kHour);
  add("3");
  const auto after = [&](int releases) {
    survey.releases_in_last_hour = releases;
    return outcomes();
  };
  EXPECT_EQ(after(8), (Outcomes{{"1", "release"}, {"2", "release"}, {"3", "warn"}}));
  EXPECT_EQ(after(9), (Outcomes{{"1", "release"}, {"2", "hourly_limit"}, {"3", "warn"}}));
  EXPECT_EQ(after(10), (Outcomes{{"1", "hourly_limit"}, {"2", "hourly_limit"}, {"3", "warn"}}));
}

using ReclaimOrder = Reclaim;

TEST_F(ReclaimOrder, IsByIdleGpuTime) {
  show(add("3 GPU-hours", kAtRest, 20 * kHour), {kNoon - 4 * kHour, kNoon - 3 * kHour}, kAtWork);
  add("5 GPU-hours", kAtRest, 5 * kHour);
  add("8 GPU-hours", kAtRest, 2 * kHour, 4);
  EXPECT_EQ(order(), (Strings{"8 GPU-hours", "5 GPU-hours", "3 GPU-hours"}));
}

TEST_F(ReclaimOrder, PutsATeamFirstWhileItsJobsHoldMoreThanItsCap) {
  terms.owners = std::make_shared<Register>(
      "", std::vector<OwnerRule>{},
      std::vector<OwnerEntry>{{.project = "capped", .gpu_cap = kWholeCard}}, Patterns{});
  add("large", kAtRest, 9 * kHour, 8);
  add("small").holder.project = "capped";
  EXPECT_EQ(order(), (Strings{"large", "small"}));
  add("working", kAtWork).holder.project = "capped";
  EXPECT_EQ(order(), (Strings{"small", "large"}));
}

class ReclaimBreaker : public Reclaim {
 protected:
  bool trips(Time now = kNoon) { return !round(now).overload.empty(); }
};

TEST_F(ReclaimBreaker, NeedsFiveIdleJobs) {
  add_many(4, kAtRest);
  EXPECT_FALSE(trips());
  add_many(1, kAtRest);
  EXPECT_TRUE(trips());
}

TEST_F(ReclaimBreaker, NeedsMoreThanSixtyPercentOfTheGpus) {
  add_many(6, kAtRest);
  add("working", kAtWork, 5 * kHour, 4);
  EXPECT_FALSE(trips());
  add_many(1, kAtRest);
  EXPECT_TRUE(trips());
}

TEST_F(ReclaimBreaker, CountsOnlyMeasuredGpus) {
  add_many(5, kAtRest);
  add("unmeasured", kAtWork, 5 * kHour, 100).runs[0].activity.reset();
  EXPECT_TRUE(trips());
}

TEST_F(ReclaimBreaker, TripsAfterTenIdleMinutes) {
  add_many(5, kAtWork);
  for (ReclaimUnit& unit : units) show(unit, {kNoon, kNoon + kDay}, kAtRest);
  EXPECT_FALSE(trips(kNoon + 10 * kMinute - kSecond));
  EXPECT_TRUE(trips(kNoon + 10 * kMinute));
}

TEST_F(ReclaimBreaker, LeavesOutJobsThatHaveJustStarted) {
  add_many(5, kAtRest, 9 * kMinute);
  EXPECT_FALSE(trips());
}

TEST_F(ReclaimBreaker, JudgesEachClusterAlone) {
  add_many(5, kAtRest);
  add("working", kAtWork, 5 * kHour, 100).cluster = "cloud";
  EXPECT_TRUE(trips());
  units[0].cluster = "edge";
  EXPECT_FALSE(trips());
}

TEST_F(ReclaimBreaker, WithdrawsWarningsAndGivesNone) {
  add_warned("1");
  add_many(4, kAtRest);
  EXPECT_EQ(outcome(), "breaker, withdrawn");
  EXPECT_EQ(outcomes()["2"], "breaker");
}

TEST_F(ReclaimBreaker, WithdrawsTheWarningOfAJobWithLateData) {
  add_warned("1").runs[0].activity->stretches.back().span.to = kNoon - kHour;
  EXPECT_EQ(outcome(), "stale");
  add_many(5, kAtRest);
  EXPECT_EQ(outcome(), "stale, withdrawn");
}

TEST_F(ReclaimBreaker, HoldsUntilSomeoneResumes) {
  add("1");
  survey.tripped = AuditEntry{.time = kNoon - kDay, .event = AuditEvent::kTripped};
  EXPECT_EQ(outcome(), "breaker");
  survey.tripped.reset();
  EXPECT_EQ(outcome(), "warn");
}

// Jobs 1, 2 and 3 each hold one GPU, and have been idle longest in that order.
class ReclaimNeed : public Reclaim {
 protected:
  ReclaimNeed() {
    policy.only_if_needed = true;
    survey.nodes = {{"hpc", "n1", "long", "NVIDIA H100"}, {"hpc", "n2", "long", "NVIDIA H100"}};
    add("1", kAtRest, 5 * kHour);
    add("2", kAtRest, 4 * kHour);
    add("3", kAtRest, 3 * kHour);
  }

  Submission& wait_for(int gpus) {
    return survey.waiting.emplace_back(Submission{
        .cluster = "hpc", .queueing = {.scheduler = kSlurm}, .cards = gpus * kWholeCard});
  }

  std::string needed() {
    std::string jobs;
    for (const auto& [job, step] : outcomes()) jobs += step == "not_needed" ? "" : job;
    return jobs;
  }
};

TEST_F(ReclaimNeed, IsNoneWithAnEmptyQueueAndAWarningStaysValid) {
  log("1", AuditEvent::kWarned, kNoon - kHour);
  EXPECT_EQ(outcome(), "not_needed");
  wait_for(1);
  EXPECT_EQ(outcome(), "release");
}

TEST_F(ReclaimNeed, IsAsFewJobsAsWillDoBesideTheFreeGpus) {
  wait_for(2);
  EXPECT_EQ(needed(), "12");
  survey.nodes[0].free = kWholeCard;
  EXPECT_EQ(needed(), "1");
  survey.nodes[0].free = 2 * kWholeCard;
  EXPECT_EQ(needed(), "");
}

TEST_F(ReclaimNeed, IsNoneForAJobThatWouldStillNotFit) {
  wait_for(4);
  EXPECT_EQ(needed(), "");
  wait_for(1);
  EXPECT_EQ(needed(), "1");
}

TEST_F(ReclaimNeed, GivesEachGpuToOneWaitingJob) {
  survey.nodes[0].free = kWholeCard;
  for (int job = 0; job < 3; ++job) wait_for(1);
  EXPECT_EQ(needed(), "12");
}

TEST_F(ReclaimNeed, IsMetByAJobThatIsAlreadyBeingReleased) {
  wait_for(1);
  log("3", AuditEvent::kReleasing, kNoon);
  EXPECT_EQ(outcomes(), (Outcomes{{"1", "not_needed"}, {"2", "not_needed"}, {"3", "confirm"}}));
}

TEST_F(ReclaimNeed, GoesByModelPoolAndCluster) {
  const auto needed_for = [&](const char* model, const char* pool, const char* cluster) {
    survey.waiting = {
        {.holder = {.pool = pool}, .cluster = cluster, .cards = kWholeCard, .gpu_model = model}};
    return needed();
  };
  EXPECT_EQ(needed_for("h100", "short,long", "hpc"), "1");
  EXPECT_EQ(needed_for("a100", "long", "hpc"), "");
  EXPECT_EQ(needed_for("h100", "short", "hpc"), "");
  EXPECT_EQ(needed_for("h100", "long", "cloud"), "");
}

TEST_F(ReclaimNeed, GoesByTheNumberOfNodes) {
  Submission& job = wait_for(2);
  units[0].runs[0].by_node = {{"n2", kWholeCard}};
  job.nodes = 1;
  EXPECT_EQ(needed(), "23");
  job.nodes = 2;
  EXPECT_EQ(needed(), "12");
  job.nodes = 0;
  EXPECT_EQ(needed(), "12");
  job.queueing.scheduler = kKubernetes;
  EXPECT_EQ(needed(), "23");
}

TEST(ReclaimPolicies, TheFirstThatMatchesInFullApplies) {
  const ReclaimSettings settings{
      .policies = {{.name = "notebooks", .classes = {"interactive"}},
                   {.name = "teams", .tenants = {"lab"}, .projects = {"nlp", "vision-*"}},
                   {.name = "debugging", .clusters = {"hpc"}, .pools = {"debug"}},
                   {.name = "ada", .users = {"ada"}}}};
  const auto name_for = [&](const Holder& holder, std::string_view cluster = "hpc") {
    return settings.policy_for(cluster, holder).name;
  };
  EXPECT_EQ(name_for({.user = "ada", .job_class = "interactive"}), "notebooks");
  EXPECT_EQ(name_for({.workload = "jupyter"}), "notebooks");
  EXPECT_EQ(name_for({.user = "ada"}), "ada");
  EXPECT_EQ(name_for({.tenant = "lab", .project = "nlp"}), "teams");
  EXPECT_EQ(name_for({.tenant = "lab", .project = "vision-3d"}), "teams");
  EXPECT_EQ(name_for({.tenant = "shop", .project = "nlp"}), "default");
  EXPECT_EQ(name_for({.tenant = "lab", .project = "speech"}), "default");
  EXPECT_EQ(name_for({.pool = "debug"}), "debugging");
  EXPECT_EQ(name_for({.pool = "debug"}, "cloud"), "default");
}

TEST(ReclaimPolicies, AnyOneMayAskForTheQueue) {
  EXPECT_FALSE((ReclaimSettings{.policies = {{}}}.asks_for_need()));
  EXPECT_TRUE((ReclaimSettings{.usual = {.only_if_needed = true}}.asks_for_need()));
  EXPECT_TRUE((ReclaimSettings{.policies = {{}, {.only_if_needed = true}}}.asks_for_need()));
}

}  // namespace
}  // namespace gputally::reclaim_test
