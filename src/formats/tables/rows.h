#pragma once

// What a row of our tables means, whether it comes in a file or in a batch.

#include <string_view>
#include <vector>

#include "formats/reading.h"

namespace gputally {

// The cards of a cell such as "0-3". It is empty for one that is no list.
std::vector<int> cards_in_list(std::string_view cell);

// These throw BadValue. But for a job's, a host list stands for a row for each of its nodes.
void add_row(Reading& reading, JobRecord job);
void add_row(Reading& reading, CardRecord card);
void add_row(Reading& reading, OutageRecord outage);
void add_row(Reading& reading, SignalRecord signal);

}  // namespace gputally
