#include "store/early_block.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "store/decimals.h"

namespace gputally {
namespace {

constexpr std::size_t kGroupSize = 16;

std::size_t take_count(std::string_view& in, std::size_t greatest) {
  const __uint128_t count = take_unsigned(in);
  if (count > greatest) throw_damaged_blob();
  return static_cast<std::size_t>(count);
}

// Each group has its least value, a width, and every excess over the least in that many bits.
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

Integers take_list(std::string_view& in, std::size_t count) {
  Integers values(count);
  if (count == 0) return values;
  const bool stepped = take_unsigned(in) != 0;
  if (stepped) values.front() = static_cast<std::uint64_t>(take_signed(in));
  take_groups(in, std::span(values).subspan(stepped ? 1 : 0));
  for (std::size_t i = 1; stepped && i < count; ++i) values[i] += values[i - 1];
  return values;
}

void take_points(std::string_view& in, const Integers& times, std::vector<Point>& points) {
  const Integers blanks = take_list(in, take_count(in, times.size()));
  const std::size_t decimals = take_count(in, kRawBits);
  add_points(points, times, blanks, take_list(in, times.size() - blanks.size()), decimals);
}

}  // namespace

void decode_early_block(std::string_view blob, Columns& columns) {
  const std::string bytes = decompress(blob);
  Integers times;
  for (std::string_view in = bytes; !in.empty();) {
    const std::size_t metric = take_count(in, columns.size() - 1);
    if (const std::size_t count = take_count(in, kMostPoints); count > 0)
      times = take_list(in, count);
    take_points(in, times, columns[metric]);
  }
}

}  // namespace gputally
