// Prices the books of a span of time.
#pragma once

#include "core/error.h"
#include "govern/charge.h"
#include "ledger/books.h"

namespace gputally {

// Some time that must be billed has no rate.
class Unpriced : public Error {
 public:
  using Error::Error;
};

struct Metered {
  Charges lines;        // As `merged` gives them, and not yet rounded.
  Amount unpriced = 0;  // Time that stands apart, and has no rate.
};

// Both throw Unpriced.
Metered meter_lines(Ledger& ledger, Span span, const Terms& terms);
Charges meter_items(Ledger& ledger, Span span, const Terms& terms);

}  // namespace gputally
