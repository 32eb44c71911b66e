#pragma once

// The store's samples, as blocks. A block is one hour of one series.

#include <functional>
#include <span>

#include "model/records.h"
#include "store/encoded_samples.h"
#include "store/sqlite/database.h"

namespace gputally {

struct BlockOwner {
  std::int64_t host = 0;
  std::int64_t series = 0;
  std::int64_t import = 0;
};

// As `encode_block` gives it.
struct StoredBlock {
  const Series& series;
  Time hour;
  std::int64_t import = 0;
  std::string_view data;
  std::string_view shared_times;
};

// A special series id in the table `blocks`. Such a row holds timestamps that other blocks of the
// same host, hour and import may share, and never changes.
constexpr std::int64_t kSharedTimes = 0;

// Adds the points to the owner's blocks. Returns the hours that were written.
std::vector<Time> write_blocks(Database& database, BlockOwner owner, Columns columns);

// These two visit the blocks of complete imports. This one takes the hours that touch a span, in
// order.
void read_blocks(Database& database, std::int64_t host, Span span,
                 const std::function<void(const StoredBlock&)>& visit);
void for_each_block(Database& database, const std::function<void(const StoredBlock&)>& visit);

// The samples of the hours that touch a span.
EncodedSamples load_samples(Database& database, std::span<const std::int64_t> hosts, Span span);

// The hours that have blocks, of one import or of all.
void for_each_hour(Database& database, std::optional<std::int64_t> import,
                   const std::function<void(std::int64_t host, Time hour)>& visit);

}  // namespace gputally
