#include "store/point_log.h"

#include <bit>
#include <cstring>
#include <numeric>

namespace gputally {
std::size_t PointLog::grow() {
  const std::size_t before = room_.size();
  const std::size_t size = before + before / 8 + 64;
  room_.reserve(size);
  room_.resize(size);
  return size - before;
}

std::size_t PointLog::count() const {
  return std::accumulate(counts_.begin(), counts_.end(), std::size_t{0});
}

Columns PointLog::take() {
  const unsigned char* const end = room_.data() + used_;
  Columns columns;
  std::array<Point*, kMetrics.size()> next{};
  for (std::size_t metric = 0; metric < columns.size(); ++metric) {
    columns[metric].resize(counts_[metric]);
    next[metric] = columns[metric].data();
  }
  static constexpr std::array<std::uint64_t, 3> kMasks = {0xff, 0xff'ffff, 0xffff'ffff};
  static constexpr std::array<double, 3> kUnits = {1, 1, kMillion};
  Time time;
  for (const unsigned char* at = room_.data(); at < end; at += 1 + kWidths[*at >> kMetricBits]) {
    const unsigned kind = *at >> kMetricBits;
    std::uint64_t bits = 0;
    std::memcpy(&bits, at + 1, sizeof bits);
    const double value = kind == kDouble
                             ? std::bit_cast<double>(bits)
                             : static_cast<std::uint32_t>(bits & kMasks[kind]) / kUnits[kind];
    if ((*at & kTime) == kTime) {
      time += Duration{static_cast<std::int64_t>(value)};
      continue;
    }
    Point& point = *next[*at & kTime]++;
    point.time = time;
    point.value = value;
  }
  used_ = 0;
  counts_ = {};
  time_ = {};
  return columns;
}

}  // namespace gputally
