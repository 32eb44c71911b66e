#include "store/point_log.h"

#include <cmath>
#include <cstring>
#include <limits>

namespace gputally {
namespace {

// An entry is a byte, with one of these above a metric's number, and then a value.
enum Kind : std::uint8_t { kWhole, kMillionths, kDouble, kTime };
constexpr unsigned kMetricBits = 6;
static_assert(kMetrics.size() <= 1U << kMetricBits);

constexpr double kMillion = 1e6;
constexpr double kGreatest = std::numeric_limits<std::int32_t>::max() - 1;

template <class T>
T take_value(const unsigned char*& at) {
  T value{};
  std::memcpy(&value, at, sizeof value);
  at += sizeof value;
  return value;
}

}  // namespace

void PointLog::put(unsigned tag, auto value) {
  if (used_ + 1 + sizeof value > room_.size()) {
    const std::size_t size = used_ + used_ / 8 + 64;
    room_.reserve(size);
    room_.resize(size);
  }
  unsigned char* const at = room_.data() + used_;
  used_ += 1 + sizeof value;
  *at = static_cast<unsigned char>(tag);
  std::memcpy(at + 1, &value, sizeof value);
}

void PointLog::add(Metric metric, Point point) {
  if (count_++ == 0 || point.time != time_)
    put(kTime << kMetricBits, point.time.time_since_epoch().count());
  time_ = point.time;
  const auto tag = [&](Kind kind) { return kind << kMetricBits | static_cast<unsigned>(metric); };
  const double value = point.value;
  if (value >= 0 && value < kGreatest / kMillion) {
    const auto millionths = static_cast<std::int32_t>(
        value * kMillion + 0.5);  // NOLINT(bugprone-incorrect-roundings): checked below.
    if (millionths / kMillion == value) return put(tag(kMillionths), millionths);
  } else if (std::abs(value) < kGreatest && value == static_cast<std::int32_t>(value)) {
    return put(tag(kWhole), static_cast<std::int32_t>(value));
  }
  put(tag(kDouble), value);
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
                                  : take_value<std::int32_t>(at) / (kind == kWhole ? 1 : kMillion);
  }
  used_ = count_ = 0;
  return columns;
}

}  // namespace gputally
