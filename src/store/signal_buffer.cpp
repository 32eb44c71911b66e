#include "store/signal_buffer.h"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

// About two hours of each series, so that few blocks are written twice.
constexpr std::size_t kBufferedOfEach = 256;
constexpr std::size_t kLeastBuffered = 32'768;
constexpr std::size_t kMostBuffered = 1'000'000;

}  // namespace

void SignalBuffer::add(const SignalRecord& signal) {
  buffers_[{signal.name, signal.node, signal.job, signal.cluster, signal.source, signal.project,
            signal.model}]
      .points.push_back({signal.time.value(), signal.value.value_or(kBlank)});
  if (++buffered_ >= std::clamp(kBufferedOfEach * buffers_.size(), kLeastBuffered, kMostBuffered)) {
    flush();
  } else if (silence_.is_time_to_look(buffers_.size())) {
    write_ended_series();
  }
}

void SignalBuffer::flush() {
  for (auto& [key, buffer] : std::exchange(buffers_, {})) write(key, std::move(buffer.points));
  buffered_ = 0;
}

void SignalBuffer::write_ended_series() {
  for (auto next = buffers_.begin(); next != buffers_.end();) {
    auto& [key, buffer] = *next;
    if (std::exchange(buffer.at_last_look, buffer.points.size()) < buffer.points.size()) {
      ++next;
      continue;
    }
    buffered_ -= buffer.points.size();
    write(key, std::move(buffer.points));
    next = buffers_.erase(next);
  }
}

void SignalBuffer::write(const Key& key, std::vector<Point> points) {
  const auto& [name, node, job, cluster, source, project, model] = key;
  take_({name, node, job, cluster, source, std::move(points), project, model});
}

void put_in_order(std::vector<Point>& points) {
  std::ranges::sort(points, {}, [](const Point& point) {
    return std::tuple{point.time, is_blank(point.value), is_blank(point.value) ? 0 : -point.value};
  });
  const auto repeats = std::ranges::unique(points, {}, &Point::time);
  points.erase(repeats.begin(), repeats.end());
}

void keep_usable_points(SignalSeries& series) {
  std::erase_if(series.points, [&](const Point& point) {
    return is_blank(point.value) || is_impossible_signal(series.name, point.value);
  });
}

}  // namespace gputally
