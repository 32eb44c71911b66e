#pragma once

#include <vector>

#include "core/records.h"

namespace gputally {

// The points of one series, in the order they came, in about five bytes each. An import holds an
// hour of every series, and this is most of its memory.
class PointLog {
 public:
  void add(Metric metric, Point point);
  // Leaves it empty, with its room.
  Columns take();

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::size_t bytes() const { return room_.size(); }

 private:
  void put(unsigned tag, auto value);

  std::vector<unsigned char> room_;
  std::size_t used_ = 0;
  std::size_t count_ = 0;
  Time time_;  // Of the last point.
};

}  // namespace gputally
