#include "store/point_log.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

namespace gputally {

std::size_t PointLog::grow() {
  const std::size_t growth = room_.size() / 8 + 64;
  room_.reserve(room_.size() + growth);
  room_.insert(room_.begin() + static_cast<std::ptrdiff_t>(tags_at_), growth, 0);
  tags_at_ += growth;
  return growth;
}

std::size_t PointLog::count() const {
  return std::accumulate(counts_.begin(), counts_.end(), std::size_t{0});
}

Columns PointLog::take() {
  Columns columns;
  std::array<Point*, kMetrics.size()> next{};
  for (std::size_t metric = 0; metric < columns.size(); ++metric) {
    columns[metric].resize(counts_[metric]);
    next[metric] = columns[metric].data();
  }
  static constexpr std::array<std::uint32_t, kKinds> kMasks = {0, 0xffff, 0xffff'ffff, 0xff'ffff,
                                                               0xff'ffff};
  lasts_ = {};
  Time time;
  const unsigned char* at = room_.data();
  const unsigned char* const last_tag = at + tags_at_;
  for (const unsigned char* tag = at + room_.size(); tag != last_tag;) {
    const unsigned metric = *--tag / kKinds;
    const unsigned kind = *tag % kKinds;
    std::uint64_t bits = 0;
    std::memcpy(&bits, at, sizeof bits);
    at += kWidths[kind];
    double& value = lasts_[metric];
    if (kind == kDouble) {
      value = std::bit_cast<double>(bits);
    } else if (kind != kRepeat) {
      value = (static_cast<std::uint32_t>(bits) & kMasks[kind]) / kUnits[kind];
    }
    if (metric == kTime) {
      time += Duration{static_cast<std::int64_t>(value)};
    } else {
      *next[metric]++ = {time, value};
    }
  }
  values_end_ = 0;
  tags_at_ = room_.size();
  time_ = {};
  counts_ = {};
  lasts_ = {};
  return columns;
}

}  // namespace gputally
