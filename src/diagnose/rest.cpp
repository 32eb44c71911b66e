#include "diagnose/rest.h"

#include "core/text.h"
#include "diagnose/wording.h"
#include "ledger/regimes.h"

namespace gputally {
namespace {

constexpr double kLongestBlipSeconds = 15;

// Counters are means that lag by a sample, so a slice at the edge of a rest has a little of them.
constexpr double kActiveCounter = 0.015;
constexpr double kActiveCounterAtEdge = 0.1;
constexpr double kActiveMemoryBus = 0.1;

// Small cards idle at half of their limit. Of an unknown model, any card may idle at the second
// figure, and none idles above the third.
constexpr double kAlwaysIdleWatts = 45;
constexpr double kUsualIdleWatts = 130;
constexpr double kGreatestIdleWatts = 250;

// Less than a process needs for its context.
constexpr double kNoProcessMib = 64;

bool shows_work(const Slice& slice, bool at_edge, const Thresholds& limits) {
  const double active = at_edge ? kActiveCounterAtEdge : kActiveCounter;
  const double idle_watts = is_blank(slice.watts_limit)
                                ? kGreatestIdleWatts
                                : std::max(limits.idle_power * slice.watts_limit, kAlwaysIdleWatts);
  return slice.watts > idle_watts || slice.encoder >= kAtRest || slice.decoder >= kAtRest ||
         slice.sm >= slice.busy + active || slice.tensor >= slice.busy + active ||
         slice.memory_bus >= kActiveMemoryBus;
}

}  // namespace

Rest rest_of(const JobCard& card, const Thresholds& limits) {
  Rest rest;
  bool after_work = false;
  for (const Slice& slice : card.profile.slices) {
    const bool still = slice.peak < kAtRest;
    const bool blip =
        slice.busy < 0.1 && slice.busy * to_seconds(slice.span.length()) <= kLongestBlipSeconds;
    const bool quiet = (still || blip) && !shows_work(slice, after_work, limits);
    after_work = !still;
    append(quiet ? rest.quiet : rest.loud, slice.span);
    if (quiet && still) append(rest.still, slice.span);
  }
  // Blips with no rest beside them are a light load.
  Spans light = rest.quiet;
  std::erase_if(light, [&](Span span) { return 2 * overlap(rest.still, span) >= span.length(); });
  rest.quiet = subtract(rest.quiet, light);
  add_all(rest.loud, light);
  rest.loud = unite(std::move(rest.loud));
  return rest;
}

Finding finding_at_rest(const JobView& job, const Marks& marks, const std::string& what,
                        Witness witness) {
  const auto gauge = [&](Gauge which) { return mean(job, marks, which); };
  const double watts = gauge(&Slice::watts);
  const bool by_power =
      !is_blank(watts) && (!is_blank(gauge(&Slice::watts_limit)) || watts <= kUsualIdleWatts);
  bool by_counter = false;
  for (std::size_t at = 0; at < marks.size(); ++at) {
    for_each_slice(job.cards[at], marks[at], [&](const Slice& slice, Duration) {
      by_counter |= !slice.sm_only && !is_blank(slice.sm);
    });
  }
  const bool by_other = witness != Witness::kNone || gauge(&Slice::memory_mib) < kNoProcessMib ||
                        !is_blank(gauge(&Slice::tensor));

  Finding finding{
      .evidence =
          what + ": " +
          readings(job, marks, {&Slice::busy, &Slice::sm, &Slice::watts, &Slice::memory_mib}) +
          "."};
  if (by_power || by_counter) return finding;
  finding.severity = by_other ? Severity::kWaste : Severity::kInfo;
  finding.confidence = by_other ? Confidence::kMedium : Confidence::kLow;
  finding.settled_by = is_blank(watts) ? kPowerCounter : kPowerLimitCounter;
  if (!by_other) finding.evidence += " No second signal confirms it.";
  return finding;
}

}  // namespace gputally
