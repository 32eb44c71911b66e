#pragma once

// Any evidence that a card did some work, however little, from any signal of any collector. The
// books let one collector speak, which is not enough to end a job by.

#include "diagnose/profile.h"

namespace gputally {

// SM activity, or busy where that is not collected. A card that is mostly busy counts as full.
double activity_of(double busy, double sm);

bool shows_any_work(const Slice& slice);

// Sets `most_activity` and `most_watts`.
void add_other_collectors(std::vector<Slice>& slices, const SampleSet& samples,
                          std::string_view model);

// The parts of a day in which some sample shows work, and the slices do not.
Spans find_unseen_work(const SampleSet& samples, const std::vector<Slice>& slices, Span day);

}  // namespace gputally
