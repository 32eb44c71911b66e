#pragma once

// What counts as a card doing nothing, and which signals agree that it did.

#include "diagnose/finding.h"
#include "diagnose/measure.h"

namespace gputally {

struct Rest {
  Spans still;  // No signal shows any work.
  Spans quiet;  // That, or a blip: a moment of work that is nothing beside the rests around it.
  Spans loud;   // The rest of the measured time.
};

// One for each of the job's cards.
std::vector<Rest> rests_of(const JobView& job, const Thresholds& limits);

// The rests that touch a time at which any of the job's cards was faulty. A job that has lost a
// card cannot go on, which is not its user's doing.
Marks stopped_by_faults(const JobView& job, const std::vector<Rest>& rests);

// The most that the card draws with no work.
double idle_watts(const JobCard& card, const Slice& slice, const Thresholds& limits);

// The share of a span that must be measured and still before a rule speaks of all of it.
constexpr double kLeastCoverage = 0.9;

inline bool mostly(const Spans& spans, Span window) {
  return overlap(spans, window) >= kLeastCoverage * window.length();
}

// What agrees with utilization, apart from the card's own signals.
enum class Witness : std::uint8_t { kNone, kQueue };

// A finding about cards at rest, whose evidence is `what` and then the readings. It is waste only
// if a second signal agrees with utilization.
Finding finding_at_rest(const JobView& job, const Marks& marks, const std::string& what,
                        Witness witness = Witness::kNone);

}  // namespace gputally
