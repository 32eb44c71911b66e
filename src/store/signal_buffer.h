#pragma once

#include <array>
#include <functional>
#include <map>

#include "base/silence.h"
#include "model/records.h"
#include "model/signals.h"

namespace gputally {

// Gathers signals into series, in bounded memory. A series may be handed on in several parts.
class SignalBuffer {
 public:
  explicit SignalBuffer(std::function<void(SignalSeries)> take) : take_(std::move(take)) {}

  void add(const SignalRecord& signal);
  void flush();

 private:
  using Key = std::array<std::string, 7>;
  struct Buffer {
    std::vector<Point> points;
    std::size_t at_last_look = 0;  // The size of `points` at the last `write_ended_series`.
  };

  void write(const Key& key, std::vector<Point> points);
  void write_ended_series();

  std::function<void(SignalSeries)> take_;
  std::map<Key, Buffer> buffers_;
  std::size_t buffered_ = 0;
  SilenceWatch silence_;
};

// Sorts a signal's points. Of two values for the same time it keeps the greater, so that the order
// of input never matters.
void put_in_order(std::vector<Point>& points);

// Removes the points that are blank or impossible.
void keep_usable_points(SignalSeries& series);

}  // namespace gputally
