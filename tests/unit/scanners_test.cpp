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

TYPED_TEST(Scanners, TakeOnlyAPlainNumberBeforeASpace) {
  const auto length_of = [](const std::string& text) {
    return TypeParam::number_at(padded(text).data()).length;
  };
  for (const std::string text : {"0", "5.", "1.5", "123456789012345", "1234567890123.5"})
    EXPECT_EQ(length_of(text + " 1.5 2"), text.size()) << text;
  for (const std::string text : {"", "1.5.2", "1..", "1e9", "12:", "12/", "12\xb5", "12\n", ".5",
                                 "-1", "NaN", "1234567890123456", "12345678901234.5"})
    EXPECT_EQ(length_of(text + " 1"), 0U) << text;
  EXPECT_EQ(length_of("12"), 0U);
}

TYPED_TEST(Scanners, GiveWhatAFullParserDoes) {
  Random random(1);
  for (int round = 0; round < 100'000; ++round) {
    std::string text(1 + random.below(18), '0');
    for (char& digit : text) digit = static_cast<char>('0' + random.below(10));
    if (const std::size_t point = random.below(2 * text.size()); point > 0 && point < text.size())
      text[point] = '.';
    const auto [number, length] = TypeParam::number_at(padded(text + " 17").data());
    ASSERT_EQ(length, text.size() <= ScannedNumber::kLongest ? text.size() : 0) << text;
    ASSERT_EQ(number.value(), length > 0 ? to_number(text) : 0) << text;
  }
}

TYPED_TEST(Scanners, NoticeOneByteAnywhereInATextAndNoneAfterIt) {
  for (std::size_t size = 0; size < 100; ++size) {
    const std::string wanted = padded(std::string(size, 'a'));
    for (std::size_t at = 0; at <= size; ++at) {
      std::string text = wanted;
      text[at] = 'b';
      ASSERT_EQ(TypeParam::misfit(text.data(), {wanted.data(), size}) == 0, at == size) << size;
      if (size > kScanPadding) continue;
      ASSERT_EQ(TypeParam::short_misfit(text.data(), {wanted.data(), size}) == 0, at == size)
          << size;
    }
  }
}

}  // namespace
}  // namespace gputally
