#include "store/samples.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "ledger/timeline.h"
#include "store/block.h"
#include "store/records.h"

namespace gputally {
namespace {

// An hour to each side then holds the ten gaps that set a sample's interval.
bool is_dense(const Samples& samples) {
  constexpr Duration kDense = 5 * kMinute;
  // The agent's row of a process says how long it covers, and may be the only one.
  if (!samples.of(Metric::kJobBusy).empty()) return true;
  const std::vector<Point>& fullest =
      *std::ranges::max_element(samples.columns, {}, &std::vector<Point>::size);
  return fullest.size() > 1 && usual_interval(fullest) <= kDense;
}

// The hours to come are most likely as full as this one, and a vector would take up to twice that.
void add_hour(std::string_view block, Columns& columns, std::size_t hours_to_come) {
  constexpr std::size_t kMostForeseen = 48;
  std::array<std::size_t, kMetrics.size()> before{};
  std::ranges::transform(columns, before.begin(), &std::vector<Point>::size);
  decode_block(block, columns);
  for (std::size_t metric = 0; metric < columns.size() && hours_to_come <= kMostForeseen;
       ++metric) {
    std::vector<Point>& points = columns[metric];
    const std::size_t added = points.size() - before[metric];
    if (points.capacity() < points.size() + added)
      points.reserve(points.size() + (added + 1) * hours_to_come);
  }
}

}  // namespace

std::map<Time, Columns> take_hours(Columns& columns, Time limit) {
  put_in_order(columns);
  std::map<Time, Columns> hours;

  for (std::size_t metric = 0; metric < columns.size(); ++metric) {
    std::vector<Point>& points = columns[metric];
    auto next = points.begin();
    while (next != points.end() && next->time < limit) {
      const Time hour = floor_to(next->time, kHour);
      const auto end = std::ranges::lower_bound(next, points.end(), hour + kHour, {}, &Point::time);
      if (next == points.begin() && end == points.end()) {
        hours[hour][metric].swap(points);
        next = points.begin();
        break;
      }
      hours[hour][metric].assign(next, end);
      next = end;
    }
    points.erase(points.begin(), next);
  }
  return hours;
}

void note_metrics(Database& database, std::int64_t series, const Columns& columns) {
  MetricSet metrics;
  for (std::size_t metric = 0; metric < columns.size(); ++metric)
    metrics[metric] = !columns[metric].empty();
  database.run("UPDATE series SET metrics = metrics | ?1 WHERE id = ?2 AND metrics & ?1 != ?1",
               static_cast<std::int64_t>(metrics.to_ullong()), series);
}

std::vector<Time> write_blocks(Database& database, BlockOwner owner, Columns& columns, Time limit) {
  std::vector<Time> written;
  for (auto& [hour, block] : take_hours(columns, limit)) {
    note_metrics(database, owner.series, block);
    depot_of(database).add_block(database, owner, hour, std::move(block));
    written.push_back(hour);
  }
  return written;
}

std::vector<Samples> load_samples(Database& database, std::span<const std::int64_t> hosts,
                                  Span span) {
  struct Loaded {
    Columns columns;
    Time hour = kDistantPast;
    bool in_order = true;  // Each block is, so only two of one hour can upset it.
  };
  std::map<Series, Loaded> by_series;
  const auto add = [&](const StoredBlock& block) {
    Loaded& loaded = by_series[block.series];
    loaded.in_order &= std::exchange(loaded.hour, block.hour) < block.hour;
    add_hour(block.data, loaded.columns,
             static_cast<std::size_t>((span.to - Duration{1} - block.hour) / kHour));
  };
  for (const std::int64_t host : hosts) depot_of(database).read_blocks(database, host, span, add);
  std::vector<Samples> samples;
  for (auto& [series, loaded] : by_series) {
    if (!loaded.in_order) put_in_order(loaded.columns);
    samples.push_back({series, std::move(loaded.columns)});
  }
  return samples;
}

std::vector<Samples> load_samples_around(Database& database, std::span<const std::int64_t> hosts,
                                         Span span) {
  std::vector<Samples> near = load_samples(database, hosts, span.widened(kHour));
  if (!near.empty() && std::ranges::all_of(near, is_dense)) return near;
  return load_samples(database, hosts, span.widened(kLongestReach));
}

void for_each_block(Database& database,
                    const std::function<void(std::int64_t host, const StoredBlock&)>& visit) {
  constexpr Duration kAtOnce = 16 * kDay;
  Depot& depot = depot_of(database);
  for (const std::int64_t host : database.column<std::int64_t>("SELECT id FROM hosts")) {
    Time reached = kDistantPast;
    for (const Time day : depot.sampled_days(database, host)) {
      if (day < reached) continue;
      reached = day + kAtOnce;
      depot.read_blocks(database, host, {day, reached},
                        [&](const StoredBlock& block) { visit(host, block); });
    }
  }
}

}  // namespace gputally
