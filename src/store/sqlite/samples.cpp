#include "store/sqlite/samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "store/codec/block.h"
#include "store/sqlite/records.h"

namespace gputally {

namespace {

std::optional<std::string> load_row(Database& database, BlockOwner owner, Time hour) {
  static const std::string kSelect =
      "SELECT data FROM blocks WHERE host = ? AND hour = ? AND series = ? AND import = ?";
  return database.value<std::string>(kSelect, owner.host, hour, owner.series, owner.import);
}

void save_row(Database& database, BlockOwner owner, Time hour, std::string_view data) {
  static const std::string kInsert =
      "INSERT OR REPLACE INTO blocks (host, hour, series, import, data) VALUES (?, ?, ?, ?, ?)";
  database.run(kInsert, owner.host, hour, owner.series, owner.import, Blob{data});
}

// Empty if sharing the timestamps would save less than their own row costs. Live blocks share none,
// because they keep growing.
std::string times_worth_sharing(Database& database, BlockOwner owner, const Columns& block) {
  constexpr std::size_t kBytesOfRow = 40;
  if (owner.import == kLiveImport ||
      !database.value<bool>("SELECT 1 FROM series WHERE host = ? AND id != ?", owner.host,
                            owner.series))
    return {};
  const std::string times = encode_times(block);
  return times.size() > kBytesOfRow ? times : "";
}

void note_metrics(Database& database, std::int64_t series, const Columns& columns) {
  MetricSet metrics;
  for (std::size_t metric = 0; metric < columns.size(); ++metric)
    metrics[metric] = !columns[metric].empty();
  database.run("UPDATE series SET metrics = metrics | ?1 WHERE id = ?2 AND metrics & ?1 != ?1",
               static_cast<std::int64_t>(metrics.to_ullong()), series);
}

void add_block(Database& database, BlockOwner owner, Time hour, Columns block) {
  const BlockOwner sharer{owner.host, kSharedTimes, owner.import};
  std::string times = load_row(database, sharer, hour).value_or("");
  if (const auto earlier = load_row(database, owner, hour)) {
    merge_block(*earlier, block, times);
  } else if (times.empty()) {
    times = times_worth_sharing(database, owner, block);
    if (!times.empty()) save_row(database, sharer, hour, times);
  }
  save_row(database, owner, hour, encode_block(block, times));
}

}  // namespace

std::vector<Time> write_blocks(Database& database, BlockOwner owner, Columns columns) {
  std::vector<Time> written;
  for (auto& [hour, block] : split_into_hours(std::move(columns))) {
    note_metrics(database, owner.series, block);
    add_block(database, owner, hour, std::move(block));
    written.push_back(hour);
  }
  return written;
}

void read_blocks(Database& database, std::int64_t host, Span span,
                 const std::function<void(const StoredBlock&)>& visit) {
  static const std::string kBlocks = fmt::format(
      "SELECT series, hour, import, data FROM blocks WHERE host = ? AND hour >= ? AND hour < ? "
      "AND {} ORDER BY hour, series",
      kOfCompleteImport);
  std::map<std::int64_t, std::optional<Series>> known;
  Time reached;
  std::map<std::int64_t, std::string> times;  // Of that hour, by import.
  for (Statement rows = database.query(kBlocks, host, floor_to(span.from, kHour), span.to);
       rows.next();) {
    const auto hour = rows.get<Time>(1);
    const auto import = rows.get<std::int64_t>(2);
    if (std::exchange(reached, hour) != hour) times.clear();
    if (rows.get<std::int64_t>(0) == kSharedTimes) {
      times[import] = rows.get<Blob>(3).bytes;
      continue;
    }
    const auto [series, is_new] = known.try_emplace(rows.get<std::int64_t>(0));
    if (is_new) series->second = series_with_id(database, series->first);
    if (series->second)
      visit({*series->second, hour, import, rows.get<Blob>(3).bytes, times[import]});
  }
}

void for_each_hour(Database& database, std::optional<std::int64_t> import,
                   const std::function<void(std::int64_t host, Time hour)>& visit) {
  for (Statement rows = database.query(
           "SELECT DISTINCT host, hour FROM blocks WHERE ?1 ISNULL OR import = ?1", import);
       rows.next();)
    visit(rows.get<std::int64_t>(0), rows.get<Time>(1));
}

EncodedSamples load_samples(Database& database, std::span<const std::int64_t> hosts, Span span) {
  EncodedSamples all;
  for (const std::int64_t host : hosts) {
    read_blocks(database, host, span, [&](const StoredBlock& block) {
      all[block.series].blocks.push_back(
          {block.hour, std::string(block.data), std::string(block.shared_times)});
    });
  }
  for (auto& [series, encoded] : all) {
    for (const std::int64_t host : hosts) encoded.metrics |= metrics_of(database, host, series);
  }
  return all;
}

void for_each_block(Database& database, const std::function<void(const StoredBlock&)>& visit) {
  for (const std::int64_t host : database.column<std::int64_t>("SELECT id FROM hosts"))
    read_blocks(database, host, kAllTime, visit);
}

}  // namespace gputally
