#pragma once

// Scores are rough log-likelihoods that a job held a card.

#include "ledger/infer.h"

namespace gputally {

constexpr double kLeftOut = -100;
// Work that is still to come counts this little in choosing which answers to keep, since a later
// job may explain it as well. In full, it would let each idle job take the next job's card.
constexpr double kForesight = 0.05;

constexpr Choice bit(std::size_t candidate) { return Choice{1} << candidate; }

double awake_score(const Candidate& card, Span span);

// A request's score on each candidate.
struct Options {
  std::vector<double> scores;
  std::vector<double> promise;  // The same, with little credit for the work that is to come.
  std::vector<std::size_t> best_first;  // Only those that it can be on.
  Choice possible = 0;
};

// One for each request.
std::vector<Options> score_cards(const std::vector<Candidate>& candidates,
                                 const std::vector<CardRequest>& requests);

}  // namespace gputally
