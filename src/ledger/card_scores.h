#pragma once

// Scores are rough log-likelihoods that a job held a card.

#include "ledger/infer.h"

namespace gputally {

constexpr double kLeftOut = -100;

constexpr Choice bit(std::size_t candidate) { return Choice{1} << candidate; }

// What a promise leaves out of the score for a card's work in a span that is still to come.
double held_back(const Candidate& card, Span span);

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
