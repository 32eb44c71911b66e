#include "simulate/mishaps.h"

#include "simulate/random.h"

namespace gputally {
namespace {

Random random_of(Span outage) {
  return Random(static_cast<std::uint64_t>(outage.from.time_since_epoch().count()));
}

}  // namespace

std::vector<SimulatedXid> xids_of(const Fleet& fleet) {
  std::vector<SimulatedXid> xids;
  for (const SimulatedJob& job : fleet.jobs) {
    Random random(job.seed + 4);
    if (job.state == "FAILED" && job.span.to < fleet.options.span.to &&
        job.leftover == Duration{} && random.chance(0.15))
      xids.push_back({job.cards.front(), job.span.to - 15 * kSecond,
                      random.pick(std::array{13, 31, 43}), &job});
  }
  for (std::size_t node = 0; node < fleet.nodes.size(); ++node) {
    for (const Span outage : fleet.nodes[node].outages) {
      Random random = random_of(outage);
      if (random.chance(0.5) && !downtime_of(outage).empty())
        xids.push_back(
            {{node, random.below(fleet.nodes[node].uuids.size())}, outage.from + 10 * kMinute, 79});
    }
  }
  std::ranges::stable_sort(xids, {}, &SimulatedXid::time);
  return xids;
}

Span downtime_of(Span outage) { return {outage.from + 20 * kMinute, outage.to - 10 * kMinute}; }

Span scrub_of(Span outage) {
  const Span down = downtime_of(outage);
  return down.empty()
             ? Span{}
             : Span{down.to, down.to + random_of(outage).between(30 * kSecond, 3 * kMinute)};
}

}  // namespace gputally
