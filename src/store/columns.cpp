#include "store/columns.h"

namespace gputally {

std::int64_t take_out_factor(std::span<std::int64_t> numbers) {
  std::int64_t factor = 0;
  for (const std::int64_t number : numbers) {
    if (number != 0 && (factor == 0 || number % factor != 0)) factor = std::gcd(factor, number);
    if (factor == 1) break;
  }
  if (factor <= 1) return 1;
  for (std::int64_t& number : numbers) number /= factor;
  return factor;
}

}  // namespace gputally
