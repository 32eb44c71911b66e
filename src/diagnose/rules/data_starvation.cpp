#include "core/statistics.h"
#include "diagnose/host_trial.h"
#include "diagnose/job_rules.h"
#include "diagnose/wording.h"

namespace gputally {
namespace {

constexpr std::size_t kLeastDrops = 6;
constexpr Duration kLongestCycle = 10 * kMinute;
constexpr double kLeastBusy = 0.1;

// The stretches in which a card's activity keeps dropping, for a good part of the time.
Spans flickering(const JobCard& card, const Spans& open, const Thresholds& limits) {
  const Duration longest = std::max(kLongestCycle, 6 * card.profile.interval);
  Spans drops = intersect(open, card.profile.lows);
  std::erase_if(drops, [&](Span drop) { return drop.length() > longest; });
  Spans whole;
  for (const Span stretch : bridge(drops, longest)) {
    const bool flickers = touching(drops, stretch).size() >= kLeastDrops &&
                          stretch.length() >= limits.shortest &&
                          overlap(drops, stretch) >= limits.starved_share * overlap(open, stretch);
    if (!flickers) continue;
    for (const Slice& slice : touching(card.profile.slices, stretch)) append(whole, slice.span);
  }
  return intersect(open, whole);
}

// Drops that are quicker than the samples leave only a low mean, so a saturated host must tell.
Episodes find_steady(const Inquiry& inquiry, const Marks& flickers) {
  const JobView& job = inquiry.job;
  const Marks marks = mark_each(job, [&](const JobCard& card, std::size_t at) {
    const auto middling = [](const Slice& slice) {
      return slice.busy >= kLeastBusy && slice.busy <= 0.6;
    };
    Spans spans = sustained(inquiry.open(at, slices_where(card, middling)), card, inquiry.limits);
    add_all(spans, flickers[at]);
    return unite(std::move(spans));
  });
  for (const Trial& trial : try_hosts(job, marks)) {
    if (!trial.saturated()) continue;
    return {
        {marks,
         {.confidence = Confidence::kMedium,
          .evidence = fmt::format("It was only {} for {}. {}", readings(job, marks, {&Slice::busy}),
                                  length_of(marks), trial.text()),
          .next_step = std::string(trial.suspect->remedy),
          .settled_by = "samples of the card and its host a few seconds apart"},
         Cause::kDataStarvation}};
  }
  return {};
}

}  // namespace

Episodes find_data_starvation(const Inquiry& inquiry) {
  const JobView& job = inquiry.job;
  if (job.is_service()) return {};
  const Marks marks = mark_each(job, [&](const JobCard& card, std::size_t at) {
    return flickering(card, inquiry.open(at, measured(card)), inquiry.limits);
  });
  const auto first = std::ranges::find_if(marks, [](const Spans& spans) { return !spans.empty(); });
  if (first == marks.end()) return find_steady(inquiry, marks);

  const DeviceProfile& profile = job.cards[static_cast<std::size_t>(first - marks.begin())].profile;
  const Spans drops = intersect(*first, profile.lows);
  std::vector<double> seconds;
  for (const Span drop : drops) seconds.push_back(to_seconds(drop.length()));
  const Duration usual{std::llround(median(seconds) * 1000)};
  Finding finding{.evidence =
                      fmt::format("Activity dropped {} in {}, usually for {}, leaving it {}. ",
                                  count_of(std::ssize(drops), "time"), format_length(total(*first)),
                                  format_length(usual), readings(job, marks, {&Slice::busy}))};

  // Slow drops with the CPU at work and not full are stages of the job, and no loader.
  const bool quick = usual <= std::max(2 * kMinute, 2 * profile.interval);
  std::vector<Trial> trials = try_hosts(job, marks);
  std::erase_if(trials, [&](const Trial& trial) {
    return !quick && trial.suspect->signal == kCpuUtil &&
           !(trial.in_drops >= trial.suspect->saturated);
  });
  const auto best = std::ranges::max_element(
      trials, {}, [](const Trial& trial) { return trial.moves() ? trial.against.value() : 0; });
  if (best != trials.end() && best->moves()) {
    finding.evidence += best->text();
    finding.next_step = best->suspect->remedy;
    return {{marks, std::move(finding), Cause::kDataStarvation}};
  }
  if (Episodes found = find_steady(inquiry, marks); !found.empty()) return found;

  // With no witness, only quick drops suggest a loader. Slow ones, or rare spikes, are bursty work.
  if (!quick || mean(job, marks, &Slice::busy) < kLeastBusy) return {};
  finding.severity = Severity::kInfo;
  finding.confidence = Confidence::kLow;
  finding.evidence += trials.empty()
                          ? "No signal of the host was collected to say what it waits for."
                          : "None of the host's signals moved against it.";
  finding.next_step =
      "Time the data loader against the step, as torch.profiler does. If it is the slower, raise "
      "num_workers and prefetch_factor, and stage the data on local NVMe.";
  finding.settled_by = trials.empty() ? "node_exporter's CPU, disk and network counters"
                                      : "samples of the card and its host a few seconds apart";
  return {{.marks = marks, .finding = std::move(finding), .takes_time = true}};
}

}  // namespace gputally
