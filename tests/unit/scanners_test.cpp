#include "formats/text/scanners.h"

#include <gtest/gtest.h>

#include <string>

#include "simulate/random.h"

namespace gputally {
namespace {

template <class Scanner>
class Scanners : public testing::Test {
  void SetUp() override {
    if (!std::is_same_v<Scanner, PlainScanner> && !has_avx2())
      GTEST_SKIP() << "this processor has no AVX2";
  }
};
using Both = testing::Types<PlainScanner, Avx2Scanner>;
TYPED_TEST_SUITE(Scanners, Both);

std::string padded(const std::string& text) { return text + std::string(kScanPadding, '\0'); }

TYPED_TEST(Scanners, TakeJustThePlainStartOfANumber) {
  for (const auto& [text, length] :
       std::initializer_list<std::pair<const char*, unsigned>>{{"0 1", 1},
                                                               {"5. 1", 2},
                                                               {"1.5.2", 3},
                                                               {"1e9", 1},
                                                               {"12:", 2},
                                                               {"12/", 2},
                                                               {"12\xb5", 2},
                                                               {"1234567890123456", 15},
                                                               {"123456789012345.6", 15},
                                                               {"12345678901234.56", 15},
                                                               {".5", 0},
                                                               {"-1", 0},
                                                               {"NaN", 0}})
    EXPECT_EQ(TypeParam::number_at(padded(text).data()).length, length) << text;
}

TYPED_TEST(Scanners, GiveWhatAFullParserDoes) {
  Random random(1);
  for (int round = 0; round < 100'000; ++round) {
    std::string text(1 + random.below(18), '0');
    for (char& digit : text) digit = static_cast<char>('0' + random.below(10));
    if (const std::size_t point = random.below(2 * text.size()); point > 0 && point < text.size())
      text[point] = '.';
    const auto [number, length] = TypeParam::number_at(padded(text + " 17").data());
    ASSERT_EQ(length, std::min<std::size_t>(text.size(), ScannedNumber::kLongest)) << text;
    ASSERT_EQ(number.value(), to_number(text.substr(0, length))) << text;
  }
}

TYPED_TEST(Scanners, NoticeOneByteAnywhereInATextAndNoneAfterIt) {
  for (std::size_t size = 0; size < 100; ++size) {
    const std::string wanted = padded(std::string(size, 'a'));
    for (std::size_t at = 0; at <= size; ++at) {
      std::string text = wanted;
      text[at] = 'b';
      ASSERT_EQ(TypeParam::has_at(text.data(), {wanted.data(), size}), at == size) << size;
    }
  }
}

}  // namespace
}  // namespace gputally
