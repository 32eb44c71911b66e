#include "store/point_log.h"

#include <cstring>

#include "core/processor.h"
#include "core/rounding.h"

namespace gputally {

void PointLog::turn_to(Time time, std::size_t& reserved) {
  const std::int64_t step = (time - std::exchange(time_, time)).count();
  step >= 0 ? put(kTime, Decimal{step}, reserved) : put(kTime, static_cast<double>(step), reserved);
  ++turns_;
}

void PointLog::put(std::size_t metric, double value, std::size_t& reserved) {
  for (const unsigned decimals : {0U, 3U, 6U}) {
    const double shifted = value * Decimal::kPowersOfTen[decimals];
    if (!(shifted >= 0 && shifted < Decimal::kPowersOfTen.back())) break;
    const Decimal number{nearest_integer(shifted), decimals};
    if (number.value() == value) return put(metric, number, reserved);
  }
  if (room_.size() - used_ < kLongestItem) reserved += grow();
  const std::uint64_t word = metric << kMetricAt;
  std::memcpy(&room_[used_], &word, kBeforeDouble);
  std::memcpy(&room_[used_ + kBeforeDouble], &value, sizeof value);
  used_ += kLongestItem;
}

std::size_t PointLog::grow() {
  const std::size_t growth = room_.size() / 8 + 64;
  room_.reserve(room_.size() + growth);
  room_.resize(room_.size() + growth);
  return growth;
}

Columns PointLog::take() {
  Columns columns;
  with_best_instructions([&] {
    Time time;
    for (const unsigned char *at = room_.data(), *const end = at + used_; at != end;) {
      std::uint64_t word = 0;
      std::memcpy(&word, at, sizeof word);
      const std::size_t more_bytes = word % (1U << kMetricAt);
      const std::size_t metric = word % (1U << kDecimalsAt) >> kMetricAt;
      const std::uint64_t digits = (word & ~std::uint64_t{0} >> (56 - 8 * more_bytes)) >> kDigitsAt;
      double value = Decimal{static_cast<std::int64_t>(digits),
                             static_cast<unsigned>(word >> kDecimalsAt) & kMostDecimals}
                         .value();
      if (more_bytes == 0) [[unlikely]] {
        std::memcpy(&value, at + kBeforeDouble, sizeof value);
        at += kLongestItem - 1;
      }
      at += more_bytes + 1;
      if (metric == kTime) {
        time += Duration{static_cast<std::int64_t>(value)};
        continue;
      }
      std::vector<Point>& points = columns[metric];
      if (points.empty()) points.reserve(turns_);
      points.push_back({time, value});
    }
  });
  used_ = turns_ = 0;
  time_ = {};
  return columns;
}

}  // namespace gputally
