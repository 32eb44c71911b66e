#include "diagnose/profile.h"

#include <cmath>

#include "core/catalogue.h"
#include "core/text.h"
#include "diagnose/stays.h"
#include "ledger/meters.h"
#include "ledger/regimes.h"

namespace gputally {
namespace {

constexpr Duration kSliceLength = 5 * kMinute;
constexpr Duration kFineSliceLength = kMinute;
constexpr Duration kFineInterval = 5 * kSecond;

constexpr Duration kLongestScrub = 10 * kMinute;
constexpr Duration kRestartSilence = 2 * kMinute;

double mean_over(const Timeline& timeline, std::span<const Span> spans, Span window) {
  Integral sum;
  for (const Span span : spans) {
    const Integral part = integrate(timeline, span.within(window));
    sum.sum += part.sum;
    sum.known += part.known;
  }
  return sum.known > Duration{} ? sum.sum / static_cast<double>(sum.known.count()) : kBlank;
}

double mean_in(const Timeline& timeline, Span span) {
  return mean_over(timeline, {&span, 1}, span);
}

double to_step(double value, double step) { return std::round(value / step) * step; }

Timeline mapped(Timeline timeline, auto&& function) {
  for (Piece& piece : timeline) piece.value = function(piece.value);
  return timeline;
}

// "NVIDIA H100 80GB HBM3" has about 80 GiB. Names that give no size are shared by several sizes.
double memory_in_name(std::string_view model) {
  const std::string name = lowercase(model);
  const std::string_view front = before(name, "gb");
  if (front.size() == name.size()) return kBlank;
  return to_number(front.substr(front.find_last_not_of("0123456789") + 1)).value_or(kBlank) * 1024;
}

std::vector<SeenProcess> find_processes(const SampleSet& samples, Span day) {
  std::vector<SeenProcess> processes;
  for (const Samples* one : samples) {
    const Series& series = one->series;
    if (series.command.empty()) continue;
    const std::string whose =
        series.pid ? "pid " + std::to_string(*series.pid) : "job " + series.job;
    Spans spans = clip(covered_by(*one), day);
    if (!spans.empty())
      processes.push_back(
          {series.command + " (" + whose + (series.user.empty() ? "" : ", " + series.user) + ")",
           std::move(spans)});
  }
  return processes;
}

// One device's signals over time.
class Slicer {
 public:
  Slicer(const SampleSet& samples, const std::vector<Time>& cuts, bool whole_card,
         const std::string& model)
      : activity(read_activity(samples, cuts, model)),
        memory_bus_(read_memory_bus(samples, cuts)),
        rated_watts_(whole_card ? rated_watts(model).value_or(kBlank) : kBlank),
        rated_mib_(whole_card ? memory_in_name(model) : kBlank),
        working_(where(activity.busy, [](double busy) { return busy >= 0.5; })) {
    using enum Metric;
    for (const Metric metric : {kTensorActive, kFp64Active, kFp32Active, kFp16Active, kEncoderUtil,
                                kDecoderUtil, kMemoryUsed, kMemoryFree, kMemoryTotal, kTemperature,
                                kSmClock, kClockEvents, kBusyMax, kRestShare})
      timelines_[index_of(metric)] = read_ratio(samples, metric, cuts);
    // An instance's neighbours draw power and send data too.
    for (const Metric metric : {kPower, kPowerLimit, kPcieRx, kPcieTx, kNvlinkRx, kNvlinkTx}) {
      if (whole_card) timelines_[index_of(metric)] = read_values(samples, metric, cuts);
    }
    squared_watts_ = mapped(of(kPower), [](double watts) { return watts * watts; });
    const auto events = [&](int mask) {
      return mapped(of(kClockEvents),
                    [mask](double bits) { return (static_cast<int>(bits) & mask) != 0 ? 1 : 0; });
    };
    thermal_ = events(kThermalEvents);
    brake_ = events(kBrakeEvents);
    power_cap_ = events(kPowerCapEvent);
    sm_only_ = std::ranges::all_of(samples, [&](const Samples* one) {
      return (!whole_card || one->of(kUtil).empty()) && one->of(kGraphicsActive).empty();
    });
  }

  [[nodiscard]] std::vector<Time> turns() const {
    return find_turns(activity.busy, of(Metric::kPower), of(Metric::kTensorActive),
                      of(Metric::kClockEvents));
  }

  // A mean hides the drops within its window. Where the agent counted them, each window is taken as
  // its work and then its rest.
  [[nodiscard]] Spans lows() const {
    if (of(Metric::kRestShare).empty()) return find_lows(activity.busy);
    Timeline unfolded;
    for (const Piece& piece : activity.busy) {
      const double rest = mean_in(of(Metric::kRestShare), piece.span);
      if (!(rest > 0 && rest < 1)) {
        unfolded.push_back(piece);
        continue;
      }
      const Time turn =
          piece.span.to -
          Duration{std::llround(rest * static_cast<double>(piece.span.length().count()))};
      unfolded.push_back({{piece.span.from, turn}, std::min(piece.value / (1 - rest), 1.0)});
      unfolded.push_back({{turn, piece.span.to}, 0});
    }
    return find_lows(unfolded);
  }

  [[nodiscard]] Spans scrubs(double held_mib) const {
    const Spans sessions =
        bridge(known(activity.busy), std::max(kRestartSilence, 2 * activity.interval));
    Spans scrubs =
        intersect(where(activity.busy, [](double busy) { return busy >= 0.3; }),
                  where(of(Metric::kMemoryUsed), [&](double mib) { return mib <= held_mib; }));
    std::erase_if(scrubs, [&](Span span) {
      return span.length() > kLongestScrub ||
             span.from - touching(sessions, span).front().from > kRestartSilence;
    });
    return scrubs;
  }

  [[nodiscard]] Slice slice(Span span) const {
    using enum Metric;
    const auto mean = [&](Metric metric) { return mean_in(of(metric), span); };
    const auto ratio = [&](const Timeline& timeline) {
      return to_step(mean_in(timeline, span), 0.002);
    };
    const auto either = [](double first, double second) {
      return is_blank(first) ? second : first;
    };
    double peak = 0;
    for (const Timeline* timeline : {&activity.busy, &of(kBusyMax)}) {
      for (const Piece& piece : touching(*timeline, span)) peak = std::max(peak, piece.value);
    }
    double peak_mib = kBlank;
    for (const Piece& piece : touching(of(kMemoryUsed), span))
      peak_mib = std::fmax(peak_mib, piece.value);
    double traffic = kBlank;
    for (const Metric metric : {kPcieRx, kPcieTx, kNvlinkRx, kNvlinkTx})
      traffic = either(either(traffic, 0) + mean(metric), traffic);
    const double watts = mean(kPower);
    const double used = mean(kMemoryUsed);
    const double size = either(mean(kMemoryTotal), either(used + mean(kMemoryFree), rated_mib_));
    const double limit = mean(kPowerLimit);
    return {.span = span,
            .sm_only = sm_only_,
            .busy = mean_in(activity.busy, span),
            .peak = std::floor(peak * 100 + 1e-6) / 100,
            .sm = ratio(activity.sm),
            .tensor = ratio(of(kTensorActive)),
            .other_pipes = std::fmax(ratio(of(kFp64Active)),
                                     std::fmax(ratio(of(kFp32Active)), ratio(of(kFp16Active)))),
            .memory_bus = ratio(memory_bus_),
            .encoder = ratio(of(kEncoderUtil)),
            .decoder = ratio(of(kDecoderUtil)),
            .memory_mib = std::round(used),
            .peak_memory_mib = std::round(peak_mib),
            .memory_full = size > 0 ? to_step(used / size, 0.001) : kBlank,
            .watts = std::round(watts),
            .watts_spread =
                std::round(std::sqrt(std::abs(mean_in(squared_watts_, span) - watts * watts))),
            .watts_limit = limit > 0 ? std::round(limit) : rated_watts_,
            .celsius = std::round(mean(kTemperature)),
            .clock_mhz = std::round(mean_over(of(kSmClock), touching(working_, span), span)),
            .traffic_mb_s = std::round(traffic / 1e6),
            .thermal = ratio(thermal_),
            .brake = ratio(brake_),
            .power_cap = ratio(power_cap_)};
  }

  const Activity activity;

 private:
  [[nodiscard]] const Timeline& of(Metric metric) const { return timelines_[index_of(metric)]; }

  std::array<Timeline, kMetrics.size()> timelines_;
  Timeline memory_bus_;
  Timeline squared_watts_;
  Timeline thermal_;
  Timeline brake_;
  Timeline power_cap_;
  double rated_watts_;
  double rated_mib_;
  Spans working_;
  bool sm_only_ = false;
};

void add_slices(DeviceProfile& device, const Slicer& slicer,
                const std::vector<const Holding*>& named, Span day) {
  std::vector<Time> edges = slicer.turns();
  const Spans rests = where(slicer.activity.busy, [](double busy) { return busy < kAtRest; });
  for (const Holding* holding : named) {
    add_edges(edges, holding->span);
    // A job's first and last rest are not part of its work, however short they are.
    for (const Time edge : {holding->span.from, holding->span.to}) {
      for (const Span rest : touching(rests, Span{edge, edge}.widened(kSecond)))
        add_edges(edges, rest);
    }
  }
  const Duration length = device.interval <= kFineInterval ? kFineSliceLength : kSliceLength;
  for (Time time = day.from; time <= day.to; time += length) edges.push_back(time);
  sort_unique(edges);

  const Spans sound =
      subtract(subtract(clip(known(slicer.activity.busy), day), device.conflicts), device.scrubs);
  for (Span rest : sound) {
    while (!rest.empty()) {
      Slice& slice = device.slices.emplace_back(
          slicer.slice(rest.within({rest.from, *std::ranges::upper_bound(edges, rest.from)})));
      for (const Holding* holding : named)
        slice.claimed += holding->span.contains(rest.from) ? holding->share : 0;
      rest.from = slice.span.to;
    }
  }
}

}  // namespace

std::span<const Slice> touching(const std::vector<Slice>& slices, Span window) {
  if (window.empty()) return {};
  const auto first = std::ranges::upper_bound(slices, window.from, {},
                                              [](const Slice& slice) { return slice.span.to; });
  return {first, std::ranges::lower_bound(first, slices.end(), window.to, {},
                                          [](const Slice& slice) { return slice.span.from; })};
}

Profile profile_day(const Plan& plan, const std::vector<Samples>& samples, Span day,
                    const LedgerSettings& settings) {
  const std::vector<Card>& cards = plan.inventory.cards;
  const std::vector<CardSamples> sets = samples_by_card(cards, samples);
  Profile profile;
  for (std::size_t at = 0; at < cards.size(); ++at) {
    const Card& card = cards[at];
    for (const auto& [instance, set] : sets[at]) {
      const Slicer slicer(set, handovers(plan, at, instance), !instance, card.model_at(day.from));
      DeviceProfile& device = profile.emplace_back(DeviceProfile{
          .gpu = card.index,
          .instance = instance ? std::optional{card.instances[*instance].id} : std::nullopt,
          .capacity = instance ? card.instances[*instance].share : kWholeCard,
          .interval = slicer.activity.interval,
          .lows = clip(slicer.lows(), day),
          .conflicts = clip(slicer.activity.conflicts, day),
          .scrubs = clip(slicer.scrubs(static_cast<double>(settings.held_memory_mib)), day),
          .processes = find_processes(set, day)});
      std::vector<const Holding*> named;
      for (const Holding& holding : plan.holdings) {
        if (holding.card == at && holding.instance == instance &&
            !plan.holders[holding.holder].job.empty())
          named.push_back(&holding);
      }
      add_slices(device, slicer, named, day);
    }
  }
  return profile;
}

Profile strays_of(Profile profile, const Plan& plan) {
  const std::vector<Stay> stays = stays_of(plan);
  for (DeviceProfile& device : profile) {
    Spans held;
    for (const Stay& stay : stays) {
      const bool other_instance =
          stay.device.instance && device.instance && stay.device.instance != device.instance;
      if (stay.device.gpu.value_or(device.gpu) == device.gpu && !other_instance)
        held.push_back(stay.span);
    }
    for (const Spans& outage :
         std::ranges::find(plan.inventory.cards, device.gpu, &Card::index)->outages)
      add_all(held, outage);
    held = unite(std::move(held));
    std::erase_if(device.slices, [&](const Slice& slice) {
      return (slice.busy < kAtRest && !(slice.memory_mib >= kLeftoverMib)) ||
             !touching(held, slice.span).empty();
    });
    device.lows.clear();
  }
  std::erase_if(profile, [](const DeviceProfile& device) {
    return device.slices.empty() && device.conflicts.empty() && device.scrubs.empty();
  });
  return profile;
}

void append_profile(DeviceProfile& whole, const DeviceProfile& later, const Spans& spans) {
  whole.gpu = later.gpu;
  whole.instance = later.instance;
  whole.capacity = later.capacity;
  whole.interval = std::max(whole.interval, later.interval);
  for (const Span span : spans) {
    for (const Slice& slice : touching(later.slices, span)) {
      whole.slices.push_back(slice);
      whole.slices.back().span = slice.span.within(span);
    }
  }
  for (const auto part :
       {&DeviceProfile::lows, &DeviceProfile::conflicts, &DeviceProfile::scrubs}) {
    for (const Span span : intersect(spans, later.*part)) append(whole.*part, span);
  }
  for (const SeenProcess& process : later.processes) {
    Spans within = intersect(spans, process.spans);
    if (!within.empty()) whole.processes.push_back({process.name, std::move(within)});
  }
}

}  // namespace gputally
