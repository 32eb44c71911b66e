// The numbers that the matrices hold, in each precision.
#pragma once

#include <cstdint>

#include "bench/engine.h"

namespace gputally {

// The inputs repeat after this many. It is a prime, so no two rows or columns are alike.
constexpr std::int64_t kInputPeriod = 1'048'573;

// From -1 to 1, and exact in every precision. They look random, since a card draws less power on
// plain numbers.
double input_at(std::int64_t index);

// The value must be exact in that precision, or for tests, near enough.
void encode(Precision precision, double value, std::byte* to);
double decode(Precision precision, const std::byte* from);

// How far a sum of k products may be from the truth.
double tolerance(Precision precision, double truth, int k);

}  // namespace gputally
