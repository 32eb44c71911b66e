#pragma once

#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "core/records.h"
#include "core/rounding.h"

namespace gputally {

// The points of one series, in the order they came, in about four bytes each. An import holds an
// hour of every series, and this is most of its memory.
class PointLog {
 public:
  // Gives the bytes by which it grew.
  std::size_t add(Metric metric, Point point) {
    const std::size_t growth = room_.size() - used_ < kLongestEntry ? grow() : 0;
    unsigned char* at = room_.data() + used_;
    ++counts_[index_of(metric)];
    if (point.time != time_) at = put_time(at, point.time);
    used_ = static_cast<std::size_t>(put_value(at, static_cast<unsigned>(metric), point.value) -
                                     room_.data());
    return growth;
  }
  // Leaves it empty, with its room.
  Columns take();

  [[nodiscard]] std::size_t count() const;
  [[nodiscard]] std::size_t bytes() const { return room_.size(); }

 private:
  // An entry is a byte, with one of these above a metric's number, and then a value.
  enum Kind : std::uint8_t { kByte, kWhole, kMillionths, kDouble };
  static constexpr std::array<std::size_t, 4> kWidths = {1, 3, 4, 8};
  static constexpr unsigned kMetricBits = 6;
  // In place of a metric: the value is the time of the entries that follow, less the last.
  static constexpr unsigned kTime = (1U << kMetricBits) - 1;
  static_assert(kMetrics.size() <= kTime);
  static constexpr std::size_t kLongestEntry = 2 * (1 + sizeof(double));
  static constexpr double kMillion = 1e6;

  // It may write past the entry.
  static unsigned char* put(unsigned char* at, Kind kind, unsigned metric, auto value) {
    *at = static_cast<unsigned char>(kind << kMetricBits | metric);
    std::memcpy(at + 1, &value, sizeof value);
    return at + 1 + kWidths[kind];
  }
  static unsigned char* put_value(unsigned char* at, unsigned metric, double value) {
    if (!(value >= 0 && value < 0x1p24)) return put(at, kDouble, metric, value);
    if (const auto whole = static_cast<std::uint32_t>(value); whole == value)
      return put(at, whole < 256 ? kByte : kWhole, metric, whole);
    const auto units = static_cast<std::uint32_t>(nearest_integer(value * kMillion));
    return units / kMillion == value ? put(at, kMillionths, metric, units)
                                     : put(at, kDouble, metric, value);
  }
  unsigned char* put_time(unsigned char* at, Time time) {
    return put_value(at, kTime, static_cast<double>((time - std::exchange(time_, time)).count()));
  }
  std::size_t grow();

  std::vector<unsigned char> room_;
  std::size_t used_ = 0;
  std::array<std::uint32_t, kMetrics.size()> counts_{};
  Time time_;  // Of the last point.
};

}  // namespace gputally
