#include "core/spans.h"

namespace gputally {

Spans unite(Spans spans) {
  std::ranges::sort(spans);
  Spans united;
  for (const Span span : spans) append(united, span);
  return united;
}

bool covers(const Spans& spans, Time time) {
  const auto next = std::ranges::upper_bound(spans, time, {}, &Span::to);
  return next != spans.end() && next->from <= time;
}

std::span<const Span> touching(const Spans& spans, Span window) {
  if (window.empty()) return {};
  const auto first = std::ranges::upper_bound(spans, window.from, {}, &Span::to);
  return {first, std::ranges::lower_bound(first, spans.end(), window.to, {}, &Span::from)};
}

Spans subtract(const Spans& spans, const Spans& holes) {
  Spans left;
  for (Span span : spans) {
    for (const Span hole : touching(holes, span)) {
      append(left, {span.from, hole.from});
      span.from = hole.to;
    }
    append(left, span);
  }
  return left;
}

Spans intersect(const Spans& a, const Spans& b) {
  Spans common;
  for (const Span window : a) {
    for (const Span span : touching(b, window)) append(common, span.within(window));
  }
  return common;
}

Spans clip(const Spans& spans, Span window) {
  Spans clipped;
  for (const Span span : touching(spans, window)) clipped.push_back(span.within(window));
  return clipped;
}

Duration overlap(const Spans& spans, Span window) {
  Duration total{};
  for (const Span span : touching(spans, window)) total += span.within(window).length();
  return total;
}

Spans bridge(const Spans& spans, Duration gap) {
  Spans joined;
  for (const Span span : spans) {
    const bool near = !joined.empty() && span.from - joined.back().to <= gap;
    append(joined, {near ? joined.back().to : span.from, span.to});
  }
  return joined;
}

Spans at_least(Spans spans, Duration length) {
  std::erase_if(spans, [&](Span span) { return span.length() < length; });
  return spans;
}

}  // namespace gputally
