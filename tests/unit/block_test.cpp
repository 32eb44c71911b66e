#include "store/block.h"

#include <gtest/gtest.h>

#include <bit>

#include "core/error.h"
#include "simulate/random.h"
#include "store/point_log.h"

namespace gputally {
namespace {

double any_value(Random& random, std::size_t style) {
  if (random.chance(0.05)) return kBlank;
  switch (style) {
    case 0: return static_cast<double>(random.below(101));
    case 1: return std::round(random.uniform(-700, 700) * 1000) / 1000;
    case 2: return random.uniform();
    default: return std::bit_cast<double>(random.bits());
  }
}

Columns any_columns(Random& random) {
  Columns columns;
  for (std::vector<Point>& points : columns) {
    const std::size_t style = random.below(4);
    Time time = kEarliestPlausible;
    for (std::size_t count = random.chance(0.5) ? 0 : random.below(200); count > 0; --count) {
      time += style == 0 ? kSecond : random.between(Duration{1}, 10 * kSecond);
      points.push_back({time, any_value(random, style)});
    }
  }
  return columns;
}

TEST(PointLog, GivesBackEveryPointExactly) {
  PointLog log;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    const Columns written = any_columns(random);
    for (const MetricInfo& info : kMetrics) {
      for (const Point point : written[index_of(info.metric)]) log.add(info.metric, point);
    }
    EXPECT_EQ(encode_block(log.take()), encode_block(written)) << "seed " << seed;
    EXPECT_EQ(log.count(), 0U);
  }
}

TEST(PointLog, KeepsRepeatsAndTheValuesAtEachChangeOfWidth) {
  const std::vector<double> values = {0,      0,         65'535,     65'536,     0x1p32 - 1,
                                      0x1p32, 0x1p32,    15.999999,  16.000001,  16.001,
                                      16.001, 0.0000001, 16'777.215, 16'777.216, -1};
  PointLog log;
  for (int use = 0; use < 2; ++use) {
    Time time = kEarliestPlausible;
    for (const double value : values) {
      log.add(Metric::kPower, {time += kSecond, value});
      log.add(Metric::kUtil, {time, values.back()});
    }
    const Columns read = log.take();
    EXPECT_TRUE(std::ranges::equal(read[index_of(Metric::kPower)], values, {}, &Point::value));
    EXPECT_EQ(std::ranges::count(read[index_of(Metric::kUtil)], values.back(), &Point::value),
              std::ssize(values));
    EXPECT_EQ(read[index_of(Metric::kUtil)].back().time, time);
  }
}

TEST(Block, GivesBackEveryValueExactly) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    const Columns written = any_columns(random);
    Columns read;
    decode_block(encode_block(written), read);
    for (std::size_t metric = 0; metric < written.size(); ++metric) {
      const auto same = [](Point a, Point b) {
        return a.time == b.time && (a.value == b.value || (is_blank(a.value) && is_blank(b.value)));
      };
      ASSERT_TRUE(std::ranges::equal(written[metric], read[metric], same)) << "seed " << seed;
    }
  }
}

TEST(Block, NoticesDamage) {
  Random random(1);
  std::string blob = encode_block(any_columns(random));
  blob[blob.size() / 2] ^= 1;
  Columns read;
  EXPECT_THROW(decode_block(blob, read), StoreError);
}

}  // namespace
}  // namespace gputally
