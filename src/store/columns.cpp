#include "store/columns.h"

namespace gputally {

// Division is slow, and a number is often the one before it.
std::int64_t take_out_factor(std::span<std::int64_t> numbers) {
  std::int64_t factor = 0;
  for (std::int64_t last = 0; const std::int64_t number : numbers) {
    if (number == std::exchange(last, number)) continue;
    if (factor == 0 || number % factor != 0) factor = std::gcd(factor, number);
    if (factor == 1) break;
  }
  if (factor <= 1) return 1;
  for (std::int64_t last = 0, quotient = 0; std::int64_t& number : numbers) {
    if (number != std::exchange(last, number)) quotient = number / factor;
    number = quotient;
  }
  return factor;
}

}  // namespace gputally
