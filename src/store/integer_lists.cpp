#include "store/integer_lists.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "store/binary.h"

namespace gputally {
namespace {

constexpr std::size_t kGroupSize = 16;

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

}  // namespace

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

}  // namespace gputally
