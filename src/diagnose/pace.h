#pragma once

// A job's speed, where it tells it.

#include "diagnose/measure.h"

namespace gputally {

struct Pace {
  std::string_view signal;
  std::vector<Point> points;  // Empty if it tells none.

  // How much of its throughput is lost in going from one value of the signal to another.
  [[nodiscard]] double loss(double from, double to) const {
    return 1 - (signal == kStepSeconds ? from / to : to / from);
  }

  // "steps took 2.1 s", "it ran at 310 ktokens/s".
  [[nodiscard]] std::string text(double value) const;
};

// Leaves out the first steps, which compile and warm up. A service's speed is its traffic's.
Pace pace_of(const JobView& job);

// A fall in throughput from the start of a job to its end, that follows a card's temperature.
struct Drift {
  std::size_t card = 0;
  double early = 0;
  double late = 0;
  double early_celsius = 0;
  double late_celsius = 0;
  Span span;  // From the end of the early part.
};

std::optional<Drift> find_drift(const JobView& job, const Pace& pace, const Thresholds& limits);

}  // namespace gputally
