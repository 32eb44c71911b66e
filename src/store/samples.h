#pragma once

// The store's samples, as blocks.

#include <span>

#include "core/records.h"
#include "store/sqlite.h"

namespace gputally {

struct BlockOwner {
  std::int64_t host = 0;
  std::int64_t series = 0;
  std::int64_t import = 0;
};

// Moves the points before `limit`, which is on the hour, out of `columns` and into the owner's
// blocks. Returns the hours that it wrote to.
std::vector<Time> write_blocks(Database& database, BlockOwner owner, Columns& columns, Time limit);

// The samples of the hours that touch a span, in order of series.
std::vector<Samples> load_samples(Database& database, std::span<const std::int64_t> hosts,
                                  Span span);
// The same, and enough to each side to tell what the samples at its ends speak for.
std::vector<Samples> load_samples_around(Database& database, std::span<const std::int64_t> hosts,
                                         Span span);

}  // namespace gputally
