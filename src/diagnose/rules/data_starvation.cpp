#include "core/statistics.h"
#include "diagnose/job_rules.h"
#include "diagnose/wording.h"
#include "ledger/timeline.h"

namespace gputally {
namespace {

constexpr std::size_t kLeastDrops = 6;
constexpr Duration kLongestCycle = 10 * kMinute;

// A shared node's signals are mostly of other jobs, so the correlation may be weak and still be
// real.
constexpr double kLeastCorrelation = 0.1;
constexpr double kLeastSignificance = 3;

struct Suspect {
  std::string_view signal;
  std::string_view resource;
  std::string_view what;
  double floor;      // Below this it holds nothing up.
  double saturated;  // At this it holds the job up, whether it moves or not.
  std::string_view remedy;
};

constexpr std::string_view kStage =
    "Stage the data on local NVMe before the run, in large shards, and raise the DataLoader's "
    "prefetch_factor.";
constexpr std::array kSuspects = {
    Suspect{kDiskRead, "storage", "disk reads", 5e6, kBlank, kStage},
    Suspect{kCpuIowait, "storage", "I/O wait", 3, 20, kStage},
    Suspect{kNetRx, "the network", "network reads", 5e6, kBlank,
            "Cache the data on local NVMe instead of streaming it, and raise the DataLoader's "
            "prefetch_factor."},
    Suspect{kCpuUtil, "the CPU", "CPU use", 10, 90,
            "Raise the DataLoader's num_workers and the job's CPUs (`--cpus-per-gpu`), or "
            "preprocess the data once beforehand."},
};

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

// How one signal of a host moved against one card.
struct Trial {
  const Suspect* suspect = nullptr;
  Correlation against;
  Mean in_drops;
  Mean at_work;
  Mean overall;

  [[nodiscard]] bool moves() const {
    return against.value() >= kLeastCorrelation && against.significance() >= kLeastSignificance &&
           in_drops.value() >= suspect->floor;
  }
  [[nodiscard]] bool saturated() const { return overall.value() >= suspect->saturated; }
  [[nodiscard]] double strength() const { return moves() ? against.value() : 0; }
};

// Each value less the mean of those around it, with the rare extremes cut back. What is left moves
// with the job's cycle, and not as other jobs come and go.
std::vector<double> swings_of(const std::vector<double>& values, std::size_t reach) {
  std::vector<double> sums = {0};
  for (const double value : values) sums.push_back(sums.back() + value);
  std::vector<double> swings;
  for (std::size_t at = 0; at < values.size(); ++at) {
    const std::size_t first = at - std::min(at, reach);
    const std::size_t end = std::min(at + reach + 1, values.size());
    swings.push_back(values[at] - (sums[end] - sums[first]) / static_cast<double>(end - first));
  }
  const double low = quantile(swings, 0.05);
  const double high = quantile(swings, 0.95);
  for (double& swing : swings) swing = std::clamp(swing, low, high);
  return swings;
}

Trial try_signal(const Suspect& suspect, const SignalSeries& series, const JobCard& card,
                 const Spans& spans) {
  Trial trial{&suspect};
  std::vector<double> lows;
  std::vector<double> values;
  for (const Piece& piece : spread_samples(series.points, {})) {
    if (overlap(spans, piece.span) < piece.span.length()) continue;
    lows.push_back(to_seconds(overlap(card.profile.lows, piece.span)) /
                   to_seconds(piece.span.length()));
    values.push_back(piece.value);
    trial.in_drops.add(piece.value, lows.back());
    trial.overall.add(piece.value);
    trial.at_work.add(piece.value, 1 - lows.back());
  }
  const std::size_t cycle =
      values.size() / std::max<std::size_t>(intersect(spans, card.profile.lows).size(), 1);
  const std::size_t reach = std::max<std::size_t>(cycle, 3);
  lows = swings_of(lows, reach);
  values = swings_of(values, reach);
  for (std::size_t at = 0; at < values.size(); ++at) trial.against.add(lows[at], values[at]);
  return trial;
}

// A job's cards wait together, so one speaks for each node.
std::vector<Trial> try_hosts(const JobView& job, const Marks& marks) {
  std::vector<Trial> trials;
  std::set<std::string_view> tried;
  for (std::size_t at = 0; at < marks.size(); ++at) {
    const JobCard& card = job.cards[at];
    if (marks[at].empty() || !tried.insert(card.device.node).second) continue;
    std::vector<SignalSeries> signals = job.host_signals(card.device.node, extent(marks[at]));
    add_all(signals, job.signals);
    for (const SignalSeries& series : signals) {
      const auto* const suspect = std::ranges::find(kSuspects, series.name, &Suspect::signal);
      if (suspect != kSuspects.end())
        trials.push_back(try_signal(*suspect, series, card, marks[at]));
    }
  }
  std::erase_if(trials, [](const Trial& trial) { return is_blank(trial.overall.value()); });
  return trials;
}

std::string describe(const Trial& trial) {
  const Suspect& suspect = *trial.suspect;
  const auto amount = [&](const Mean& value) {
    return suspect.signal.ends_with("bytes_s") ? with_prefix(value.value(), "B/s")
                                               : format_percent(value.value() / 100);
  };
  if (!trial.moves())
    return fmt::format("It waits for {}: {} stood at {}.", suspect.resource, suspect.what,
                       amount(trial.overall));
  return fmt::format(
      "It waits for {}: {} rose to {} in the drops from {} between them (correlation {:.2f}).",
      suspect.resource, suspect.what, amount(trial.in_drops), amount(trial.at_work),
      trial.against.value());
}

// Drops that are quicker than the samples leave only a low mean, so a saturated host must tell.
Episodes find_steady(const Inquiry& inquiry, const Marks& flickers) {
  const JobView& job = inquiry.job;
  const Marks marks = mark_each(job, [&](const JobCard& card, std::size_t at) {
    const auto middling = [](const Slice& slice) { return slice.busy >= 0.1 && slice.busy <= 0.6; };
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
                                  length_of(marks), describe(trial)),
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
           !(trial.in_drops.value() >= trial.suspect->saturated);
  });
  const auto best = std::ranges::max_element(trials, {}, &Trial::strength);
  if (best != trials.end() && best->moves()) {
    finding.evidence += describe(*best);
    finding.next_step = best->suspect->remedy;
    return {{marks, std::move(finding), Cause::kDataStarvation}};
  }
  if (Episodes found = find_steady(inquiry, marks); !found.empty()) return found;

  // With no witness, only quick drops suggest a loader. Slower ones are the stages of bursty work.
  if (!quick) return {};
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
