#pragma once

#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "core/records.h"
#include "core/rounding.h"

namespace gputally {

// The points of one series, in the order they came, in about three bytes each. An import holds an
// hour of every series, and this is most of its memory.
class PointLog {
 public:
  // Gives the bytes by which it grew.
  std::size_t add(Metric metric, Point point) {
    const std::size_t growth = tags_at_ - values_end_ < kMostForPoint ? grow() : 0;
    ++counts_[index_of(metric)];
    if (point.time != time_)
      put(kTime, static_cast<double>((point.time - std::exchange(time_, point.time)).count()));
    put(index_of(metric), point.value);
    return growth;
  }
  // Leaves it empty, with its room.
  Columns take();

  [[nodiscard]] std::size_t count() const;
  [[nodiscard]] std::size_t bytes() const { return room_.size(); }

 private:
  // How a value is kept. A repeat is that of the metric's last point.
  enum Kind : std::uint8_t { kRepeat, kShort, kWhole, kThousandths, kMillionths, kDouble, kKinds };
  static constexpr std::array<std::size_t, kKinds> kWidths = {0, 2, 4, 3, 3, 8};
  static constexpr std::array<double, kKinds> kUnits = {1, 1, 1, 1e3, 1e6, 1};
  // In place of a metric: the value is the time of the points that follow, less the last.
  static constexpr std::size_t kTime = kMetrics.size();
  static_assert((kTime + 1) * kKinds <= 256, "a tag has the metric and the kind in one byte");
  // A time and a value, each written and read as a whole word, and their tags.
  static constexpr std::size_t kMostForPoint = 2 * (sizeof(double) + 1);

  void put(std::size_t metric, double value) {
    const auto put_as = [&](Kind kind, auto bytes) {
      unsigned char* const room = room_.data();
      const std::size_t at = std::exchange(values_end_, values_end_ + kWidths[kind]);
      room[--tags_at_] = static_cast<unsigned char>(metric * kKinds + kind);
      std::memcpy(room + at, &bytes, sizeof bytes);
    };
    if (std::exchange(lasts_[metric], value) == value) return put_as(kRepeat, char{});
    if (!(value >= 0 && value < 0x1p32)) return put_as(kDouble, value);
    if (const auto whole = static_cast<std::uint32_t>(value); whole == value)
      return put_as(whole < 0x1'0000 ? kShort : kWhole, whole);
    const Kind kind = value < 16 ? kMillionths : kThousandths;
    const std::int64_t units = nearest_integer(value * kUnits[kind]);
    if (units < 0x100'0000 && static_cast<double>(units) / kUnits[kind] == value)
      return put_as(kind, units);
    put_as(kDouble, value);
  }
  std::size_t grow();

  // Values fill it from the front and their tags from the back, so that a reader finds the next tag
  // without waiting for a width.
  std::vector<unsigned char> room_;
  std::size_t values_end_ = 0;
  std::size_t tags_at_ = 0;
  Time time_;  // Of the last point.
  std::array<std::uint32_t, kMetrics.size()> counts_{};
  std::array<double, kTime + 1> lasts_{};
};

}  // namespace gputally
