#include "plan/mig.h"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "simulate/random.h"

namespace gputally {
namespace {

// NVIDIA's rules, apart from the product's table. By the card's memory slices, then an instance's
// compute and memory slices: its starts, and how many a card can have.
struct Rule {
  std::set<int> starts;
  int most = 0;
};

const Rule& rule_for(const MigFamily& family, const MigProfile& profile) {
  static const std::map<std::tuple<int, int, int>, Rule> kRules = {
      {{8, 1, 1}, {{0, 1, 2, 3, 4, 5, 6}, 7}},
      {{8, 1, 2}, {{0, 2, 4, 6}, 4}},
      {{8, 2, 2}, {{0, 2, 4}, 3}},
      {{8, 3, 4}, {{0, 4}, 2}},
      {{8, 4, 4}, {{0}, 1}},
      {{4, 1, 1}, {{0, 1, 2, 3}, 4}},
      {{4, 2, 2}, {{0, 2}, 2}}};
  return kRules.at({family.size, profile.compute, profile.size});
}

void expect_legal(const MigFamily& family, const MigLayout& layout) {
  std::set<int> slices;
  std::map<const MigProfile*, int> counts;
  int compute = 0;
  for (const auto& [profile, start] : layout) {
    EXPECT_TRUE(rule_for(family, *profile).starts.contains(start));
    EXPECT_LE(++counts[profile], rule_for(family, *profile).most);
    for (int slice = start; slice < start + profile->size; ++slice)
      EXPECT_TRUE(slices.insert(slice).second);
    compute += profile->compute;
  }
  EXPECT_TRUE(compute > 0 && compute <= family.compute);
}

TEST(Mig, EveryLayoutIsLegalAndEveryInstanceSeated) {
  Random random(1);
  for (const MigFamily& family : mig_families()) {
    for (int trial = 0; trial < 500; ++trial) {
      std::vector<int> left(family.profiles.size());
      for (int& count : left) count = random.chance(0.3) ? 0 : static_cast<int>(random.below(12));
      for (const MigLayout& layout : pack_instances(family, left)) {
        expect_legal(family, layout);
        for (const MigSeat& seat : layout)
          --left[static_cast<std::size_t>(seat.profile - family.profiles.data())];
      }
      EXPECT_EQ(left, std::vector<int>(left.size()));
    }
  }
}

TEST(Mig, SixInstancesOfTwoSlicesTakeTwoCards) {
  const MigFamily& a100 = *mig_family("NVIDIA A100-SXM4-80GB", 81920);
  const MigProfile* const two = &a100.profiles[2];
  ASSERT_EQ(two->name, "2g.20gb");
  EXPECT_EQ(pack_instances(a100, {0, 0, 6, 0, 0}).size(), 2);
  EXPECT_EQ(pack_instances(a100, {0, 0, 2, 1, 0}).size(), 1);
  EXPECT_EQ(pack_instances(a100, {7, 0, 0, 0, 0}).size(), 1);
  EXPECT_EQ(pack_instances(a100, {1, 0, 0, 2, 0}).size(), 2);
  EXPECT_TRUE(is_legal({{two, 0}, {two, 2}, {two, 4}}));
  EXPECT_FALSE(is_legal({{two, 0}, {two, 2}, {two, 4}, {two, 6}}));
  EXPECT_FALSE(is_legal({{two, 0}, {two, 0}}));
}

TEST(Mig, ACardOfAnotherSizeHasNoProfiles) {
  EXPECT_EQ(mig_family("NVIDIA A100-PCIE-40GB", 40960)->profiles.front().name, "1g.5gb");
  EXPECT_EQ(mig_family("NVIDIA H100 NVL", 95830), nullptr);
  EXPECT_EQ(mig_family("NVIDIA L40S", 46068), nullptr);
}

}  // namespace
}  // namespace gputally
