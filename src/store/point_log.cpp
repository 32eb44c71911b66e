#include "store/point_log.h"

#include <cstring>

namespace gputally {
namespace {

template <class T>
T take_value(const unsigned char*& at) {
  T value{};
  std::memcpy(&value, at, sizeof value);
  at += sizeof value;
  return value;
}

}  // namespace

std::size_t PointLog::grow() {
  const std::size_t before = room_.size();
  const std::size_t size = before + before / 8 + 64;
  room_.reserve(size);
  room_.resize(size);
  return size - before;
}

Columns PointLog::take() {
  const unsigned char* const end = room_.data() + used_;
  std::array<std::size_t, kMetrics.size()> counts{};
  for (const unsigned char* at = room_.data(); at < end;) {
    const unsigned kind = *at >> kMetricBits;
    if (kind != kTime) ++counts[*at % (1U << kMetricBits)];
    at += 1 + (kind >= kDouble ? sizeof(double) : sizeof(std::int32_t));
  }
  Columns columns;
  std::array<Point*, kMetrics.size()> next{};
  for (std::size_t metric = 0; metric < columns.size(); ++metric) {
    columns[metric].resize(counts[metric]);
    next[metric] = columns[metric].data();
  }
  Time time;
  for (const unsigned char* at = room_.data(); at < end;) {
    const unsigned tag = *at++;
    const unsigned kind = tag >> kMetricBits;
    if (kind == kTime) {
      time = Time{Duration{take_value<std::int64_t>(at)}};
      continue;
    }
    Point& point = *next[tag % (1U << kMetricBits)]++;
    point.time = time;
    point.value = kind == kDouble ? take_value<double>(at)
                                  : take_value<std::uint32_t>(at) / (kind == kWhole ? 1 : kMillion);
  }
  used_ = count_ = 0;
  return columns;
}

}  // namespace gputally
