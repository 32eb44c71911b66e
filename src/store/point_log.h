#pragma once

#include <cstring>
#include <vector>

#include "core/records.h"

namespace gputally {

// The points of one series, in the order they came, in about five bytes each. An import holds an
// hour of every series, and this is most of its memory.
class PointLog {
 public:
  // Gives the bytes by which it grew.
  std::size_t add(Metric metric, Point point) {
    const std::size_t growth = room_.size() - used_ < kLongestEntry ? grow() : 0;
    unsigned char* at = room_.data() + used_;
    if (count_++ == 0 || point.time != time_) at = put_time(at, point.time);
    used_ = static_cast<std::size_t>(put_value(at, metric, point.value) - room_.data());
    return growth;
  }
  // Leaves it empty, with its room.
  Columns take();

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::size_t bytes() const { return room_.size(); }

 private:
  // An entry is a byte, with one of these above a metric's number, and then a value.
  enum Kind : std::uint8_t { kWhole, kMillionths, kDouble, kTime };
  static constexpr unsigned kMetricBits = 6;
  static_assert(kMetrics.size() <= 1U << kMetricBits);
  static constexpr std::size_t kLongestEntry = 2 * (1 + sizeof(double));
  static constexpr double kMillion = 1e6;
  static constexpr double kGreatest = 0xffff'fffe;

  static unsigned char* put(unsigned char* at, Kind kind, Metric metric, auto value) {
    *at = static_cast<unsigned char>(kind << kMetricBits | static_cast<unsigned>(metric));
    std::memcpy(at + 1, &value, sizeof value);
    return at + 1 + sizeof value;
  }
  static unsigned char* put_value(unsigned char* at, Metric metric, double value) {
    if (value >= 0 && value < kGreatest) {
      const bool is_small = value < kGreatest / kMillion;
      const double scale = is_small ? kMillion : 1;
      const auto units = static_cast<std::uint32_t>(
          value * scale + 0.5);  // NOLINT(bugprone-incorrect-roundings): checked below.
      if (units / scale == value) return put(at, is_small ? kMillionths : kWhole, metric, units);
    }
    return put(at, kDouble, metric, value);
  }
  unsigned char* put_time(unsigned char* at, Time time) {
    time_ = time;
    return put(at, kTime, {}, time.time_since_epoch().count());
  }
  std::size_t grow();

  std::vector<unsigned char> room_;
  std::size_t used_ = 0;
  std::size_t count_ = 0;
  Time time_;  // Of the last point.
};

}  // namespace gputally
