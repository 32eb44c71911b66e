#include "ledger/regimes.h"

namespace gputally {
namespace {

// Far enough apart that the noise of a moderate load does not pass from one to the other.
constexpr double kLow = 0.3;
constexpr double kHigh = 0.6;

constexpr Duration kLasting = 2 * kMinute;
constexpr double kFullyBusy = 0.95;
constexpr double kLowPowerOfPeak = 0.55;

}  // namespace

Spans find_lows(const Timeline& busy) {
  Spans lows;
  bool low = false;
  for (const Piece& piece : busy) {
    low = piece.value < (low ? kHigh : kLow);
    if (low) append(lows, piece.span);
  }
  return lows;
}

std::vector<Time> find_turns(const Timeline& busy, const Timeline& power, const Timeline& tensor,
                             const Timeline& clock_events) {
  double peak = 0;
  for (const Piece& piece : power) peak = std::max(peak, piece.value);
  const Spans full = where(busy, [](double ratio) { return ratio >= kFullyBusy; });

  std::vector<Time> turns;
  for (const Spans& regime :
       {where(busy, [](double ratio) { return ratio < kAtRest; }),
        intersect(full, where(power, [&](double watts) { return watts < kLowPowerOfPeak * peak; })),
        intersect(full, where(tensor, [](double ratio) { return ratio < 0.01; })),
        where(clock_events, [](double bits) {
          return (static_cast<int>(bits) & (kThermalEvents | kBrakeEvents)) != 0;
        })}) {
    for (const Span span : at_least(regime, kLasting)) add_edges(turns, span);
  }
  return turns;
}

}  // namespace gputally
