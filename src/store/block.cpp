#include "store/block.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "store/binary.h"
#include "store/integer_lists.h"

namespace gputally {
namespace {

constexpr std::size_t kMostPoints = 3'600'000;  // One for each millisecond.
constexpr std::array kPowersOfTen = {1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
// In place of a count of decimals: the values are the bits of doubles.
constexpr std::size_t kRawBits = kPowersOfTen.size();

std::size_t take_count(std::string_view& in, std::size_t greatest) {
  const __uint128_t count = take_unsigned(in);
  if (count > greatest) throw_damaged_blob();
  return static_cast<std::size_t>(count);
}

double from_integer(std::uint64_t value, std::size_t decimals) {
  if (decimals == 0) return static_cast<double>(as_signed(value));
  return decimals == kRawBits ? std::bit_cast<double>(value)
                              : static_cast<double>(as_signed(value)) / kPowersOfTen[decimals];
}

// Readings were printed with a few decimals, so most are small integers in disguise.
std::optional<Integers> to_integers(const std::vector<Point>& points, std::size_t decimals) {
  Integers values;
  values.reserve(points.size());
  for (const Point& point : points) {
    if (is_blank(point.value)) continue;
    if (decimals == kRawBits) {
      values.push_back(std::bit_cast<std::uint64_t>(point.value));
      continue;
    }
    const double shifted = point.value * kPowersOfTen[decimals];
    if (std::abs(shifted) > 0x1p53) return std::nullopt;
    values.push_back(static_cast<std::uint64_t>(
        static_cast<std::int64_t>(shifted + std::copysign(0.5, shifted))));
    if (from_integer(values.back(), decimals) != point.value) return std::nullopt;
  }
  return values;
}

void put_values(std::string& out, const std::vector<Point>& points) {
  Integers blanks;
  for (std::size_t at = 0; at < points.size(); ++at) {
    if (is_blank(points[at].value)) blanks.push_back(at);
  }
  put_unsigned(out, blanks.size());
  put_integers(out, blanks);
  for (std::size_t decimals = 0;; ++decimals) {
    if (auto values = to_integers(points, decimals)) {
      put_unsigned(out, decimals);
      put_integers(out, *values);
      return;
    }
  }
}

void take_points(std::string_view& in, const Integers& times, std::vector<Point>& points) {
  const Integers blanks = take_integers(in, take_count(in, times.size()));
  const std::size_t decimals = take_count(in, kRawBits);
  const Integers values = take_integers(in, times.size() - blanks.size());
  if (blanks.empty()) {
    points.resize(points.size() + times.size());
    Point* point = points.data() + points.size() - times.size();
    for (std::size_t at = 0; at < times.size(); ++at)
      *point++ = {Time{Duration{as_signed(times[at])}}, from_integer(values[at], decimals)};
    return;
  }
  auto blank = blanks.begin();
  auto value = values.begin();
  for (std::size_t at = 0; at < times.size(); ++at) {
    const bool is_reading = blank == blanks.end() || *blank != at;
    if (is_reading && value == values.end()) throw_damaged_blob();
    points.push_back({Time{Duration{as_signed(times[at])}},
                      is_reading ? from_integer(*value++, decimals) : kBlank});
    if (!is_reading) ++blank;
  }
}

}  // namespace

std::string encode_block(const Columns& columns) {
  std::string out;
  Integers last_times;
  for (std::size_t metric = 0; metric < columns.size(); ++metric) {
    if (columns[metric].empty()) continue;
    put_unsigned(out, metric);
    const auto stamp_of = [](const Point& point) {
      return static_cast<std::uint64_t>(point.time.time_since_epoch().count());
    };
    // A count of zero: the same times as the column before.
    const bool same_times = std::ranges::equal(columns[metric], last_times, {}, stamp_of);
    put_unsigned(out, same_times ? 0 : columns[metric].size());
    if (!same_times) {
      last_times.resize(columns[metric].size());
      std::ranges::transform(columns[metric], last_times.begin(), stamp_of);
      put_integers(out, last_times);
    }
    put_values(out, columns[metric]);
  }
  return compress(out);
}

void decode_block(std::string_view blob, Columns& columns) {
  const std::string bytes = decompress(blob);
  Integers times;
  for (std::string_view in = bytes; !in.empty();) {
    const std::size_t metric = take_count(in, columns.size() - 1);
    if (const std::size_t count = take_count(in, kMostPoints); count > 0)
      times = take_integers(in, count);
    take_points(in, times, columns[metric]);
  }
}

void merge_block(std::string_view blob, Columns& columns) {
  decode_block(blob, columns);
  put_in_order(columns);
}

void put_in_order(Columns& columns) {
  for (const MetricInfo& metric : kMetrics)
    keep_one_per_time(columns[index_of(metric.metric)], metric.metric);
}

}  // namespace gputally
