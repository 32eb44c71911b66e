#include "core/catalogue.h"
#include "core/statistics.h"
#include "diagnose/job_rules.h"
#include "diagnose/pace.h"
#include "diagnose/wording.h"

namespace gputally {
namespace {

constexpr double kEventShare = 0.2;
constexpr double kNearLimit = 0.9;
constexpr double kHot = 80;
constexpr double kWarm = 70;
constexpr double kWarming = 15;
constexpr double kFarBelowRating = 0.7;
constexpr double kCollapsed = 0.5;

constexpr const char* kCooling =
    "Check the node's cooling: inlet temperature, fans and airflow. `nvidia-smi -q -d "
    "TEMPERATURE,PERFORMANCE` shows the limits and how long they held.";

// The job's cards at their best.
struct Best {
  double clock_mhz = kBlank;
  double celsius = kBlank;
};

std::map<std::string, Best> best_by_model(const JobView& job) {
  std::map<std::string, Best> all;
  for (const JobCard& card : job.cards) {
    Best& best = all[card.device.gpu_model];
    for (const Slice& slice : card.profile.slices) {
      if (slice.busy >= 0.5 && !is_blank(slice.clock_mhz) && !(slice.clock_mhz <= best.clock_mhz))
        best = {slice.clock_mhz, slice.celsius};
    }
  }
  return all;
}

class Examiner {
 public:
  explicit Examiner(const Inquiry& inquiry)
      : job_(inquiry.job),
        limits_(inquiry.limits),
        best_(best_by_model(job_)),
        pace_(pace_of(job_)) {}

  [[nodiscard]] Episodes examine() const {
    Episodes found = {by_event(&Slice::thermal, "Thermal slowdown", kCooling)};
    if (count_marked(found.back().marks) == 0) found.back() = by_clock();
    if (count_marked(found.back().marks) == 0) found.back() = by_drift();
    found.push_back(by_event(&Slice::brake, "Hardware slowdown",
                             "Check the node's power supplies and cables, and its BMC's event log: "
                             "the board asked the card to slow down."));
    // The hardware's own bit goes with a thermal one.
    if (count_marked(found.front().marks) > 0) found.pop_back();
    found.push_back(by_power_cap());
    return found;
  }

 private:
  // A card that was slow throughout is compared with the clock of its rated peak.
  [[nodiscard]] double full_clock(const JobCard& card, double slowed) const {
    const double best = best_.at(card.device.gpu_model).clock_mhz;
    return best > 1.15 * slowed
               ? best
               : std::max(peak_of(card.device.gpu_model).value_or(Peak{}).clock_mhz, best);
  }

  // The fault, with what it cost: in throughput where the job tells that, else in clock.
  [[nodiscard]] Episode slowed(const Marks& marks, const std::string& what,
                               std::string remedy) const {
    if (count_marked(marks) == 0) return {marks};
    const double clock = mean(job_, marks, &Slice::clock_mhz);
    Finding finding{
        .severity = Severity::kFault,
        .lost = time_in(job_, marks,
                        [&](const JobCard& card, const Slice& slice) {
                          return (1 - card.idle_in(slice)) *
                                 (1 - slice.clock_mhz / full_clock(card, clock));
                        }),
        .evidence = fmt::format(
            "{} on {} for {}: {}.", what, names_of(job_, marks), length_of(marks),
            readings(job_, marks,
                     {&Slice::busy, &Slice::celsius, &Slice::clock_mhz, &Slice::watts})),
        .next_step = std::move(remedy)};
    const Spans spans = any_of(marks);
    const double during = median(values_in(pace_.points, spans));
    const double otherwise = median(values_in(pace_.points, subtract({kAllTime}, spans)));
    if (const double loss = pace_.loss(otherwise, during); loss > 0) {
      finding.evidence += fmt::format(" Throughput fell {}, from {} to {}.", format_percent(loss),
                                      pace_.text(otherwise), pace_.text(during));
      finding.affected = time_in(job_, Marks(marks.size(), spans));
      finding.lost = static_cast<Amount>(static_cast<double>(finding.affected) * loss);
    } else if (finding.lost > 0) {
      const double used = to_hours(time_in(job_, marks)) * mean(job_, marks, &Slice::busy);
      finding.evidence += fmt::format(" The lower clock cost up to {} of its throughput.",
                                      format_percent(to_hours(finding.lost) / used));
    }
    return {marks, std::move(finding)};
  }

  [[nodiscard]] Episode by_event(Gauge event, const std::string& what, std::string remedy) const {
    const Marks marks = mark_each(job_, [&](const JobCard& card, std::size_t) {
      return runs_of(slices_where(card,
                                  [&](const Slice& slice) {
                                    return slice.*event >= kEventShare && slice.busy >= 0.3;
                                  }),
                     limits_.shortest);
    });
    return slowed(marks, what, std::move(remedy));
  }

  // With no clock event: a clock that falls on a hot card, or by half, short of the power limit.
  [[nodiscard]] Episode by_clock() const {
    const Marks marks = mark_each(job_, [&](const JobCard& card, std::size_t) {
      const Best& best = best_.at(card.device.gpu_model);
      const double rated = peak_of(card.device.gpu_model).value_or(Peak{}).clock_mhz;
      const auto slow = [&](const Slice& slice) {
        const bool hot = slice.celsius >= kHot ||
                         (slice.celsius >= kWarm && slice.celsius >= best.celsius + kWarming);
        const bool capped = slice.watts >= kNearLimit * slice.watts_limit * slice.busy;
        const bool fell = slice.clock_mhz < limits_.clock_fall * best.clock_mhz ||
                          (slice.celsius >= kHot && slice.clock_mhz < kFarBelowRating * rated);
        const bool collapsed = slice.clock_mhz < kCollapsed * best.clock_mhz &&
                               !(slice.brake > 0) && !(slice.power_cap > 0);
        return slice.busy >= 0.7 && !capped &&
               ((is_blank(slice.thermal) && fell && hot) || collapsed);
      };
      return runs_of(slices_where(card, slow), 2 * limits_.shortest);
    });
    Episode episode =
        mean(job_, marks, &Slice::celsius) >= kWarm
            ? slowed(marks, "A low clock on a hot card, as in thermal slowdown,", kCooling)
            : slowed(marks,
                     "A fall of the clock, with neither heat nor the power limit to explain it,",
                     "Check the node's power supplies, and `nvidia-smi -q -d PERFORMANCE,CLOCK`. "
                     "`nvidia-smi -rgc` lifts a locked clock.");
    episode.finding.confidence =
        is_blank(mean(job_, marks, &Slice::watts) / mean(job_, marks, &Slice::watts_limit))
            ? Confidence::kLow
            : Confidence::kMedium;
    if (is_blank(mean(job_, marks, &Slice::thermal)))
      episode.finding.settled_by = kClockEventsCounter;
    return episode;
  }

  [[nodiscard]] Episode by_drift() const {
    Marks marks(job_.cards.size());
    const std::optional<Drift> drift = find_drift(job_, pace_, limits_);
    if (!drift) return {marks};
    marks[drift->card] = clip(measured(job_.cards[drift->card]), drift->span);
    const Amount affected = time_in(job_, Marks(marks.size(), {drift->span}));
    const double usual_loss =
        std::max(pace_.loss(drift->early, median(values_in(pace_.points, {drift->span}))), 0.0);
    return {
        marks,
        {.severity = Severity::kFault,
         .confidence = Confidence::kMedium,
         .lost = static_cast<Amount>(static_cast<double>(affected) * usual_loss),
         .affected = affected,
         .evidence = fmt::format("Throughput drifted down {}, from {} to {}, as {} heated from "
                                 "{:.0f} to {:.0f} °C: the likely cause is thermal.",
                                 format_percent(pace_.loss(drift->early, drift->late)),
                                 pace_.text(drift->early), pace_.text(drift->late),
                                 names_of(job_, marks), drift->early_celsius, drift->late_celsius),
         .next_step = kCooling,
         .settled_by = is_blank(mean(job_, marks, &Slice::clock_mhz))
                           ? "DCGM_FI_DEV_SM_CLOCK (clocks.sm)"
                           : ""}};
  }

  [[nodiscard]] Episode by_power_cap() const {
    bool lowered = false;
    const Marks marks = mark_each(job_, [&](const JobCard& card, std::size_t) {
      Spans spans = sustained(slices_where(card,
                                           [](const Slice& slice) {
                                             return slice.power_cap >= 0.5 && slice.busy >= 0.5 &&
                                                    !(slice.thermal >= kEventShare);
                                           }),
                              card, limits_);
      const std::string& model = card.device.gpu_model;
      lowered |=
          mean(card, spans, &Slice::watts_limit) < 0.8 * rated_watts(model).value_or(0) &&
          mean(card, spans, &Slice::clock_mhz) < 0.7 * peak_of(model).value_or(Peak{}).clock_mhz;
      return spans;
    });
    if (lowered)
      return slowed(marks, "A power cap well below the card's rating",
                    "If the cap is not meant, raise it with `nvidia-smi -pl WATTS`.");
    if (count_marked(marks) == 0) return {marks};
    return {
        marks,
        {.severity = Severity::kInfo,
         .evidence = fmt::format(
             "It ran at its power cap for {}: {}. That is normal at full work.", length_of(marks),
             readings(job_, marks, {&Slice::busy, &Slice::watts, &Slice::clock_mhz})),
         .next_step =
             "Nothing to mend. `nvidia-smi -q -d POWER` shows whether the limit could be raised."}};
  }

  const JobView& job_;
  const Thresholds& limits_;
  std::map<std::string, Best> best_;
  Pace pace_;
};

}  // namespace

Episodes find_throttling(const Inquiry& inquiry) { return Examiner(inquiry).examine(); }

}  // namespace gputally
