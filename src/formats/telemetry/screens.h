#pragma once

// What the readers of monitors' screens share, which are written for people.

#include "formats/reading.h"

namespace gputally {

// Whether it is a recording of `watch`, which redraws only what has changed.
bool is_redrawn(const Head& head);

// Absent if it is no time.
std::optional<Time> time_on_screen(Reading& reading, std::string_view text);

// The readings of one card on one screen.
class ScreenRow {
 public:
  explicit ScreenRow(Reading& reading) : reading_(reading) {}

  // Takes the number at the front, as in "55C" or "60 %". "N/A", "ERR!" and "??" are no reading.
  void set(Metric metric, std::string_view text);
  // For "120 / 165 W".
  void set_pair(Metric used, Metric limit, std::string_view text);

  void add_to(Series series, std::optional<Time> time) const;

 private:
  Reading& reading_;
  std::vector<std::pair<Metric, double>> values_;
};

}  // namespace gputally
