#pragma once

#include "store/clickhouse/shards.h"

namespace gputally {

// A version stays whole for this long after another has replaced it.
constexpr Duration kReadersTime = kHour;

// Deletes abandoned lineages, and the replaced rows of one lineage. Only its publisher may call
// this. `collected` is the previous result: the version up to which that lineage's rows are
// deleted.
std::int64_t collect_garbage(Shards& shards, std::int64_t lineage, std::int64_t collected);

}  // namespace gputally
