#include "store/waits.h"

#include <gtest/gtest.h>

namespace gputally {
namespace {

using Names = std::vector<std::string>;

Time day(int number) { return floor_to(kEarliestPlausible, kDay) + number * kDay; }

std::vector<Names> names_by_day(Waits& waits, const std::string& cluster, Span days) {
  std::vector<Names> all;
  waits.for_each_day(cluster, days, [&](Span /*day*/, const Waits::Day& waiting) {
    Names& names = all.emplace_back();
    for (const Submission& job : Waits::jobs_of(waiting)) names.push_back(job.holder.job);
  });
  return all;
}

TEST(Waits, AreOnEachDayThatTheyTouchAndOnNoOther) {
  Waits waits;
  const auto add = [&](const std::string& cluster, const std::string& job, Span wait) {
    waits.add(cluster, {.holder = {.job = job}, .wait = wait});
  };
  add("a", "late", {day(3) + kHour, day(9)});
  add("a", "to midnight", {day(2), day(3)});
  add("a", "early", {day(0), day(3) + kSecond});
  add("a", "over", {day(0), day(1)});
  add("a", "never", {day(2) + kHour, day(2) + kHour});
  add("b", "other", {day(1), day(2)});

  EXPECT_EQ(names_by_day(waits, "a", {day(1), day(5)}),
            (std::vector<Names>{{"early"}, {"to midnight", "early"}, {"late", "early"}, {"late"}}));
  waits.forget("a");
  EXPECT_EQ(names_by_day(waits, "a", {day(1), day(2)}), std::vector<Names>(1));
  EXPECT_EQ(names_by_day(waits, "b", {day(1), day(2)}), std::vector<Names>{{"other"}});
}

}  // namespace
}  // namespace gputally
