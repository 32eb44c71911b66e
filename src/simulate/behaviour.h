#pragma once

#include "simulate/fleet.h"

namespace gputally {

// What a card truly does for a while.
struct Phase {
  Span span;
  double busy = 0;
  double sm_when_busy = 0;
  double memory = 0;  // The share of the card's that is held.
};

// The phases of the job's nth card, from the job's start to its end with no gap.
std::vector<Phase> phases_of(const SimulatedJob& job, std::size_t card);

}  // namespace gputally
