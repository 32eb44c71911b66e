#pragma once

// What befalls cards apart from what their jobs do.

#include "simulate/fleet.h"

namespace gputally {

struct SimulatedXid {
  SimulatedCard card;
  Time time;
  int code = 0;
  const SimulatedJob* job = nullptr;
};

// In order of time. Some jobs fail with one, and half of the outages are of a card off the bus.
std::vector<SimulatedXid> xids_of(const Fleet& fleet);

// The part of an outage in which the node is off. Its exporter starts anew after it.
Span downtime_of(Span outage);

// When the driver clears the memory of the node's cards, once it is up again.
Span scrub_of(Span outage);

}  // namespace gputally
