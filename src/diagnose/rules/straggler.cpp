#include "core/hostlist.h"
#include "core/statistics.h"
#include "diagnose/job_rules.h"
#include "diagnose/wording.h"

namespace gputally {
namespace {

constexpr Duration kWindow = 5 * kMinute;
constexpr std::size_t kFewestPeers = 3;
constexpr double kSlowSteps = 1.1;
constexpr double kSlowClock = 0.88;

// One card's means over a window.
struct Peer {
  std::size_t at = 0;
  double busy = 0;
  double watts = 0;
  double clock_mhz = 0;
  double memory_mib = 0;
  bool at_power_cap = false;
};

std::optional<Peer> peer_at_work(const JobCard& card, std::size_t at, Span window) {
  const std::span<const Slice> slices = touching(card.profile.slices, window);
  const auto mean_of = [&](Gauge gauge) {
    Mean sum;
    for (const Slice& slice : slices)
      sum.add(slice.*gauge, to_seconds(slice.span.within(window).length()));
    return sum.value();
  };
  const double busy = mean_of(&Slice::busy);
  const double watts = mean_of(&Slice::watts);
  if (!(busy >= 0.6 && watts > 0)) return std::nullopt;
  return Peer{at,
              busy,
              watts,
              mean_of(&Slice::clock_mhz),
              mean_of(&Slice::memory_mib),
              watts >= 0.9 * mean_of(&Slice::watts_limit)};
}

double median_of(const std::vector<Peer>& peers, double Peer::* field) {
  std::vector<double> values;
  values.reserve(peers.size());
  for (const Peer& peer : peers) values.push_back(peer.*field);
  return median(std::move(values));
}

// The few that draw less than a group which agrees. The stages of a pipeline differ too, but they
// hold unlike parts of the model, and run at the same clock.
std::vector<std::size_t> odd_among(const std::vector<Peer>& peers, const Thresholds& limits) {
  const double busy = median_of(peers, &Peer::busy);
  const double watts = median_of(peers, &Peer::watts);
  const double clock = median_of(peers, &Peer::clock_mhz);
  const double memory = median_of(peers, &Peer::memory_mib);
  std::vector<std::size_t> odd;
  const auto most = [&](auto&& holds) {
    return 3 * std::ranges::count_if(peers, holds) >= 2 * std::ssize(peers);
  };
  const bool same_power =
      most([&](const Peer& peer) { return std::abs(peer.watts - watts) <= 0.12 * watts; });
  const bool same_clock =
      most([&](const Peer& peer) { return std::abs(peer.clock_mhz - clock) <= 0.05 * clock; });
  const bool same_memory =
      most([&](const Peer& peer) { return !(std::abs(peer.memory_mib - memory) > 0.05 * memory); });
  for (const Peer& peer : peers) {
    // The first rank often holds a little more than its peers, for the same work.
    const bool other_work = !same_memory || peer.memory_mib < 0.95 * memory;
    const bool draws_less =
        same_power && !other_work && peer.watts <= limits.straggler_power * watts;
    // The busiest stage may lower its clock at the power cap, and then draws the most.
    const bool runs_slower = same_clock && peer.clock_mhz <= kSlowClock * clock &&
                             !(peer.at_power_cap && peer.watts > 1.05 * watts);
    if (peer.busy >= busy - 0.1 && (draws_less || runs_slower)) odd.push_back(peer.at);
  }
  return odd;
}

Marks mark_by_power(const JobView& job, const Thresholds& limits) {
  Marks marks(job.cards.size());
  if (job.cards.size() < kFewestPeers) return marks;
  for (const Span span : any_of(measured(job))) {
    for (Time from = floor_to(span.from, kWindow); from < span.to; from += kWindow) {
      const Span window = span.within({from, from + kWindow});
      std::map<std::string_view, std::vector<Peer>> by_model;
      for (std::size_t at = 0; at < job.cards.size(); ++at) {
        if (const auto peer = peer_at_work(job.cards[at], at, window))
          by_model[job.cards[at].device.gpu_model].push_back(*peer);
      }
      for (const auto& [model, peers] : by_model) {
        if (peers.size() < kFewestPeers) continue;
        for (const std::size_t at : odd_among(peers, limits)) append(marks[at], window);
      }
    }
  }
  return marks;
}

std::string next_step(const JobView& job, const Marks& marks) {
  const auto first = std::ranges::find_if(marks, [](const Spans& spans) { return !spans.empty(); });
  const DeviceName& card = job.cards[static_cast<std::size_t>(first - marks.begin())].device;
  const std::string node = shell_word(card.node);
  return fmt::format(
      "Check it on {} with `nvidia-smi -q -d PERFORMANCE,CLOCK,POWER` and `dcgmi diag -r 3`. Until "
      "then keep the job off that node: {}.",
      card.node,
      by_scheduler(job, fmt::format("`--exclude={}`", node),
                   fmt::format("`kubectl cordon {}`", node)));
}

// Where each node times its own steps.
Episodes find_by_steps(const JobView& job) {
  std::map<std::string, double> seconds;
  std::vector<double> all;
  for (const SignalSeries& series : job.signals) {
    if (series.name == kStepSeconds && !series.node.empty() && series.points.size() >= 5)
      all.push_back(seconds[short_host_name(series.node)] =
                        median(values_in(series.points, {kAllTime})));
  }
  const double usual = all.size() == 2 ? std::ranges::min(all) : median(all);
  double slowest = 0;
  const Marks marks = mark_each(job, [&](const JobCard& card, std::size_t) {
    const auto own = seconds.find(short_host_name(card.device.node));
    if (own == seconds.end() || !(own->second >= kSlowSteps * usual)) return Spans{};
    slowest = std::max(slowest, own->second);
    return card.held;
  });
  if (count_marked(marks) == 0) return {};
  const Amount held = card_time(job.share(), job.span.length());
  return {{marks,
           {.severity = Severity::kFault,
            .lost = static_cast<Amount>(static_cast<double>(held) * (1 - usual / slowest)),
            .affected = held,
            .evidence = fmt::format("Steps took {:.3g} s on {}, against {:.3g} s on its peers. The "
                                    "slowest sets the job's pace.",
                                    slowest, names_of(job, marks), usual),
            .next_step = next_step(job, marks)}}};
}

}  // namespace

Episodes find_straggler(const Inquiry& inquiry) {
  const JobView& job = inquiry.job;
  if (Episodes found = find_by_steps(job); !found.empty()) return found;
  if (job.cards.size() < 3 || job.is_service()) return {};

  const Marks low = mark_by_power(job, inquiry.limits);
  const Marks marks = mark_each(job, [&](const JobCard& card, std::size_t at) {
    return sustained(subtract(low[at], inquiry.hung[at]), card, inquiry.limits);
  });
  if (count_marked(marks) == 0) return {};

  const Spans spans = any_of(marks);
  const Marks peers = mark_each(
      job, [&](const JobCard&, std::size_t at) { return marks[at].empty() ? spans : Spans{}; });
  const auto gauges = {&Slice::busy, &Slice::watts, &Slice::clock_mhz, &Slice::celsius};
  const double pace = mean(job, marks, &Slice::clock_mhz) / mean(job, peers, &Slice::clock_mhz);
  const bool slower = pace < 0.95;
  const Amount affected = time_in(job, marks) + time_in(job, peers);
  // What heat costs the card itself is in the finding on throttling.
  const bool hot =
      mean(job, marks, &Slice::thermal) >= 0.2 || mean(job, marks, &Slice::celsius) >= 80;
  const Amount slowed = !hot ? affected : job.progress().empty() ? time_in(job, peers) : 0;
  return {{marks,
           {.severity = Severity::kFault,
            .confidence = slower ? Confidence::kHigh : Confidence::kMedium,
            .lost = slower ? static_cast<Amount>(static_cast<double>(slowed) * (1 - pace)) : 0,
            .affected = affected,
            .evidence = fmt::format("{} {} than its peers for {}: {}; the others, {}. The "
                                    "slowest card sets the job's pace.",
                                    names_of(job, marks), slower ? "ran slower" : "drew less power",
                                    length_of(marks), readings(job, marks, gauges),
                                    readings(job, peers, gauges)),
            .next_step =
                (hot ? "It is hot, so see to its cooling first. " : "") + next_step(job, marks),
            .settled_by = slower           ? ""
                          : is_blank(pace) ? "DCGM_FI_DEV_SM_CLOCK (clocks.sm)"
                                           : "step_seconds from each node"}}};
}

}  // namespace gputally
