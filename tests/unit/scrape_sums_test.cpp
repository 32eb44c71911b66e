#include "formats/telemetry/scrape_sums.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "simulate/random.h"

namespace gputally {
namespace {

constexpr int kScrapes = 1000;

Time time_of(int scrape) { return kEarliestPlausible + scrape * kMinute; }

// Three series, whose values sum to six times the number of the scrape.
void expect_whole_sums(bool shuffled) {
  std::vector<std::pair<int, int>> samples;
  for (int series = 1; series <= 3; ++series) {
    for (int scrape = 0; scrape < kScrapes; ++scrape) samples.emplace_back(scrape, series * scrape);
  }
  Random random(1);
  for (std::size_t at = 1; shuffled && at < samples.size(); ++at)
    std::swap(samples[at], samples[random.below(at + 1)]);
  SumFile file;
  ScrapeSums sums(file);
  for (const auto& [scrape, value] : samples)
    sums.add({time_of(scrape - 1), time_of(scrape)}, value);

  const std::vector<ScrapeSum> read = sums.within({time_of(100), time_of(900)});
  ASSERT_EQ(read.size(), 800U);
  for (int scrape = 100; const ScrapeSum& sum : read) {
    EXPECT_EQ(sum.span, (Span{time_of(scrape - 1), time_of(scrape)}));
    EXPECT_EQ(sum.value, 6 * scrape++);
    EXPECT_EQ(sum.parts, 3);
  }
  EXPECT_EQ(sums.next_from(kDistantPast), time_of(0));
  EXPECT_EQ(sums.next_from(time_of(kScrapes)), kDistantFuture);
}

TEST(ScrapeSums, AreWholeInAnyOrder) {
  expect_whole_sums(false);
  expect_whole_sums(true);
}

TEST(ScrapeSums, AreWholeWithNoRoomOnDisk) {
  setenv("TMPDIR", "/dev/null", 1);
  expect_whole_sums(false);
  unsetenv("TMPDIR");
}

}  // namespace
}  // namespace gputally
