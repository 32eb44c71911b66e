#include "simulate/scrapes.h"

#include <deque>

#include "simulate/behaviour.h"
#include "simulate/random.h"

namespace gputally {
namespace {

constexpr double kMissedScrapes = 0.001;
constexpr double kCorruptValues = 2e-6;

double to_places(double value, double scale) { return std::round(value * scale) / scale; }

// One card as time goes forward.
class CardState {
 public:
  void add_job(const SimulatedJob& job, std::size_t card) { jobs_.emplace_back(&job, card); }

  std::array<double, kSimulatedMetrics.size()> read(Time time, const SimulatedModel& model,
                                                    Random& random) {
    const Phase phase = phase_at(time);
    const double busy = phase.busy + std::min({phase.busy, 1 - phase.busy, 0.12}) * random.wobble();
    const double sm = phase.busy * phase.sm_when_busy * (1 + 0.03 * random.wobble());
    const double load = 0.15 * phase.busy + 0.8 * sm;
    const double context = phase.memory > 0 ? 0.06 * model.limit_watts : 0;
    const double watts =
        model.idle_watts + context + load * (model.limit_watts - model.idle_watts - context);
    celsius_ += (30 + 48 * load - celsius_) / 3;
    return {random.chance(kCorruptValues) ? 731'204 : std::round(100 * busy),
            to_places(sm, 1e6),
            to_places(0.55 * sm * (1 + 0.05 * random.wobble()), 1e6),
            to_places(0.4 * sm * (1 + 0.1 * random.wobble()), 1e6),
            std::round(phase.memory * model.memory_mib),
            to_places(watts * (1 + 0.04 * random.wobble()), 1e3),
            std::round(celsius_),
            phase.memory > 0 ? model.clock_mhz : 345};
  }

 private:
  Phase phase_at(Time time) {
    for (; !jobs_.empty() && jobs_.front().first->span.from <= time; jobs_.pop_front()) {
      phases_ = phases_of(*jobs_.front().first, jobs_.front().second);
      next_ = 0;
    }
    while (next_ < phases_.size() && phases_[next_].span.to <= time) ++next_;
    return next_ < phases_.size() ? phases_[next_] : Phase{};
  }

  std::deque<std::pair<const SimulatedJob*, std::size_t>> jobs_;
  std::vector<Phase> phases_;
  std::size_t next_ = 0;
  double celsius_ = 30;
};

}  // namespace

void for_each_scrape(const Fleet& fleet, const std::function<void(const Scrape&)>& visit) {
  const FleetOptions& options = fleet.options;
  Random random(~options.seed);
  std::vector<std::vector<CardState>> cards;
  std::vector<Duration> offsets;
  for (const SimulatedNode& node : fleet.nodes) {
    cards.emplace_back(node.uuids.size());
    offsets.push_back(random.between({}, options.interval * 9 / 10));
  }
  for (const SimulatedJob& job : fleet.jobs) {
    for (std::size_t i = 0; i < job.cards.size(); ++i)
      cards[job.cards[i].node][job.cards[i].index].add_job(job, i);
  }

  Scrape scrape;
  for (Time round = options.span.from; round < options.span.to; round += options.interval) {
    for (scrape.node = 0; scrape.node < fleet.nodes.size(); ++scrape.node) {
      const SimulatedNode& node = fleet.nodes[scrape.node];
      scrape.time = round + offsets[scrape.node] + random.between({}, Duration{8});
      const bool silent =
          covers(node.outages, scrape.time) || covers(node.exporter_gaps, scrape.time);
      if (random.chance(kMissedScrapes) || silent || scrape.time >= options.span.to) continue;
      scrape.cards.clear();
      for (CardState& card : cards[scrape.node])
        scrape.cards.push_back(card.read(scrape.time, *node.model, random));
      visit(scrape);
    }
  }
}

}  // namespace gputally
