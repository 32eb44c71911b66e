#pragma once

// What the rules measure a job with.

#include "diagnose/job_view.h"
#include "diagnose/thresholds.h"

namespace gputally {

constexpr double kNoProcessMib = 64;     // Less than a process needs for its context.
constexpr double kUsualIdleWatts = 130;  // A card of unknown model may idle at this much.
constexpr double kLongQueue = 3;         // Of requests that wait for a service.

// Some of a job's time on each of its cards, in their order.
using Marks = std::vector<Spans>;

// The marks that `choose` gives for each card.
Marks mark_each(const JobView& job, auto&& choose) {
  Marks marks;
  for (std::size_t at = 0; at < job.cards.size(); ++at) marks.push_back(choose(job.cards[at], at));
  return marks;
}

Spans slices_where(const JobCard& card, auto&& holds) {
  Spans spans;
  for (const Slice& slice : card.profile.slices) {
    if (holds(slice)) append(spans, slice.span);
  }
  return spans;
}

// Calls `visit` with each slice that the spans touch, and the length that they have of it.
void for_each_slice(const JobCard& card, const Spans& spans, auto&& visit) {
  for (const Span span : spans) {
    for (const Slice& slice : touching(card.profile.slices, span))
      visit(slice, slice.span.within(span).length());
  }
}

Spans measured(const JobCard& card);
Marks measured(const JobView& job);

// The time that is marked on any card.
Spans any_of(const Marks& marks);
std::int64_t count_marked(const Marks& marks);

// Blank where the gauge was never read.
double mean(const JobCard& card, const Spans& spans, Gauge gauge);
double mean(const JobView& job, const Marks& marks, Gauge gauge);

// Card time within the marks: all that was measured, and a part of each slice's.
Amount time_in(const JobView& job, const Marks& marks);
Amount time_in(const JobView& job, const Marks& marks,
               const std::function<double(const JobCard&, const Slice&)>& part);

// The programs that the agent saw within the marks, as a list in words. Empty if it saw none.
std::string processes_in(const JobView& job, const Marks& marks);

// Fewer samples than this show no pattern, however far apart they are.
constexpr int kLeastSamples = 4;

// The members of `spans` that, with the near ones, add up to at least `least`.
Spans runs_of(const Spans& spans, Duration least);

// The same, for as long as a pattern must last on this card to be more than a phase: the setting
// `sustained`, or half of a shorter job.
Spans sustained(const Spans& spans, const JobCard& card, const Thresholds& limits);

// Parts the marks wherever no card has any for longer than `gap`.
std::vector<Marks> episodes(const Marks& marks, Duration gap);

std::vector<double> values_in(const std::vector<Point>& points, const Spans& spans);

}  // namespace gputally
