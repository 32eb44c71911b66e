#include "core/statistics.h"
#include "diagnose/job_rules.h"
#include "diagnose/wording.h"

namespace gputally {
namespace {

constexpr double kFullyBusy = 0.95;
constexpr Duration kLeastWork = 2 * kMinute;
constexpr double kMostSpinPower = 0.42;

// A card's readings while it worked, so far.
class WorkSoFar {
 public:
  void add(const Slice& slice) {
    const double weight = to_seconds(slice.span.length());
    length_ += slice.span.length();
    watts_.add(slice.watts, weight);
    tensor_.add(slice.tensor, weight);
    memory_bus_.add(slice.memory_bus, weight);
    traffic_.add(slice.traffic_mb_s, weight);
  }

  // A collective that waits for a lost peer spins in a kernel: fully busy, and nothing else moves.
  [[nodiscard]] bool spins_in(const Slice& slice, const Thresholds& limits) const {
    if (length_ < kLeastWork || slice.busy < kFullyBusy) return false;
    const bool moves = slice.tensor > 0.02 || slice.other_pipes > 0.05 ||
                       slice.memory_bus > std::max(0.03, 0.1 * memory_bus_.value()) ||
                       slice.traffic_mb_s > std::max(50.0, 0.1 * traffic_.value());
    if (moves) return false;
    const bool tensor_stopped = tensor_.value() >= 0.05 && slice.tensor < 0.002;
    if (is_blank(slice.watts)) return tensor_stopped;
    // Light work draws little more than a spin does.
    const double most_watts =
        (tensor_stopped ? std::max(limits.hang_power, 0.85) : limits.hang_power) * watts_.value();
    return slice.watts <= most_watts && slice.watts_spread <= 0.08 * slice.watts;
  }

 private:
  Duration length_{};
  Mean watts_;
  Mean tensor_;
  Mean memory_bus_;
  Mean traffic_;
};

Spans spinning(const JobCard& card, const Thresholds& limits) {
  WorkSoFar work;
  return slices_where(card, [&](const Slice& slice) {
    const bool spins = work.spins_in(slice, limits);
    if (!spins && slice.busy >= 0.5) work.add(slice);
    return spins;
  });
}

Finding describe(const JobView& job, const Marks& marks, const Marks& odd) {
  const Span span = extent(any_of(marks));
  const Marks earlier = mark_each(job, [&](const JobCard& card, std::size_t) {
    return slices_where(
        card, [&](const Slice& slice) { return slice.busy >= 0.5 && slice.span.to <= span.from; });
  });
  const auto gauges = {&Slice::watts, &Slice::tensor, &Slice::traffic_mb_s};
  Finding finding{.evidence =
                      fmt::format("{} read {} for {}, while the work stopped: {}; before, {}.",
                                  count_of(count_marked(marks), "card"),
                                  readings(job, marks, {&Slice::busy}), length_of(marks),
                                  readings(job, marks, gauges), readings(job, earlier, gauges))};
  std::string look = "Find the stuck rank with `py-spy dump --pid PID` on each node";
  if (count_marked(odd) > 0) {
    const std::string seen = readings(job, odd, {&Slice::busy, &Slice::watts});
    finding.evidence += fmt::format(" The odd one out is {}: {}.", names_of(job, odd),
                                    seen.empty() ? "no samples" : seen);
    look = fmt::format("Check {} with `dmesg | grep Xid` and `py-spy dump --pid PID`",
                       names_of(job, odd));
  }
  finding.next_step = fmt::format(
      "{}, then end it ({}) and restart from the last checkpoint. A short `timeout` in "
      "init_process_group ends the next hang by itself.",
      look, how_to_end(job));
  if (is_blank(mean(job, marks, &Slice::tensor)) || is_blank(mean(job, marks, &Slice::watts))) {
    finding.confidence = Confidence::kMedium;
    finding.settled_by = is_blank(mean(job, marks, &Slice::watts)) ? kPowerCounter : kTensorCounter;
  }
  // With only power to go by, more than a spin draws may be a lighter phase of the work.
  const double watts = mean(job, marks, &Slice::watts);
  const double limit = mean(job, marks, &Slice::watts_limit);
  if (is_blank(mean(job, marks, &Slice::tensor)) &&
      watts >
          kMostSpinPower * (is_blank(limit) ? 1.2 * mean(job, earlier, &Slice::watts) : limit)) {
    finding.severity = Severity::kInfo;
    finding.confidence = Confidence::kLow;
    finding.next_step =
        "See whether its log still advances. If it does not, restart it from the last checkpoint.";
  }
  return finding;
}

}  // namespace

Episodes find_hang(const Inquiry& inquiry) {
  const JobView& job = inquiry.job;
  const Marks spins = mark_each(job, [&](const JobCard& card, std::size_t) {
    const Spans spans = spinning(card, inquiry.limits);
    // Time that was not measured does not end a hang.
    Spans stretches = subtract({job.span}, subtract(measured(card), spans));
    std::erase_if(stretches, [&](Span stretch) {
      return overlap(spans, stretch) <
             std::max(inquiry.limits.hang_after, kLeastSamples * card.profile.interval);
    });
    for (Span& stretch : stretches) stretch = extent(clip(spans, stretch));
    return stretches;
  });

  Episodes found;
  for (const Marks& stretches : episodes(spins, 10 * kMinute)) {
    const Span span = extent(any_of(stretches));
    const Marks marks = mark_each(job, [&](const JobCard& card, std::size_t at) {
      return intersect(stretches[at], measured(card));
    });
    const Marks odd = mark_each(job, [&](const JobCard& card, std::size_t at) {
      const bool worked = mean(card, {{job.span.from, span.from}}, &Slice::busy) >= 0.2;
      return marks[at].empty() && worked ? Spans{span} : Spans{};
    });
    // Steps that end meanwhile prove that it runs.
    const bool progresses =
        values_in(job.progress(), {{span.from + 2 * kMinute, span.to - 2 * kMinute}}).size() > 1;
    if (progresses || count_marked(odd) > count_marked(marks)) continue;
    Finding finding = describe(job, marks, odd);
    const bool sure = finding.severity == Severity::kWaste;
    found.push_back({marks, std::move(finding), sure ? std::optional{Cause::kHang} : std::nullopt});
    // The card that the others wait for is part of the hang, and is not hoarded.
    found.push_back({.marks = odd, .takes_time = true});
  }
  return found;
}

}  // namespace gputally
