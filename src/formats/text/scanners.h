#pragma once

// Two ways to match the parts of a line that is expected: plain, and with AVX2. They give the same
// answers.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/decimal.h"
#include "core/processor.h"
#include "core/text.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace gputally {

// A scanner may read this far past the end of a text, and of what it is compared with.
constexpr std::size_t kScanPadding = 32;

// Digits with at most one point, which is not first. Of a longer number it is just the start, so
// check what follows.
struct ScannedNumber {
  static constexpr unsigned kLongest = Decimal::kMostDigits;

  Decimal number;
  unsigned length = 0;  // Zero if there is none.
};

struct PlainScanner {
  static bool has_at(const char* text, std::string_view wanted) {
    return std::string_view(text, wanted.size()) == wanted;
  }

  static ScannedNumber number_at(const char* text) {
    ScannedNumber found;
    for (bool after_point = false; found.length < ScannedNumber::kLongest; ++found.length) {
      const char next = text[found.length];
      if (is_digit(next)) {
        found.number.digits = 10 * found.number.digits + (next - '0');
        found.number.decimals += after_point ? 1 : 0;
      } else if (next == '.' && found.length > 0 && !after_point) {
        after_point = true;
      } else {
        break;
      }
    }
    return found;
  }
};

#ifdef __x86_64__

class Avx2Scanner {
 public:
  GPUTALLY_AVX2 static bool has_at(const char* text, std::string_view wanted) {
    std::size_t at = 0;
    std::uint32_t different = 0;
    for (; at + kScanPadding < wanted.size(); at += kScanPadding)
      different |= differences(text + at, wanted.data() + at);
    return (different | _bzhi_u32(differences(text + at, wanted.data() + at),
                                  static_cast<unsigned>(wanted.size() - at))) == 0;
  }

  GPUTALLY_AVX2 static ScannedNumber number_at(const char* text) {
    const __m128i digits = _mm_xor_si128(load(text), _mm_set1_epi8('0'));
    const unsigned others =
        static_cast<unsigned>(_mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(0x80 - 10)))) |
        ~0U << ScannedNumber::kLongest;
    const unsigned whole = _tzcnt_u32(others);
    if (whole == 0) return {};
    const unsigned points = text[whole] == '.' && whole < ScannedNumber::kLongest ? 1 : 0;
    const unsigned length = _tzcnt_u32(others & (others - points));

    // The digits move to the right, and join into numbers of two, then four, then eight.
    __m128i joined = _mm_shuffle_epi8(digits, load(kAlignments[whole][length].data()));
    joined = _mm_maddubs_epi16(joined, _mm_set1_epi16(1 << 8 | 10));
    joined = _mm_madd_epi16(joined, _mm_set1_epi32(1 << 16 | 100));
    joined = _mm_madd_epi16(_mm_packs_epi32(joined, joined), _mm_set1_epi32(1 << 16 | 10'000));
    const std::int64_t halves = _mm_cvtsi128_si64(joined);
    return {{(halves & 0xffff'ffff) * 100'000'000 + (halves >> 32), length - whole - points},
            length};
  }

 private:
  // By the digits before the point, and the length: where each byte of the number comes from. A
  // negative place gives zero.
  static constexpr auto kAlignments = [] {
    std::array<std::array<std::array<char, 16>, 16>, 16> all{};
    for (int whole = 0; whole < 16; ++whole) {
      for (int length = whole; length < 16; ++length) {
        for (int at = 0; at < 16; ++at) {
          const int from = at + length - 16;
          all[whole][length][at] = static_cast<char>(from - (whole < length && from <= whole));
        }
      }
    }
    return all;
  }();

  static __m128i load(const char* bytes) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes));
  }
  // A bit for each byte.
  GPUTALLY_AVX2 static std::uint32_t differences(const char* a, const char* b) {
    return ~static_cast<std::uint32_t>(_mm256_movemask_epi8(
        _mm256_cmpeq_epi8(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(a)),
                          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(b)))));
  }
};

#else
using Avx2Scanner = PlainScanner;
#endif

}  // namespace gputally
