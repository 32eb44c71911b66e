#pragma once

// What a perfect diagnosis of a simulated fleet would find. It comes from what the cards and the
// queue truly did, by the rules' definitions and default thresholds, and from no sample.

#include "simulate/fleet.h"

namespace gputally {

struct Planted {
  std::string_view rule;
  Span span;
  std::string job;  // It has one of these three, or none if it is of the whole fleet.
  std::string node;
  std::string partition;
};

std::vector<Planted> planted_in(const Fleet& fleet);

}  // namespace gputally
