// Samples as the store keeps them. They need no store to be decoded, so any thread may do that.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "model/records.h"

namespace gputally {

struct EncodedBlock {
  Time hour;
  std::string data;
  std::string shared_times;
};

struct EncodedSeries {
  MetricSet metrics;  // All that it has ever had. A rare one may be in no block here.
  std::vector<EncodedBlock> blocks;  // In order of hour.
};

using EncodedSamples = std::map<Series, EncodedSeries>;

// Also sorts the points, and keeps one for each time.
std::map<Time, Columns> split_into_hours(Columns columns);

// Absent if there are no blocks.
std::optional<Time> last_hour_of(const EncodedSamples& samples);

Columns decode_blocks(std::span<const EncodedBlock> blocks);

// The blocks of a span, with enough on each side to tell how much time the first and last samples
// cover. It must not outlive the samples.
class SamplesAround {
 public:
  SamplesAround(const EncodedSamples& samples, Span span);

  [[nodiscard]] bool empty() const { return parts_.empty(); }
  // The span, widened to all of the blocks.
  [[nodiscard]] Span reach() const { return reach_; }
  [[nodiscard]] std::int64_t hash() const;

  // In order of series.
  [[nodiscard]] std::vector<Samples> decode() const;
  // Decodes one group of series at a time, which takes less memory and stays in the processor's
  // cache.
  using GroupOf = std::function<std::size_t(const Series&)>;
  using VisitGroup = std::function<void(std::size_t group, const std::vector<Samples>&)>;
  void for_each_group(const GroupOf& group_of, const VisitGroup& visit) const;

 private:
  struct Part {
    const Series* series = nullptr;
    std::span<const EncodedBlock> blocks;
  };

  std::vector<Part> parts_;
  Span reach_;
};

inline std::vector<Samples> decode_around(const EncodedSamples& samples, Span span) {
  return SamplesAround(samples, span).decode();
}

}  // namespace gputally
