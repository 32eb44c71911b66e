#include "simulate/fleet.h"

#include <fmt/core.h>

#include <array>
#include <list>
#include <set>

#include "simulate/random.h"

namespace gputally {
namespace {

constexpr std::array kModels = {
    SimulatedModel{"NVIDIA H100 80GB HBM3", "h100", 81'559, 70, 700, 1980},
    SimulatedModel{"NVIDIA A100-SXM4-80GB", "a100", 81'920, 60, 400, 1410},
};

// Each island of like nodes has a queue of its own, so that any size of fleet is quick to make.
constexpr std::size_t kNodesInIsland = 8;
constexpr double kOfferedLoad = 0.85;
constexpr std::size_t kBackfillDepth = 30;
constexpr Duration kLongestJob = 2 * kDay;
constexpr Duration kMeanTimeToOutage = 25 * kDay;
constexpr Duration kMeanTimeToExporterGap = 10 * kDay;

struct KindOfJob {
  JobKind kind;
  double weight;
  std::array<int, 6> sizes;
  Duration median;
  double spread;
  std::array<std::string_view, 3> projects;
  std::array<std::string_view, 2> names;
};

constexpr std::array kKinds = {
    KindOfJob{JobKind::kTraining,
              0.33,
              {1, 1, 2, 4, 8, 16},
              150 * kMinute,
              0.9,
              {"llm", "llm", "vision"},
              {"pretrain", "finetune"}},
    KindOfJob{JobKind::kStarved,
              0.12,
              {1, 1, 2, 2, 4, 8},
              2 * kHour,
              0.8,
              {"vision", "vision", "speech"},
              {"segment", "augment"}},
    KindOfJob{JobKind::kNotebook,
              0.22,
              {1, 1, 1, 1, 1, 2},
              4 * kHour,
              0.7,
              {"research", "research", "bio"},
              {"jupyter", "bash"}},
    KindOfJob{JobKind::kInference,
              0.04,
              {1, 1, 1, 1, 2, 2},
              14 * kHour,
              0.5,
              {"serving", "serving", "speech"},
              {"chat-api", "embed-api"}},
    KindOfJob{JobKind::kOneOfMany,
              0.07,
              {2, 2, 4, 4, 4, 8},
              2 * kHour,
              0.7,
              {"bio", "bio", "research"},
              {"fold", "dock"}},
    KindOfJob{JobKind::kShort,
              0.22,
              {1, 1, 1, 1, 1, 2},
              6 * kMinute,
              0.9,
              {"llm", "speech", "vision"},
              {"eval", "sweep"}},
};

const KindOfJob& pick_kind(Random& random) {
  double rest = random.uniform();
  for (const KindOfJob& kind : kKinds) {
    rest -= kind.weight;
    if (rest < 0) return kind;
  }
  return kKinds.back();
}

Duration whole_seconds(Duration duration) {
  return std::max(duration - duration % kSecond, kSecond);
}

Spans rare_spans(Random& random, Span within, Duration mean_wait, Duration shortest,
                 Duration longest) {
  Spans spans;
  for (Time from = within.from; (from += whole_seconds(random.exponential(mean_wait))) < within.to;
       from = spans.back().to) {
    spans.push_back(within.within({from, from + whole_seconds(random.between(shortest, longest))}));
  }
  return spans;
}

SimulatedNode make_node(std::size_t number, const FleetOptions& options, Random& random) {
  SimulatedNode node{.name = fmt::format("gpu{:03}", number + 1),
                     .model = &kModels[number / kNodesInIsland % kModels.size()]};
  for (int card = 0; card < options.cards_per_node; ++card) {
    const std::uint64_t high = random.bits();
    const std::uint64_t low = random.bits();
    node.uuids.push_back(fmt::format("GPU-{:08x}-{:04x}-{:04x}-{:04x}-{:012x}", high >> 32,
                                     high >> 16 & 0xffff, high & 0xffff, low >> 48,
                                     low & 0xffff'ffff'ffff));
  }
  node.outages = rare_spans(random, options.span, kMeanTimeToOutage, kHour, 12 * kHour);
  node.exporter_gaps =
      rare_spans(random, options.span, kMeanTimeToExporterGap, 10 * kMinute, 2 * kHour);
  return node;
}

struct Waiting {
  SimulatedJob job;
  std::size_t cards = 0;
  Duration length{};
};

// First come, first served, with backfill. A job gets any of a node's free cards, at random.
class Island {
 public:
  Island(Fleet& fleet, std::size_t first, std::size_t count, std::uint64_t seed)
      : fleet_(fleet),
        first_(first),
        per_node_(static_cast<std::size_t>(fleet.options.cards_per_node)),
        free_at_(count, std::vector<Time>(per_node_)),
        random_(seed) {}

  void run() {
    const Span span = fleet_.options.span;
    std::list<Waiting> arrivals = submissions(span);
    std::set<Time> events;
    for (const Waiting& waiting : arrivals) events.insert(waiting.job.submit);
    for (std::size_t node = 0; node < free_at_.size(); ++node) {
      for (const Span outage : fleet_.nodes[first_ + node].outages) events.insert(outage.to);
    }
    std::list<Waiting> queue;
    for (auto event = events.begin(); event != events.end() && *event < span.to; ++event) {
      while (!arrivals.empty() && arrivals.front().job.submit <= *event)
        queue.splice(queue.end(), arrivals, arrivals.begin());
      auto next = queue.begin();
      for (std::size_t passed = 0; next != queue.end() && passed < kBackfillDepth;) {
        if (start(*next, *event)) {
          events.insert(fleet_.jobs.back().span.to +
                        whole_seconds(random_.between(kSecond, 6 * kSecond)));
          next = queue.erase(next);
        } else {
          ++next;
          ++passed;
        }
      }
    }
  }

 private:
  // Short jobs come as arrays, whose tasks start together.
  std::vector<Waiting> submission(Time time) {
    const KindOfJob& kind = pick_kind(random_);
    SimulatedJob job{
        .kind = kind.kind, .project = std::string(random_.pick(kind.projects)), .submit = time};
    job.user = fmt::format("{}{}", job.project, random_.below(4) + 1);
    job.name = random_.pick(kind.names);
    auto cards =
        std::min(static_cast<std::size_t>(random_.pick(kind.sizes)), free_at_.size() * per_node_);
    if (cards > per_node_) cards -= cards % per_node_;
    std::vector<Waiting> tasks(kind.kind == JobKind::kShort ? random_.below(4) + 1 : 1);
    for (Waiting& task : tasks) {
      job.seed = random_.bits();
      job.state = random_.chance(0.12) ? "FAILED" : random_.chance(0.1) ? "CANCELLED" : "COMPLETED";
      task = {job, cards,
              whole_seconds(std::clamp(random_.log_normal(kind.median, kind.spread), 20 * kSecond,
                                       kLongestJob))};
    }
    return tasks;
  }

  // Work arrives at the offered load, with a few hours of it waiting at the start.
  std::list<Waiting> submissions(Span span) {
    constexpr Duration kBacklog = 5 * kHour;
    const double capacity = kOfferedLoad * static_cast<double>(free_at_.size() * per_node_);
    std::list<Waiting> all;
    for (Time time = span.from - kBacklog; time < span.to;) {
      double card_seconds = 0;
      for (Waiting& task : submission(std::max(time, span.from))) {
        card_seconds += static_cast<double>(task.cards) * to_seconds(task.length);
        all.push_back(std::move(task));
      }
      time += whole_seconds(
          random_.exponential(Duration{std::llround(card_seconds / capacity * 1000)}));
    }
    return all;
  }

  [[nodiscard]] std::vector<std::size_t> free_cards(std::size_t node, Span span) const {
    std::vector<std::size_t> free;
    if (!touching(fleet_.nodes[first_ + node].outages, span).empty()) return free;
    for (std::size_t card = 0; card < per_node_; ++card) {
      if (free_at_[node][card] < span.from) free.push_back(card);
    }
    return free;
  }

  bool start(Waiting& waiting, Time now) {
    SimulatedJob job = waiting.job;
    job.span = {now, now + waiting.length};
    const std::size_t on_each = std::min(waiting.cards, per_node_);
    for (std::size_t node = 0; node < free_at_.size() && job.cards.size() < waiting.cards; ++node) {
      std::vector<std::size_t> free = free_cards(node, job.span);
      if (free.size() < on_each) continue;
      for (std::size_t i = 0; i < on_each; ++i) {
        std::swap(free[i], free[i + random_.below(free.size() - i)]);
        job.cards.push_back({first_ + node, free[i]});
      }
    }
    if (job.cards.size() < waiting.cards) return false;
    for (const SimulatedCard card : job.cards)
      free_at_[card.node - first_][card.index] = job.span.to;
    fleet_.jobs.push_back(std::move(job));
    return true;
  }

  Fleet& fleet_;
  std::size_t first_;
  std::size_t per_node_;
  std::vector<std::vector<Time>> free_at_;
  Random random_;
};

}  // namespace

Fleet simulate_fleet(const FleetOptions& options) {
  Fleet fleet{.options = options};
  Random random(options.seed);
  const auto nodes = static_cast<std::size_t>(options.nodes);
  for (std::size_t number = 0; number < nodes; ++number)
    fleet.nodes.push_back(make_node(number, options, random));
  for (std::size_t first = 0; first < nodes; first += kNodesInIsland) {
    Island(fleet, first, std::min(kNodesInIsland, nodes - first), random.bits()).run();
  }
  std::ranges::stable_sort(fleet.jobs, {}, [](const SimulatedJob& job) { return job.span.from; });
  int id = 1000;
  for (SimulatedJob& job : fleet.jobs) job.id = std::to_string(++id);
  return fleet;
}

}  // namespace gputally
