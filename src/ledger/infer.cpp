#include "ledger/infer.h"

#include <bit>
#include <cmath>
#include <map>

namespace gputally {
namespace {

// Scores are rough log-likelihoods that a job held a card.
constexpr double kPerAwakeHour = 6;
constexpr double kWakesAfterStart = 2;
constexpr Duration kUsualStartUp = 10 * kMinute;
constexpr double kSleepsAtEnd = 4;
constexpr double kWorksAcrossEdge = -4;
constexpr double kFitsAnotherJob = -4;
constexpr double kLeftOut = -100;
// Two choices that score closer than this cannot be told apart.
constexpr double kTooClose = 0.5;

constexpr Duration kClockSlack = 5 * kSecond;
constexpr std::size_t kBeamWidth = 256;
constexpr std::size_t kStepsBetweenPruning = 64;
// Work that is still to come counts this little in choosing which answers to keep, since a later
// job may explain it as well. In full, it would let each idle job take the next job's card.
constexpr double kForesight = 0.05;
// A job's cards are sought among this many more than it needs.
constexpr std::size_t kSpareCandidates = 4;
constexpr std::size_t kMostBranches = 80;

constexpr Choice bit(std::size_t candidate) { return Choice{1} << candidate; }

double ratio(Duration a, Duration b) { return to_seconds(a) / to_seconds(b); }

bool releases_near(const Candidate& card, Span window) {
  const auto release = std::ranges::lower_bound(card.releases, window.from);
  return release != card.releases.end() && *release <= window.to;
}

// No process outlives its job, so work that runs through a job's start or end is another's.
bool works_across(const Candidate& card, Span edge) {
  return overlap(card.awake, edge) == edge.length() && !releases_near(card, edge);
}

bool sleeps_in(const Candidate& card, Span edge) {
  const auto ends_inside = [&](Span awake) {
    return awake.to < edge.to && covers(card.measured, awake.to);
  };
  return releases_near(card, edge) || std::ranges::any_of(touching(card.awake, edge), ends_inside);
}

double awake_score(const Candidate& card, Span span) {
  return kPerAwakeHour * ratio(overlap(card.awake, span), kHour);
}

// Whether some work began soon after a job did, and ended with it.
bool fits(Span work, Span job, Duration slack) {
  return work.from >= job.from - slack && work.from <= job.from + kUsualStartUp &&
         std::chrono::abs(work.to - job.to) <= slack;
}

// The stretches of work on a card that fit any of the jobs.
Spans work_that_fits(const Candidate& card, const std::vector<CardRequest>& requests) {
  const Duration slack = card.interval + kClockSlack;
  Spans fitting;
  for (const CardRequest& request : requests) {
    for (const Span work : touching(card.awake, {request.span.to - slack, request.span.to})) {
      if (fits(work, request.span, slack)) fitting.push_back(work);
    }
  }
  sort_unique(fitting);
  return fitting;
}

double score(const Candidate& card, const Spans& fitting, Span job) {
  const Duration slack = card.interval + kClockSlack;
  const Span start = Span{job.from, job.from}.widened(slack);
  const Span end = Span{job.to, job.to}.widened(slack);
  double total = awake_score(card, job);
  if (total == 0) return 0;

  for (const Span work : touching(fitting, {start.to, end.from})) {
    if (!fits(work, job, slack)) total += kFitsAnotherJob;
  }
  if (works_across(card, start)) {
    total += kWorksAcrossEdge;
  } else {
    for (const Span span : touching(card.awake, job)) {
      if (span.to <= start.to) continue;  // The last job's work, ending.
      const Duration delay = std::max(span.from - job.from, Duration{});
      total += kWakesAfterStart * std::exp(-ratio(delay, kUsualStartUp));
      break;
    }
  }
  if (works_across(card, end)) {
    total += kWorksAcrossEdge;
  } else if (sleeps_in(card, end)) {
    total += kSleepsAtEnd;
  }
  return total;
}

// A request's score on each candidate.
struct Options {
  std::vector<double> scores;
  std::vector<double> promise;  // The same, with little credit for the work that is to come.
  std::vector<std::size_t> best_first;  // Only those that it can be on.
  Choice possible = 0;
};

Options options_for(const CardRequest& request, const std::vector<Candidate>& candidates,
                    const std::vector<Spans>& fitting) {
  Options options;
  bool any_evidence = false;
  for (std::size_t at = 0; at < candidates.size(); ++at) {
    const Candidate& card = candidates[at];
    options.scores.push_back(score(card, fitting[at], request.span));
    options.promise.push_back(options.scores.back() -
                              (1 - kForesight) * awake_score(card, request.span));
    if ((request.allowed & bit(at)) == 0 || !touching(card.taken, request.span).empty()) continue;
    options.best_first.push_back(at);
    options.possible |= bit(at);
    any_evidence |= !touching(card.measured, request.span).empty();
  }
  if (!any_evidence) return {.scores = std::move(options.scores)};
  std::ranges::stable_sort(options.best_first, std::greater{},
                           [&](std::size_t at) { return options.promise[at]; });
  return options;
}

// Ways to pick `count` of the free candidates, those of the best first.
std::vector<Choice> combinations(const std::vector<std::size_t>& free, std::size_t count) {
  if (free.size() < count) return {};
  std::vector<char> picked(std::min(free.size(), count + kSpareCandidates));
  std::fill_n(picked.begin(), count, 1);
  std::vector<Choice> choices;
  for (bool more = true; more && choices.size() < kMostBranches;) {
    Choice choice = 0;
    for (std::size_t i = 0; i < picked.size(); ++i) choice |= picked[i] != 0 ? bit(free[i]) : 0;
    choices.push_back(choice);
    more = std::ranges::prev_permutation(picked).found;
  }
  return choices;
}

struct Ways {
  std::vector<Choice> choices;
  std::vector<std::size_t> cards;  // Those of each choice in turn.
};

Ways ways_among(Choice among, const Options& options, std::size_t count) {
  std::vector<std::size_t> free = options.best_first;
  std::erase_if(free, [&](std::size_t at) { return (among & bit(at)) == 0; });
  Ways ways{combinations(free, count)};
  for (const Choice choice : ways.choices)
    std::ranges::copy_if(free, std::back_inserter(ways.cards),
                         [&](std::size_t at) { return (choice & bit(at)) != 0; });
  return ways;
}

// Places the jobs in order of start, keeping the best few partial answers.
class BeamSearch {
 public:
  explicit BeamSearch(const std::vector<Candidate>& candidates)
      : candidates_(candidates), cards_(candidates.size()), scores_{0}, free_at_(cards_) {}

  void place(const CardRequest& request, const Options& options) {
    for (Time& time : free_at_) time = time <= request.span.from ? Time{} : time;
    branch(request, options);
    keep_best_of_each_future(request.span.to);
    if (branches_.size() > kBeamWidth) {
      std::ranges::nth_element(branches_, branches_.begin() + kBeamWidth, kIsBetter);
      branches_.resize(kBeamWidth);
    }
    std::ranges::sort(branches_, kIsBetter);

    std::vector<Time> next(branches_.size() * cards_);
    Time* time = next.data();
    scores_.clear();
    steps_.emplace_back().reserve(branches_.size());
    for (const Branch& taken : branches_) {
      scores_.push_back(taken.score);
      steps_.back().push_back(taken.step);
      for (std::size_t at = 0; at < cards_; ++at)
        *time++ = free_after(taken.step, at, request.span.to);
    }
    free_at_ = std::move(next);
    if (steps_.size() % kStepsBetweenPruning == 0) forget_dead_ends();
  }

  [[nodiscard]] std::vector<Choice> best() const {
    std::vector<Choice> choices(steps_.size());
    auto state = static_cast<std::size_t>(std::ranges::max_element(scores_) - scores_.begin());
    for (std::size_t i = steps_.size(); i-- > 0;) {
      choices[i] = steps_[i][state].choice;
      state = steps_[i][state].parent;
    }
    return choices;
  }

 private:
  struct Step {
    std::size_t parent = 0;
    Choice choice = 0;
  };
  struct Branch {
    double score = 0;
    double promise = 0;
    Step step;
    std::size_t order = 0;     // Settles ties.
    std::uint64_t future = 0;  // A hash of when each card is free.
  };

  static constexpr auto kIsBetter = [](const Branch& a, const Branch& b) {
    return a.promise != b.promise ? a.promise > b.promise : a.order < b.order;
  };

  static std::uint64_t hash_of(std::size_t card, Time free_at) {
    constexpr std::uint64_t kOdd = 0x9e37'79b9'7f4a'7c15;
    const std::uint64_t mixed =
        (static_cast<std::uint64_t>(free_at.time_since_epoch().count()) * kMostCandidates + card) *
        kOdd;
    return (mixed ^ mixed >> 32) * kOdd;
  }

  [[nodiscard]] Time free_after(Step step, std::size_t card, Time end) const {
    return (step.choice & bit(card)) != 0 ? end : free_at_[step.parent * cards_ + card];
  }

  void branch(const CardRequest& request, const Options& options) {
    branches_.clear();
    // Most answers leave the same few cards free, or taken until the same few times.
    std::map<Choice, Ways> ways_by_free;
    std::vector<std::vector<std::pair<Time, double>>> to_come(cards_);
    const auto work_to_come = [&](std::size_t card, Time free_at) {
      for (const auto& [until, work] : to_come[card]) {
        if (until == free_at) return work;
      }
      return to_come[card]
          .emplace_back(free_at, awake_score(candidates_[card], {request.span.from, free_at}))
          .second;
    };
    for (std::size_t parent = 0; parent < scores_.size(); ++parent) {
      Branch stem{scores_[parent], scores_[parent], {parent, 0}};
      Choice free = options.possible;
      for (std::size_t at = 0; at < cards_; ++at) {
        const Time free_at = free_at_[parent * cards_ + at];
        if (free_at <= request.span.from) continue;
        free &= ~bit(at);
        stem.promise -= (1 - kForesight) * work_to_come(at, free_at);
        stem.future += hash_of(at, free_at);
      }
      const auto [found, is_new] = ways_by_free.try_emplace(free);
      if (is_new)
        found->second = ways_among(free, options, static_cast<std::size_t>(request.count));
      const Ways& ways = found->second;
      if (ways.choices.empty())
        branches_.push_back({stem.score + kLeftOut, stem.promise + kLeftOut, stem.step,
                             branches_.size(), stem.future});
      const std::size_t* card = ways.cards.data();
      for (const Choice choice : ways.choices) {
        Branch next{stem.score, stem.promise, {parent, choice}, branches_.size(), stem.future};
        for (const std::size_t* const end = card + request.count; card < end; ++card) {
          next.score += options.scores[*card];
          next.promise += options.promise[*card];
          next.future += hash_of(*card, request.span.to);
        }
        branches_.push_back(next);
      }
    }
  }

  // Of two answers with the same future, only the better can win.
  void keep_best_of_each_future(Time end) {
    const auto have_same_future = [&](const Branch& a, const Branch& b) {
      bool same = a.future == b.future;
      for (std::size_t at = 0; same && at < cards_; ++at)
        same = free_after(a.step, at, end) == free_after(b.step, at, end);
      return same;
    };
    std::vector<Branch*> table(std::bit_ceil(2 * branches_.size()));
    const std::size_t mask = table.size() - 1;
    std::size_t kept = 0;
    for (const Branch& one : branches_) {
      std::size_t slot = one.future >> 32 & mask;
      while (table[slot] != nullptr && !have_same_future(*table[slot], one))
        slot = (slot + 1) & mask;
      if (table[slot] == nullptr) {
        table[slot] = &(branches_[kept++] = one);
      } else if (kIsBetter(one, *table[slot])) {
        *table[slot] = one;
      }
    }
    branches_.resize(kept);
  }

  // Only the steps that lead to the present answers are needed, and these soon have one past.
  void forget_dead_ends() {
    for (std::size_t i = steps_.size() - 1; i > 0; --i) {
      std::vector<std::optional<std::size_t>> renumbered(steps_[i - 1].size());
      std::vector<Step> alive;
      for (Step& step : steps_[i]) {
        std::optional<std::size_t>& number = renumbered[step.parent];
        if (!number) {
          number = alive.size();
          alive.push_back(steps_[i - 1][step.parent]);
        }
        step.parent = *number;
      }
      const bool all_alive = alive.size() == steps_[i - 1].size();
      steps_[i - 1] = std::move(alive);
      if (all_alive && i + kStepsBetweenPruning < steps_.size()) return;
    }
  }

  const std::vector<Candidate>& candidates_;
  std::size_t cards_;
  // Of each answer so far: its score, and when each card is free.
  std::vector<double> scores_;
  std::vector<Time> free_at_;
  std::vector<Branch> branches_;
  std::vector<std::vector<Step>> steps_;
};

// Looks for a change to the best answer that scores as well and gives a job other hours.
class Doubts {
 public:
  Doubts(const std::vector<Candidate>& candidates, const std::vector<CardRequest>& requests,
         const std::vector<Options>& options, const std::vector<Choice>& choices)
      : candidates_(candidates),
        requests_(requests),
        options_(options),
        choices_(choices),
        holders_(candidates.size()) {
    for (std::size_t job = 0; job < choices.size(); ++job) {
      for (std::size_t card = 0; card < candidates.size(); ++card) {
        if ((choices[job] & bit(card)) != 0) holders_[card].push_back(job);
      }
    }
  }

  // Those of the job's cards that are in doubt.
  [[nodiscard]] Choice about(std::size_t job) const {
    Choice doubtful = 0;
    for (std::size_t ours = 0; ours < candidates_.size(); ++ours) {
      if ((choices_[job] & bit(ours)) == 0) continue;
      for (const std::size_t other : options_[job].best_first) {
        if ((choices_[job] & bit(other)) == 0 && differ(job, ours, other) &&
            loss_by_moving(job, ours, other) < kTooClose) {
          doubtful |= bit(ours);
        }
      }
    }
    return doubtful;
  }

 private:
  [[nodiscard]] bool differ(std::size_t job, std::size_t a, std::size_t b) const {
    const Span span = requests_[job].span;
    const auto measured = [&](const Candidate& card) {
      return overlap(card.measured, span) > span.length() / 2;
    };
    return candidates_[a].works_in(span) || candidates_[b].works_in(span) ||
           measured(candidates_[a]) != measured(candidates_[b]);
  }

  [[nodiscard]] std::span<const std::size_t> on(std::size_t card, Span span) const {
    const std::vector<std::size_t>& jobs = holders_[card];
    const auto first = std::ranges::upper_bound(
        jobs, span.from, {}, [&](std::size_t job) { return requests_[job].span.to; });
    return {first, std::ranges::lower_bound(first, jobs.end(), span.to, {}, [&](std::size_t job) {
              return requests_[job].span.from;
            })};
  }

  // Moves a job to another card, and the jobs in its way to the card that it leaves.
  [[nodiscard]] double loss_by_moving(std::size_t job, std::size_t from, std::size_t to) const {
    double loss = options_[job].scores[from] - options_[job].scores[to];
    for (const std::size_t displaced : on(to, requests_[job].span)) {
      const bool swaps = (options_[displaced].possible & bit(from)) != 0 &&
                         on(from, requests_[displaced].span).size() == 1;
      if (!swaps) return -kLeftOut;
      loss += options_[displaced].scores[to] - options_[displaced].scores[from];
    }
    return loss;
  }

  const std::vector<Candidate>& candidates_;
  const std::vector<CardRequest>& requests_;
  const std::vector<Options>& options_;
  const std::vector<Choice>& choices_;
  std::vector<std::vector<std::size_t>> holders_;  // Of each candidate, in order of time.
};

}  // namespace

std::vector<Choice> infer_cards(const std::vector<Candidate>& candidates,
                                const std::vector<CardRequest>& requests) {
  if (candidates.size() > kMostCandidates) return std::vector<Choice>(requests.size());
  std::vector<Options> options;
  std::vector<Spans> fitting;
  fitting.reserve(candidates.size());
  for (const Candidate& card : candidates) fitting.push_back(work_that_fits(card, requests));
  BeamSearch search(candidates);
  for (const CardRequest& request : requests) {
    options.push_back(options_for(request, candidates, fitting));
    search.place(request, options.back());
  }
  const std::vector<Choice> best = search.best();
  const Doubts doubts(candidates, requests, options, best);
  std::vector<Choice> sure = best;
  for (std::size_t job = 0; job < sure.size(); ++job) sure[job] &= ~doubts.about(job);
  return sure;
}

}  // namespace gputally
