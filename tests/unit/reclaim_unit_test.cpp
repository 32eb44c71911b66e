// What reclaim makes of the records before it decides: units, the queue, and signs of stirring.

#include "reclaim/reclaim_unit.h"

#include <gtest/gtest.h>

namespace gputally::reclaim_unit_test {
namespace {

using Strings = std::vector<std::string>;

constexpr Time kNoon = kEarliestPlausible + 100 * kDay + 12 * kHour;

Span before_noon(Duration length) { return {kNoon - length, kNoon}; }

Submission running(const std::string& job, const Queueing& queueing = {},
                   const std::string& project = "ml") {
  return {.holder = {.job = job, .project = project},
          .cluster = "hpc",
          .queueing = queueing,
          .run = before_noon(5 * kHour),
          .cards = kWholeCard,
          .open = true};
}

std::vector<ReclaimUnit> units_of(const std::vector<Submission>& jobs,
                                  const std::vector<RunActivity>& activities = {},
                                  const OwnersAndRates& terms = {}) {
  return units_at(kNoon, jobs, activities, terms, 3 * kMinute);
}

// As "1 2", for a unit of two jobs.
Strings members_of(const std::vector<ReclaimUnit>& units) {
  Strings all;
  for (const ReclaimUnit& unit : units) {
    std::string& jobs = all.emplace_back();
    for (const HeldRun& run : unit.runs) jobs += (jobs.empty() ? "" : " ") + run.record.holder.job;
  }
  std::ranges::sort(all);
  return all;
}

TEST(ReclaimUnits, AreGangsHeterogeneousJobsAndThePodsOfOneOwner) {
  const Queueing gang{.gang = "g"};
  const Queueing owner{.controller = "Deployment/api"};
  EXPECT_EQ(members_of(units_of({running("1", gang), running("2", gang), running("12+0"),
                                 running("12+1"), running("a", owner), running("b", owner),
                                 running("c", owner, "other"), running("7"), running("8")})),
            (Strings{"1 2", "12+0 12+1", "7", "8", "a b", "c"}));
}

TEST(ReclaimUnits, HaveOnlyJobsThatHoldGpusNow) {
  std::vector jobs{running("runs"), running("ended"), running("later"), running("waits"),
                   running("no GPUs")};
  jobs[1].open = false;
  jobs[2].run = Span{kNoon + kSecond, kNoon + kHour};
  jobs[3].run.reset();
  jobs[4].cards = 0;
  EXPECT_EQ(members_of(units_of(jobs)), Strings{"runs"});
}

TEST(ReclaimUnits, KeepTheirIdsUntilAPartJoinsOrRestarts) {
  const Submission first = running("1", {.gang = "g"});
  Submission second = running("2", {.gang = "g"});
  const std::string id = units_of({first, second}).at(0).id;
  second.run->to += kMinute;
  EXPECT_EQ(units_of({second, first}).at(0).id, id);
  EXPECT_NE(units_of({first}).at(0).id, id);
  second.run->from = kNoon - kHour;
  const ReclaimUnit restarted = units_of({first, second}).at(0);
  EXPECT_NE(restarted.id, id);
  EXPECT_EQ(restarted.start, kNoon - kHour);
  EXPECT_EQ(restarted.cards, 2 * kWholeCard);
}

TEST(ReclaimUnits, StartAgainWhenTheRegisterMovesThemToAnotherTeam) {
  const OwnerRule move{
      .accounts = {"ml"}, .span = {kNoon - kHour, kDistantFuture}, .project = {"vision"}};
  const OwnersAndRates terms{
      std::make_shared<Register>("", std::vector{move}, std::vector<OwnerEntry>{}, Patterns{})};
  const ReclaimUnit moved = units_of({running("1")}, {}, terms).at(0);
  EXPECT_EQ(moved.holder.project, "vision");
  EXPECT_EQ(moved.start, kNoon - kHour);
  EXPECT_EQ(units_of({running("2", {}, "nlp")}, {}, terms).at(0).start, kNoon - 5 * kHour);
}

TEST(ReclaimUnits, TakeNoTelemetryFromAnotherRunWithTheSameJobId) {
  const auto takes = [](const char* cluster, const char* project, Span span) {
    const RunActivity activity{.cluster = cluster,
                               .holder = {.job = "1", .project = project},
                               .span = span,
                               .scheduled = true};
    return units_of({running("1")}, {activity}).at(0).runs.at(0).activity.has_value();
  };
  EXPECT_TRUE(takes("hpc", "ml", before_noon(kHour)));
  EXPECT_FALSE(takes("cloud", "ml", before_noon(kHour)));
  EXPECT_FALSE(takes("hpc", "nlp", before_noon(kHour)));
  EXPECT_FALSE(takes("hpc", "ml", {kNoon - kDay, kNoon - 6 * kHour}));
}

TEST(ReclaimUnits, IncludeHoldersThatOnlyFreshTelemetryShows) {
  const auto seen = [](const char* job, Duration ago) {
    return RunActivity{.holder = {.job = job}, .span = {kNoon - kDay, kNoon - ago}};
  };
  const auto units = units_of({}, {seen("here", kMinute), seen("gone", 4 * kMinute)});
  ASSERT_EQ(members_of(units), Strings{"here"});
  EXPECT_EQ(units[0].scheduler, "");
}

TEST(ReclaimQueue, HasTheJobsThatWaitOnlyForGpusWithTheOldestFirst) {
  const auto waiting = [](const char* job, Span wait, const char* reason, const char* state = "") {
    return Submission{.holder = {.job = job, .state = state},
                      .queueing = {.reason = reason},
                      .wait = wait,
                      .cards = kWholeCard};
  };
  const Span hour = before_noon(kHour);
  Strings jobs;
  for (const Submission& job : waiting_at(
           kNoon,
           {waiting("new", hour, "Priority"), waiting("old", before_noon(kDay), "Resources"),
            waiting("dependent", hour, "Dependency"), waiting("over quota", hour, "QOSGrpGRES"),
            waiting("cancelled", hour, "", "CANCELLED"),
            waiting("not seen lately", {hour.from, kNoon - 4 * kMinute}, ""),
            waiting("later", {kNoon + kSecond, kNoon + kHour}, "")},
           3 * kMinute))
    jobs.push_back(job.holder.job);
  EXPECT_EQ(jobs, (Strings{"old", "new"}));
}

TEST(ReclaimStirring, IsASampleAfterTheWarningThatStandsOutFromTheRestBeforeIt) {
  const auto stirs = [](double busy_before, double peak_after) {
    const std::vector<Slice> slices = {
        {.span = before_noon(2 * kHour), .busy = busy_before, .peak = 1},
        {.span = {kNoon, kNoon + 5 * kMinute}, .busy = 0.01, .peak = peak_after}};
    return has_stirred({.cards = {{.profile = {.slices = slices}}}}, kNoon, 2 * kHour, 10);
  };
  EXPECT_TRUE(stirs(0, 0.3));
  EXPECT_FALSE(stirs(0, 0.05));
  EXPECT_FALSE(stirs(0.3, 0.3));
  EXPECT_TRUE(stirs(0.3, 0.9));
}

}  // namespace
}  // namespace gputally::reclaim_unit_test
