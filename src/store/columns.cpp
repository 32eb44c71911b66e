#include "store/columns.h"

#include "core/rounding.h"

namespace gputally {
namespace {

// Dividing integers is slow. If the number is a small multiple of the factor, this gives which.
std::int64_t guess_quotient(std::int64_t number, double inverse) {
  constexpr double kSmall = 0x1p50;
  const auto value = static_cast<double>(number);
  return std::abs(value) < kSmall ? nearest_integer(value * inverse) : 0;
}

}  // namespace

std::int64_t take_out_factor(std::span<std::int64_t> numbers) {
  std::int64_t factor = 0;
  double inverse = 0;
  for (const std::int64_t number : numbers) {
    if (guess_quotient(number, inverse) * factor == number) continue;
    factor = std::gcd(factor, number);
    if (factor == 1) break;
    inverse = 1 / static_cast<double>(factor);
  }
  if (factor <= 1) return 1;
  for (std::int64_t& number : numbers) {
    const std::int64_t guess = guess_quotient(number, inverse);
    number = guess * factor == number ? guess : number / factor;
  }
  return factor;
}

}  // namespace gputally
