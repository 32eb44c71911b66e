// Reads one day of a node's samples. These functions need no store, so any thread may run them.
//
// A day is read in two windows. Its tail is the last two hours that have samples, and all that
// follows. Its head is the rest, which new samples seldom change. So a server keeps the head's
// result, and reads only the tail again. The windows depend on the samples alone, and so does the
// result.
#pragma once

#include <optional>

#include "diagnose/profile.h"
#include "ledger/settings.h"
#include "store/tables.h"

namespace gputally {

// `kept` is the head that was stored for this day, if any. Afterwards it is the head to store.
struct HeadCache {
  std::optional<DayHeads::Head> kept;
  // False for a first import, which would store heads that are never used.
  bool wants_head = false;
  bool has_changed = false;
};

std::vector<Trace> trace_day(const EncodedSamples& samples, Span day,
                             const LedgerSettings& settings, HeadCache& cache);

struct MeasuredDay {
  Page entries;
  std::optional<Profile> profile;  // Absent if there are no samples.
  Time changed_from;  // Up to this time, the result is as it was when the head was kept.
};

MeasuredDay measure_day(const EncodedSamples& samples, const NodePlan& plan, Span day,
                        const LedgerSettings& settings, HeadCache& cache);

}  // namespace gputally
