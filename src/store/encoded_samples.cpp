#include "store/encoded_samples.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ledger/timeline.h"
#include "store/codec/archive.h"
#include "store/codec/block.h"

namespace gputally {
namespace {

// Reserves room for the remaining hours, which are most likely as full as this one. A vector that
// grew by doubling would take up to twice as much.
void add_hour(const EncodedBlock& block, Columns& columns, std::size_t hours_to_come) {
  constexpr std::size_t kMostForeseen = 48;
  std::array<std::size_t, kMetrics.size()> before{};
  std::ranges::transform(columns, before.begin(), &std::vector<Point>::size);
  decode_block(block.data, columns, block.shared_times);
  for (std::size_t metric = 0; metric < columns.size() && hours_to_come <= kMostForeseen;
       ++metric) {
    std::vector<Point>& points = columns[metric];
    const std::size_t added = points.size() - before[metric];
    if (points.capacity() < points.size() + added)
      points.reserve(points.size() + (added + 1) * hours_to_come);
  }
}

using Blocks = std::span<const EncodedBlock>;

Blocks blocks_in(Blocks blocks, Span hours) {
  return {std::ranges::lower_bound(blocks, hours.from, {}, &EncodedBlock::hour),
          std::ranges::lower_bound(blocks, hours.to, {}, &EncodedBlock::hour)};
}

// Counts the samples on one side of a span, until more distant samples cannot affect the span.
class Margin {
 public:
  explicit Margin(Span side) : side_(side) {}

  void add(Blocks blocks) {
    const Columns columns = decode_blocks(blocks);
    for (std::size_t metric = 0; metric < columns.size(); ++metric)
      counts_[metric] += static_cast<std::size_t>(std::ranges::count_if(
          columns[metric], [&](const Point& point) { return side_.contains(point.time); }));
  }

  [[nodiscard]] bool is_enough_for(MetricSet metrics) const {
    // A sample that states its own duration does not depend on its neighbours.
    constexpr std::size_t kSeconds = index_of(Metric::kSeconds);
    if (metrics[kSeconds] && counts_[kSeconds] > 0) return true;
    return metrics.any() && std::ranges::all_of(kMetrics, [&](const MetricInfo& one) {
             return !metrics[index_of(one.metric)] ||
                    counts_[index_of(one.metric)] > kGapsOfInterval;
           });
  }

 private:
  Span side_;
  std::array<std::size_t, kMetrics.size()> counts_{};
};

Time first_hour_needed(const EncodedSeries& series, Span span) {
  const Time earliest = floor_to(span.from - kLongestReach, kHour);
  Margin margin({kDistantPast, span.from});
  Time hour = floor_to(span.from - kHour, kHour);
  for (Time end = span.from; !blocks_in(series.blocks, {earliest, hour}).empty();
       end = std::exchange(hour, hour - kHour)) {
    margin.add(blocks_in(series.blocks, {hour, end}));
    if (margin.is_enough_for(series.metrics)) break;
  }
  return hour;
}

// `track` has one collector's series of one device. A new job starts a new series, whose samples
// follow those of the others.
Time end_needed(const std::vector<const EncodedSeries*>& track, Span span) {
  const Time latest = span.to + kLongestReach;
  const auto goes_on = [&](const Margin& margin, Time end) {
    return std::ranges::any_of(track, [&](const EncodedSeries* series) {
      return !blocks_in(series->blocks, {end, latest}).empty() &&
             !margin.is_enough_for(series->metrics);
    });
  };
  Margin margin({span.to, kDistantFuture});
  Time end = ceil_to(span.to + kHour, kHour);
  for (Time hour = floor_to(span.to, kHour); goes_on(margin, end);
       hour = std::exchange(end, end + kHour)) {
    for (const EncodedSeries* series : track) margin.add(blocks_in(series->blocks, {hour, end}));
    if (!goes_on(margin, end)) break;
  }
  return end;
}

auto track_of(const Series& series) {
  return std::tie(series.gpu, series.uuid, series.instance, series.source);
}

}  // namespace

std::map<Time, Columns> split_into_hours(Columns columns) {
  put_in_order(columns);
  std::map<Time, Columns> hours;
  for (std::size_t metric = 0; metric < columns.size(); ++metric) {
    std::vector<Point>& points = columns[metric];
    auto next = points.begin();
    while (next != points.end()) {
      const Time hour = floor_to(next->time, kHour);
      const auto end = std::ranges::lower_bound(next, points.end(), hour + kHour, {}, &Point::time);
      if (next == points.begin() && end == points.end()) {
        hours[hour][metric].swap(points);
        break;
      }
      hours[hour][metric].assign(next, end);
      next = end;
    }
  }
  return hours;
}

std::optional<Time> last_hour_of(const EncodedSamples& samples) {
  std::optional<Time> last;
  for (const auto& [series, encoded] : samples)
    last = std::max<std::optional<Time>>(last, encoded.blocks.back().hour);
  return last;
}

Columns decode_blocks(std::span<const EncodedBlock> blocks) {
  Columns columns;
  bool in_order = true;  // Each block is sorted, so only two blocks of one hour break the order.
  Time last = kDistantPast;
  std::size_t to_come = blocks.size();
  for (const EncodedBlock& block : blocks) {
    in_order &= std::exchange(last, block.hour) < block.hour;
    add_hour(block, columns, --to_come);
  }
  if (!in_order) put_in_order(columns);
  return columns;
}

SamplesAround::SamplesAround(const EncodedSamples& samples, Span span) : reach_(span) {
  using Track = decltype(track_of(std::declval<const Series&>()));
  std::map<Track, std::vector<const EncodedSeries*>> tracks;
  for (const auto& [series, encoded] : samples) tracks[track_of(series)].push_back(&encoded);
  std::map<Track, Time> ends;
  for (const auto& [track, all] : tracks) ends[track] = end_needed(all, span);
  for (const auto& [series, encoded] : samples) {
    const Blocks blocks =
        blocks_in(encoded.blocks, {first_hour_needed(encoded, span), ends[track_of(series)]});
    if (blocks.empty()) continue;
    parts_.push_back({&series, blocks});
    reach_ = {std::min(reach_.from, blocks.front().hour),
              std::max(reach_.to, blocks.back().hour + kHour)};
  }
}

std::int64_t SamplesAround::hash() const {
  std::string hashes;
  for (const auto& [series, blocks] : parts_) {
    Series::columns(
        *series, [&](std::string_view /*name*/, const auto& field) { pack_into(hashes, field); });
    pack_into(hashes, blocks.size());
    for (const EncodedBlock& block : blocks) {
      pack_into(hashes, fingerprint(block.data));
      pack_into(hashes, fingerprint(block.shared_times));
    }
  }
  return fingerprint(hashes);
}

std::vector<Samples> SamplesAround::decode() const {
  std::vector<Samples> samples;
  samples.reserve(parts_.size());
  for (const auto& [series, blocks] : parts_) samples.push_back({*series, decode_blocks(blocks)});
  return samples;
}

void SamplesAround::for_each_group(const GroupOf& group_of, const VisitGroup& visit) const {
  std::map<std::size_t, std::vector<Part>> groups;
  for (const Part& part : parts_) groups[group_of(*part.series)].push_back(part);
  for (const auto& [group, parts] : groups) {
    std::vector<Samples> samples;
    for (const auto& [series, blocks] : parts) samples.push_back({*series, decode_blocks(blocks)});
    visit(group, samples);
  }
}

}  // namespace gputally
