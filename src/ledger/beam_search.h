#pragma once

#include "ledger/card_scores.h"

namespace gputally {

// A choice for each request: the best in sum that it finds, with no card in two jobs at once.
std::vector<Choice> best_choices(const std::vector<Candidate>& candidates,
                                 const std::vector<CardRequest>& requests,
                                 const std::vector<Options>& options);

}  // namespace gputally
