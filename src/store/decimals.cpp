#include "store/decimals.h"

#include <array>
#include <bit>
#include <cmath>
#include <utility>

namespace gputally {
namespace {

constexpr std::array<double, kRawBits> kPowersOfTen = {1.0, 1e1, 1e2, 1e3, 1e4,
                                                       1e5, 1e6, 1e7, 1e8, 1e9};

double from_integer(std::uint64_t value, std::size_t decimals) {
  if (decimals == 0) return static_cast<double>(as_signed(value));
  return decimals == kRawBits ? std::bit_cast<double>(value)
                              : static_cast<double>(as_signed(value)) / kPowersOfTen[decimals];
}

inline bool to_integer(double value, std::size_t decimals, std::uint64_t& integer) {
  if (decimals == kRawBits) {
    integer = std::bit_cast<std::uint64_t>(value);
    return true;
  }
  const double shifted = value * kPowersOfTen[decimals];
  if (std::abs(shifted) > 0x1p53) return false;
  integer =
      static_cast<std::uint64_t>(static_cast<std::int64_t>(shifted + std::copysign(0.5, shifted)));
  return from_integer(integer, decimals) == value;
}

Time time_of(std::uint64_t stamp) { return Time{Duration{as_signed(stamp)}}; }

// Gives the first point that needs more decimals, or null.
const Point* convert(std::span<const Point> points, auto decimals, Integers& blanks,
                     Integers& values) {
  blanks.clear();
  values.resize(points.size());
  std::uint64_t* next = values.data();
  for (const Point& point : points) {
    if (is_blank(point.value)) {
      blanks.push_back(static_cast<std::uint64_t>(&point - points.data()));
    } else if (!to_integer(point.value, decimals, *next++)) {
      return &point;
    }
  }
  values.resize(points.size() - blanks.size());
  return nullptr;
}

}  // namespace

std::size_t to_integers(std::span<const Point> points, Integers& blanks, Integers& values) {
  // Most readings are whole, and a loop that is compiled for them has no division.
  constexpr std::integral_constant<std::size_t, 0> kWhole;
  std::size_t decimals = 0;
  for (const Point* misfit = convert(points, kWhole, blanks, values); misfit != nullptr;
       misfit = convert(points, decimals, blanks, values)) {
    for (std::uint64_t unused = 0; !to_integer(misfit->value, ++decimals, unused);) {
    }
  }
  return decimals;
}

void add_points(std::vector<Point>& points, const Integers& times, const Integers& blanks,
                const Integers& values, std::size_t decimals) {
  points.resize(points.size() + times.size());
  Point* point = points.data() + points.size() - times.size();
  const std::uint64_t* time = times.data();
  const std::uint64_t* value = values.data();
  const auto add_readings = [&](std::uint64_t count) {
    if (std::cmp_greater(count, values.data() + values.size() - value)) throw_damaged_blob();
    const auto add_each = [&](auto&& read) {
      for (const Point* const end = point + count; point < end; ++point) {
        point->time = time_of(*time++);
        point->value = read(*value++);
      }
    };
    if (decimals == 0) return add_each([](std::uint64_t whole) { return from_integer(whole, 0); });
    add_each([decimals](std::uint64_t integer) { return from_integer(integer, decimals); });
  };
  for (const std::uint64_t blank : blanks) {
    add_readings(blank - static_cast<std::uint64_t>(time - times.data()));
    *point++ = {time_of(*time++), kBlank};
  }
  add_readings(static_cast<std::uint64_t>(values.data() + values.size() - value));
}

}  // namespace gputally
