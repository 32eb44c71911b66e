#pragma once

// Packs any struct that lists its `fields`. Only derived data is kept this way, so the encoding may
// change freely, along with kLedgerVersion.

#include <cmath>
#include <cstdint>
#include <ranges>
#include <vector>

#include "core/metric.h"
#include "core/time.h"
#include "store/binary.h"

namespace gputally {

// A double keeps four decimals. One that is blank or huge is packed as an odd number.
constexpr double kPackedPrecision = 1e4;
constexpr double kGreatestPacked = 1e14;

struct Slice;
void pack_into(std::string& out, const std::vector<Slice>& slices);
void unpack_from(std::string_view& in, std::vector<Slice>& slices);

// They come back in order of line.
struct Entry;
void pack_into(std::string& out, const std::vector<Entry>& entries);
void unpack_from(std::string_view& in, std::vector<Entry>& entries);

template <class T>
concept HasFields = requires(T& value) { T::fields(value); };
template <class T>
concept IsOptional = requires(T& value) { value.has_value(); };

template <class T>
void pack_into(std::string& out, const T& value) {
  if constexpr (std::is_same_v<T, Span>) {
    pack_into(out, value.from);
    pack_into(out, value.to - value.from);
  } else if constexpr (std::is_same_v<T, double>) {
    put_signed(out,
               std::abs(value) < kGreatestPacked ? 2 * std::llround(value * kPackedPrecision) : 1);
  } else if constexpr (HasFields<T>) {
    std::apply([&](const auto&... fields) { (pack_into(out, fields), ...); }, T::fields(value));
  } else if constexpr (IsOptional<T>) {
    pack_into(out, value.has_value());
    if (value) pack_into(out, *value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    put_unsigned(out, value.size());
    out += value;
  } else if constexpr (std::ranges::range<T>) {
    if constexpr (requires(T list) { list.resize(0); }) put_unsigned(out, value.size());
    for (const auto& item : value) pack_into(out, item);
  } else if constexpr (std::is_same_v<T, Time>) {
    pack_into(out, value.time_since_epoch());
  } else if constexpr (std::is_same_v<T, Duration>) {
    put_signed(out, value.count());
  } else {
    put_signed(out, static_cast<__int128_t>(value));
  }
}

template <class T>
void unpack_from(std::string_view& in, T& value) {
  if constexpr (std::is_same_v<T, Span>) {
    unpack_from(in, value.from);
    value.to = value.from + Duration{static_cast<std::int64_t>(take_signed(in))};
  } else if constexpr (std::is_same_v<T, double>) {
    const auto twice = static_cast<std::int64_t>(take_signed(in));
    value = twice == 1 ? kBlank : static_cast<double>(twice) / (2 * kPackedPrecision);
  } else if constexpr (HasFields<T>) {
    std::apply([&](auto&... fields) { (unpack_from(in, fields), ...); }, T::fields(value));
  } else if constexpr (IsOptional<T>) {
    if (take_signed(in) != 0) unpack_from(in, value.emplace());
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = take_bytes(in, static_cast<std::size_t>(take_unsigned(in)));
  } else if constexpr (std::ranges::range<T>) {
    if constexpr (requires { value.resize(0); }) {
      const __uint128_t size = take_unsigned(in);
      if (size > in.size()) throw_damaged_blob();
      value.resize(static_cast<std::size_t>(size));
    }
    for (auto& item : value) unpack_from(in, item);
  } else if constexpr (std::is_same_v<T, Time> || std::is_same_v<T, Duration>) {
    value = T{Duration{static_cast<std::int64_t>(take_signed(in))}};
  } else {
    value = static_cast<T>(take_signed(in));
  }
}

template <class T>
std::string pack(const T& value) {
  std::string bytes;
  pack_into(bytes, value);
  return compress_if_long(bytes);
}

template <class T>
T unpack(std::string_view blob) {
  const std::string bytes = decompress(blob);
  std::string_view rest = bytes;
  T value{};
  unpack_from(rest, value);
  return value;
}

}  // namespace gputally
