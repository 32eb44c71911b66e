#include "store/block.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "store/binary.h"

namespace gputally {
namespace {

// Unsigned, so that differences wrap around and never overflow.
using Integers = std::vector<std::uint64_t>;

constexpr std::size_t kGroupSize = 16;
constexpr std::size_t kMostPoints = 3'600'000;  // One for each millisecond.
constexpr std::array kPowersOfTen = {1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
// In place of a count of decimals: the values are the bits of doubles.
constexpr std::size_t kRawBits = kPowersOfTen.size();

std::int64_t as_signed(std::uint64_t value) { return static_cast<std::int64_t>(value); }

// Each group has its least value, then every excess over that in as few bits as the greatest needs.
struct Frame {
  std::uint64_t least = 0;
  unsigned width = 0;
};

Frame frame_of(std::span<const std::uint64_t> group) {
  std::int64_t least = as_signed(group.front());
  std::int64_t greatest = least;
  for (const std::uint64_t value : group) {
    least = std::min(least, as_signed(value));
    greatest = std::max(greatest, as_signed(value));
  }
  return {static_cast<std::uint64_t>(least),
          static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(greatest) -
                                               static_cast<std::uint64_t>(least)))};
}

std::size_t size_of_signed(std::uint64_t value) {
  return std::max<std::size_t>(
      (std::bit_width(value << 1 ^ static_cast<std::uint64_t>(as_signed(value) >> 63)) + 6) / 7, 1);
}

std::size_t size_of_groups(std::span<const std::uint64_t> values) {
  std::size_t size = 0;
  for (; !values.empty(); values = values.subspan(std::min(kGroupSize, values.size()))) {
    const auto group = values.first(std::min(kGroupSize, values.size()));
    const Frame frame = frame_of(group);
    size += size_of_signed(frame.least) + 1 + (group.size() * frame.width + 7) / 8;
  }
  return size;
}

static_assert(std::endian::native == std::endian::little, "bits are packed a word at a time");

void put_groups(std::string& out, std::span<const std::uint64_t> values) {
  for (; !values.empty(); values = values.subspan(std::min(kGroupSize, values.size()))) {
    const auto group = values.first(std::min(kGroupSize, values.size()));
    const auto [least, width] = frame_of(group);
    put_signed(out, as_signed(least));
    put_unsigned(out, width);
    if (width == 0) continue;
    std::array<std::uint64_t, kGroupSize + 1> words{};
    unsigned bit = 0;
    for (const std::uint64_t value : group) {
      words[bit / 64] |= (value - least) << bit % 64;
      words[bit / 64 + 1] = (value - least) >> 1 >> (63 - bit % 64);
      bit += width;
    }
    out.append(reinterpret_cast<const char*>(words.data()), (bit + 7) / 8);
  }
}

void take_groups(std::string_view& in, std::span<std::uint64_t> values) {
  for (; !values.empty(); values = values.subspan(std::min(kGroupSize, values.size()))) {
    const auto group = values.first(std::min(kGroupSize, values.size()));
    const auto least = static_cast<std::uint64_t>(take_signed(in));
    const auto width = static_cast<unsigned>(take_unsigned(in));
    if (width > 64) throw_damaged_blob();
    if (width == 0) {
      std::ranges::fill(group, least);
      continue;
    }
    std::array<std::uint64_t, kGroupSize + 1> words{};
    const std::string_view bytes = take_bytes(in, (group.size() * width + 7) / 8);
    std::memcpy(words.data(), bytes.data(), bytes.size());
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - width);
    unsigned bit = 0;
    for (std::uint64_t& value : group) {
      value = least +
              ((words[bit / 64] >> bit % 64 | words[bit / 64 + 1] << 1 << (63 - bit % 64)) & mask);
      bit += width;
    }
  }
}

// As they are, or as the first and then differences: whichever is shorter.
void put_integers(std::string& out, const Integers& values) {
  if (values.empty()) return;
  Integers steps(values.size() - 1);
  for (std::size_t i = 0; i < steps.size(); ++i) steps[i] = values[i + 1] - values[i];
  const bool stepped =
      size_of_signed(values.front()) + size_of_groups(steps) < size_of_groups(values);
  put_unsigned(out, stepped ? 1 : 0);
  if (stepped) put_signed(out, as_signed(values.front()));
  put_groups(out, stepped ? steps : values);
}

Integers take_integers(std::string_view& in, std::size_t count) {
  Integers values(count);
  if (count == 0) return values;
  const bool stepped = take_unsigned(in) != 0;
  if (stepped) values.front() = static_cast<std::uint64_t>(take_signed(in));
  take_groups(in, std::span(values).subspan(stepped ? 1 : 0));
  for (std::size_t i = 1; stepped && i < count; ++i) values[i] += values[i - 1];
  return values;
}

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
