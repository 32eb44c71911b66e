#include "store/samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "ledger/timeline.h"
#include "store/block.h"
#include "store/records.h"

namespace gputally {
namespace {

void put_in_order(Columns& columns) {
  for (const MetricInfo& metric : kMetrics)
    keep_one_per_time(columns[index_of(metric.metric)], metric.metric);
}

// An hour to each side then holds the ten gaps that set a sample's interval.
bool is_dense(const Samples& samples) {
  constexpr Duration kDense = 5 * kMinute;
  // The agent's row of a process says how long it covers, and may be the only one.
  if (!samples.of(Metric::kJobBusy).empty()) return true;
  const std::vector<Point>& fullest =
      *std::ranges::max_element(samples.columns, {}, &std::vector<Point>::size);
  return fullest.size() > 1 && usual_interval(fullest) <= kDense;
}

}  // namespace

std::vector<Time> write_blocks(Database& database, BlockOwner owner, Columns& columns, Time limit) {
  put_in_order(columns);
  std::map<Time, Columns> hours;
  MetricSet metrics;
  for (std::size_t metric = 0; metric < columns.size(); ++metric) {
    std::vector<Point>& points = columns[metric];
    auto next = points.begin();
    while (next != points.end() && next->time < limit) {
      const Time hour = floor_to(next->time, kHour);
      const auto end = std::ranges::lower_bound(next, points.end(), hour + kHour, {}, &Point::time);
      hours[hour][metric].assign(next, end);
      metrics.set(metric);
      next = end;
    }
    points.erase(points.begin(), next);
  }
  if (hours.empty()) return {};

  Statement earlier = database.query(
      "SELECT data FROM blocks WHERE host = ? AND hour = ? AND series = ? AND import = ?");
  Statement write = database.query(
      "INSERT OR REPLACE INTO blocks (host, hour, series, import, data) VALUES (?, ?, ?, ?, ?)");
  std::vector<Time> written;
  for (auto& [hour, block] : hours) {
    for (earlier.with(owner.host, hour, owner.series, owner.import); earlier.next();) {
      decode_block(earlier.get<Blob>(0).bytes, block);
      put_in_order(block);
    }
    write.with(owner.host, hour, owner.series, owner.import, Blob{encode_block(block)}).next();
    written.push_back(hour);
  }
  database.run("UPDATE series SET metrics = metrics | ? WHERE id = ?",
               static_cast<std::int64_t>(metrics.to_ullong()), owner.series);
  return written;
}

std::vector<Samples> load_samples(Database& database, std::span<const std::int64_t> hosts,
                                  Span span) {
  static const std::string kBlocks = fmt::format(
      "SELECT series, data FROM blocks WHERE host = ? AND hour >= ? AND hour < ? AND {} ORDER BY "
      "hour",
      kOfCompleteImport);
  static const std::string kSeries =
      "SELECT " + for_each_column<Series>("{}") + " FROM series WHERE id = ?";
  std::map<std::int64_t, Columns> by_series;
  const auto hours =
      static_cast<std::size_t>(std::min<Duration>(span.length(), 2 * kDay) / kHour + 1);
  Statement blocks = database.query(kBlocks);
  for (const std::int64_t host : hosts) {
    for (blocks.with(host, floor_to(span.from, kHour), span.to); blocks.next();) {
      const auto [found, is_new] = by_series.try_emplace(blocks.get<std::int64_t>(0));
      decode_block(blocks.get<Blob>(1).bytes, found->second);
      // The other hours are most likely as full as the first.
      for (std::vector<Point>& points : found->second) {
        if (is_new) points.reserve((points.size() + 1) * (points.empty() ? 0 : hours));
      }
    }
  }
  std::vector<Samples> samples;
  if (by_series.empty()) return samples;
  Statement series = database.query(kSeries);
  for (auto& [id, columns] : by_series) {
    put_in_order(columns);
    if (series.with(id).next())
      samples.push_back({read_record<Series>(series), std::move(columns)});
  }
  std::ranges::sort(samples, {}, &Samples::series);
  return samples;
}

std::vector<Samples> load_samples_around(Database& database, std::span<const std::int64_t> hosts,
                                         Span span) {
  std::vector<Samples> near = load_samples(database, hosts, span.widened(kHour));
  if (!near.empty() && std::ranges::all_of(near, is_dense)) return near;
  return load_samples(database, hosts, span.widened(kLongestReach));
}

}  // namespace gputally
