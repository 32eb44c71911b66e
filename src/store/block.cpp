#include "store/block.h"

#include <bit>
#include <cmath>
#include <span>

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
void put_groups(std::string& out, std::span<const std::uint64_t> values) {
  for (; !values.empty(); values = values.subspan(std::min(kGroupSize, values.size()))) {
    const auto group = values.first(std::min(kGroupSize, values.size()));
    const auto [least, greatest] = std::ranges::minmax(group, {}, as_signed);
    const auto width = static_cast<unsigned>(std::bit_width(greatest - least));
    put_signed(out, as_signed(least));
    put_unsigned(out, width);
    __uint128_t bits = 0;
    unsigned held = 0;
    for (const std::uint64_t value : group) {
      bits |= static_cast<__uint128_t>(value - least) << held;
      for (held += width; held >= 8; held -= 8, bits >>= 8) out += static_cast<char>(bits);
    }
    if (held > 0) out += static_cast<char>(bits);
  }
}

void take_groups(std::string_view& in, std::span<std::uint64_t> values) {
  for (; !values.empty(); values = values.subspan(std::min(kGroupSize, values.size()))) {
    const auto group = values.first(std::min(kGroupSize, values.size()));
    const auto least = static_cast<std::uint64_t>(take_signed(in));
    const auto width = static_cast<unsigned>(take_unsigned(in));
    if (width > 64) throw_damaged_blob();
    const auto* byte = take_bytes(in, (group.size() * width + 7) / 8).begin();
    __uint128_t bits = 0;
    unsigned held = 0;
    for (std::uint64_t& value : group) {
      for (; held < width; held += 8)
        bits |= static_cast<__uint128_t>(static_cast<unsigned char>(*byte++)) << held;
      value = least + static_cast<std::uint64_t>(bits & ((__uint128_t{1} << width) - 1));
      bits >>= width;
      held -= width;
    }
  }
}

// As they are, or as the first and then differences: whichever is shorter.
void put_integers(std::string& out, Integers values) {
  if (values.empty()) return;
  std::string plain(1, '\0');
  put_groups(plain, values);
  std::string stepped(1, '\1');
  put_signed(stepped, as_signed(values.front()));
  for (std::size_t i = values.size() - 1; i > 0; --i) values[i] -= values[i - 1];
  put_groups(stepped, std::span(values).subspan(1));
  out += stepped.size() < plain.size() ? stepped : plain;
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
    values.push_back(static_cast<std::uint64_t>(std::llrint(shifted)));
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
  put_integers(out, std::move(blanks));
  for (std::size_t decimals = 0;; ++decimals) {
    if (auto values = to_integers(points, decimals)) {
      put_unsigned(out, decimals);
      put_integers(out, std::move(*values));
      return;
    }
  }
}

void take_points(std::string_view& in, const Integers& times, std::vector<Point>& points) {
  const Integers blanks = take_integers(in, take_count(in, times.size()));
  const std::size_t decimals = take_count(in, kRawBits);
  const Integers values = take_integers(in, times.size() - blanks.size());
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
    Integers times;
    times.reserve(columns[metric].size());
    for (const Point& point : columns[metric])
      times.push_back(static_cast<std::uint64_t>(point.time.time_since_epoch().count()));
    // A count of zero: the same times as the column before.
    put_unsigned(out, times == last_times ? 0 : times.size());
    if (times != last_times) put_integers(out, times);
    put_values(out, columns[metric]);
    last_times = std::move(times);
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

}  // namespace gputally
