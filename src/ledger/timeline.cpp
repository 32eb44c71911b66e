#include "ledger/timeline.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "core/processor.h"

namespace gputally {
namespace {

Time end_of(const Piece& piece) { return piece.span.to; }
Time start_of(const Piece& piece) { return piece.span.from; }

Duration interval_at(const std::vector<Point>& points, std::size_t at) {
  const std::size_t count = std::min(kGapsOfInterval, points.size() - 1);
  if (count == 0) return {};
  const std::size_t first =
      std::min(at - std::min(at, kGapsOfInterval / 2), points.size() - 1 - count);
  std::array<Duration, kGapsOfInterval> gaps;
  gaps.fill(Duration::max());
  for (std::size_t i = 0; i < count; ++i)
    gaps[i] = points[first + i + 1].time - points[first + i].time;
  std::ranges::sort(gaps);
  return std::min((gaps[(count - 1) / 2] + gaps[count / 2]) / 2, kLongestReach);
}

// Samples come at a steady pace, so a time's place is near where its share of the whole puts it.
Timeline::const_iterator first_past(const Timeline& timeline, Time time) {
  constexpr std::ptrdiff_t kMargin = 8;
  const std::ptrdiff_t size = std::ssize(timeline);
  if (size > 4 * kMargin) {
    const Time begin = timeline.front().span.from;
    const double share =
        std::clamp(static_cast<double>((time - begin).count()) /
                       static_cast<double>((timeline.back().span.to - begin).count()),
                   0.0, 1.0);
    const auto guess = timeline.begin() +
                       std::clamp(static_cast<std::ptrdiff_t>(share * static_cast<double>(size)),
                                  kMargin, size - 1 - kMargin);
    if (guess[-kMargin].span.to <= time && time < guess[kMargin].span.to)
      return std::ranges::upper_bound(guess - kMargin, guess + kMargin, time, {}, end_of);
  }
  return std::ranges::upper_bound(timeline, time, {}, end_of);
}

Time midpoint(const Point& a, const Point& b) {
  return a.time + Duration{((b.time - a.time).count() + 1) >> 1};
}

// Goes on from a sample for as long as each has just the time between two midpoints, and gives the
// first that does not. The last piece must end where that sample's time starts.
template <Repeats Kind>
const Point* add_steady_run(Piece*& latest, const Point* point, const Point* last, Time next_cut,
                            Duration reach) {
  Piece* piece = latest;
  for (double value = piece->value; point < last; ++point) {
    // No gap is under the reach, so these bounds hold each half of one within it.
    if (point[1].time >= next_cut || point[1].time - point->time >= 2 * reach) break;
    if (Kind == Repeats::kJoined && point->value == value) continue;
    const Time from = piece->span.to = midpoint(point[-1], *point);
    ++piece;
    piece->span.from = from;
    piece->value = value = point->value;
  }
  piece->span.to = midpoint(point[-1], *point);
  latest = piece;
  return point;
}

// Within the limit of a sample's reach, and zero with fewer than two.
Duration shortest_gap_in(const std::vector<Point>& points) {
  if (points.size() < 2) return {};
  Duration::rep shortest = kLongestReach.count();
  for (const Point *point = points.data(), *const last = &points.back(); point != last; ++point)
    shortest = std::min(shortest, (point[1].time - point->time).count());
  return Duration{shortest};
}

// Room for the pieces, which spares checking for it at each.
Piece* room_for(std::size_t count) {
  thread_local Timeline room;
  if (room.size() < count) room.resize(count);
  return room.data();
}

}  // namespace

std::span<const Piece> touching(const Timeline& timeline, Span window) {
  if (window.empty()) return {};
  const auto first = first_past(timeline, window.from);
  // Most windows hold only a few pieces.
  constexpr std::ptrdiff_t kFew = 32;
  const bool near = timeline.end() - first > kFew && first[kFew].span.from >= window.to;
  return {first, std::ranges::lower_bound(first, near ? first + kFew : timeline.end(), window.to,
                                          {}, start_of)};
}

Timeline without(const Timeline& timeline, const Spans& holes) {
  Timeline left;
  for (const Span span : subtract({kAllTime}, holes)) {
    for (const Piece& piece : touching(timeline, span)) {
      left.push_back({piece.span.within(span), piece.value});
    }
  }
  return left;
}

void fill_gaps(Timeline& timeline, const Timeline& fallback) {
  if (fallback.empty()) return;
  if (timeline.empty()) {
    timeline = fallback;
    return;
  }
  const Timeline more = without(fallback, known(timeline));
  const auto middle = timeline.insert(timeline.end(), more.begin(), more.end());
  std::ranges::inplace_merge(timeline, middle, {}, start_of);
}

Integral integrate(const Timeline& timeline, Span window) {
  Integral integral;
  if (window.empty()) return integral;
  for (auto at = first_past(timeline, window.from);
       at != timeline.end() && at->span.from < window.to; ++at) {
    const Piece& piece = *at;
    const Duration length =
        std::min(piece.span.to, window.to) - std::max(piece.span.from, window.from);
    integral.sum += piece.value * static_cast<double>(length.count());
    integral.known += length;
  }
  return integral;
}

Timeline spread_samples(const std::vector<Point>& points, const std::vector<Time>& cuts,
                        Repeats repeats) {
  const Duration shortest_gap = with_best_instructions([&] { return shortest_gap_in(points); });
  const Point* const first = points.data();
  const auto go_on = repeats == Repeats::kApart ? add_steady_run<Repeats::kApart>
                                                : add_steady_run<Repeats::kJoined>;
  Piece* const before_first = room_for(points.size() + 1);
  Piece* latest = before_first;
  auto next_cut = cuts.begin();
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Time next_edge = next_cut == cuts.end() ? kDistantFuture : *next_cut;
    if (latest != before_first && latest->span.to == midpoint(points[i - 1], points[i]) &&
        points[i].time - latest->span.to <= shortest_gap) {
      i = static_cast<std::size_t>(
          go_on(latest, first + i, &points.back(), next_edge, shortest_gap) - first);
    }
    const Point& point = points[i];
    while (next_cut != cuts.end() && *next_cut <= point.time) ++next_cut;
    const Span allocation{next_cut == cuts.begin() ? kDistantPast : *(next_cut - 1),
                          next_cut == cuts.end() ? kDistantFuture : *next_cut};
    Span span = allocation;
    if (i > 0 && allocation.contains(points[i - 1].time))
      span.from = midpoint(points[i - 1], point);
    if (i + 1 < points.size() && allocation.contains(points[i + 1].time)) {
      span.to = midpoint(point, points[i + 1]);
    }
    // No interval is shorter than the shortest gap, which spares most samples the median.
    if (std::max(point.time - span.from, span.to - point.time) > shortest_gap) {
      span = span.within(Span{point.time, point.time}.widened(interval_at(points, i)));
    }
    if (!span.empty()) *++latest = {span, point.value};
  }
  return {before_first + 1, latest + 1};
}

Duration usual_interval(const std::vector<Point>& points) {
  if (points.size() < 2) return {};
  // Nearly always the gaps differ by a little jitter, and can be counted rather than sorted.
  constexpr std::int64_t kJitter = 64;
  const Point* const first = points.data();
  const Duration least =
      first[points.size() / 2].time - first[points.size() / 2 - 1].time - Duration{kJitter};
  std::array<std::size_t, 2 * kJitter + 1> counts{};
  for (const Point* point = first + 1; point < first + points.size(); ++point) {
    const std::int64_t excess = (point->time - point[-1].time - least).count();
    ++counts[static_cast<std::size_t>(std::clamp<std::int64_t>(excess, 0, 2 * kJitter))];
  }
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  const auto median = std::ranges::upper_bound(counts, (points.size() - 2) / 2) - counts.begin();
  if (median > 0 && median < 2 * kJitter) return least + Duration{median};

  std::vector<Duration> gaps(points.size() - 1);
  for (std::size_t i = 0; i < gaps.size(); ++i) gaps[i] = points[i + 1].time - points[i].time;
  const auto middle = gaps.begin() + (std::ssize(gaps) - 1) / 2;
  std::ranges::nth_element(gaps, middle);
  return *middle;
}

}  // namespace gputally
