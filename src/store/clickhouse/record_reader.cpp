#include "store/clickhouse/record_reader.h"

#include <fmt/core.h>

#include <numeric>
#include <unordered_map>

#include "base/hostlist.h"
#include "base/text.h"
#include "ledger/timeline.h"
#include "store/codec/block.h"
#include "store/signal_buffer.h"

namespace gputally {
namespace {

// These bound the memory that one answer takes.
constexpr std::int64_t kRowsInAnswer = 200'000;
constexpr std::int64_t kPointsInAnswer = 2'000'000;

// Conditions that split a table's rows into parts of about `most`, by a hash.
std::vector<std::string> in_pages(Shard& shard, const std::string& table,
                                  const std::string& condition, std::string_view hash,
                                  std::int64_t most) {
  const std::int64_t count = (shard.count(table + " WHERE " + condition) + most - 1) / most;
  std::vector<std::string> pages;
  for (std::int64_t page = 0; page < count; ++page)
    pages.push_back(fmt::format("{} AND toUInt64({}) % {} = {}", condition, hash, count, page));
  return pages;
}

std::string is_of_node(const std::string& cluster, const std::string& node) {
  return fmt::format("cluster = {} AND node = {}", sql(cluster), sql(node));
}

// The condition on `hour` lets ClickHouse use its index, and that on `time` its partitions.
std::string is_in_hours(Span span) {
  const Span hours{floor_to(span.from, kHour), ceil_to(span.to, kHour)};
  return is_within("hour", hours) + " AND " + is_within("time", hours);
}

}  // namespace

RecordReader::RecordReader(Shards& shards)
    : shards_(shards), erasures_(count_erasures()), aliases_(read_aliases(shards)) {
  std::set<std::int64_t> removed;
  for (BinaryRows rows =
           shards_.first().select(fmt::format("SELECT DISTINCT kind, import, cluster, `from` FROM "
                                              "{} WHERE kind IN ('import', 'removal', 'means')",
                                              shards_.table(ChangeRow::kTable)));
       rows.has_more();) {
    const auto kind = rows.take<std::string>();
    (kind == "removal" ? removed : imports_).insert(rows.take<std::int64_t>());
    const std::pair<std::string, Time> day{rows.take<std::string>(), rows.take<Time>()};
    if (kind == "means") means_[day];
  }
  for (const std::int64_t import : removed) imports_.erase(import);
}

std::int64_t RecordReader::count_erasures() {
  return shards_.first().count(shards_.table(ChangeRow::kTable) +
                               " WHERE kind IN ('removal', 'live_removal', 'means')");
}

bool RecordReader::has_been_outdated() { return count_erasures() != erasures_; }

std::vector<ImportEntry> RecordReader::imports(const std::string& condition) {
  std::vector<ImportEntry> entries;
  for (ImportRow& row : shards_.select<ImportRow>(
           shards_.first(), fmt::format("WHERE id > 0 AND ({}) ORDER BY id", condition))) {
    if (row.pulled_from && row.pulled_to) row.entry.pulled = Span{*row.pulled_from, *row.pulled_to};
    if (counts(row.entry.id)) entries.push_back(std::move(row.entry));
  }
  return entries;
}

const std::vector<ChangeRow>& RecordReader::means_of(const std::string& cluster, Time day) {
  static const std::vector<ChangeRow> kNone;
  const auto found = means_.find({cluster, day});
  if (found == means_.end()) return kNone;
  auto& changes = found->second;
  if (!changes) {
    changes = shards_.select<ChangeRow>(
        shards_.first(), fmt::format("WHERE kind = 'means' AND cluster = {} AND `from` = {}",
                                     sql(cluster), sql(day)));
    std::erase_if(*changes, [&](const ChangeRow& change) { return !counts(change.import); });
  }
  return *changes;
}

template <class Record>
void RecordReader::read_table(const std::string& condition, RecordLoader& loader) {
  for (Shard& shard : shards_.all()) {
    for (const std::string& page :
         in_pages(shard, shards_.table(Record::kTable), condition, "key", kRowsInAnswer)) {
      for (const auto& row : shards_.select<RecordRow<Record>>(shard, "WHERE " + page)) {
        if (counts(row.import)) loader.add(row.import, aliases_.in(row.record));
      }
    }
  }
}

void RecordReader::read_rows(const std::string& condition, RecordLoader& loader) {
  read_table<JobRecord>(condition, loader);
  read_table<CardRecord>(condition, loader);
  read_table<OutageRecord>(condition, loader);
}

void RecordReader::visit_signals(const std::string& condition,
                                 const std::function<void(std::int64_t, SignalSeries)>& visit) {
  const std::string table = shards_.table(SignalRow::kTable);
  for (Shard& shard : shards_.all()) {
    for (const std::string& page : in_pages(shard, table, condition, "series", kPointsInAnswer)) {
      for (BinaryRows rows = shard.select(fmt::format(
               "SELECT {0}, groupArray(time), groupArray(value) FROM {1} WHERE {2} GROUP BY {0}",
               "name, node, job, cluster, source, project, model, import", table, page));
           rows.has_more();) {
        SignalSeries signal;
        signal_columns(signal, [&](std::string_view column, std::string& name) {
          name = aliases_.in_column(column, rows.take<std::string>());
        });
        const auto import = rows.take<std::int64_t>();
        const auto times = rows.take<std::vector<Time>>();
        for (const double value : rows.take<std::vector<double>>())
          signal.points.push_back({times.at(signal.points.size()), value});
        if (counts(import)) visit(import, std::move(signal));
      }
    }
  }
}

void RecordReader::read_signals(const std::string& condition, RecordLoader& loader) {
  visit_signals(condition, [&](std::int64_t import, SignalSeries signal) {
    loader.add(import, std::move(signal));
  });
}

std::vector<SignalSeries> RecordReader::signals(const std::string& condition) {
  std::map<std::array<std::string, 8>, SignalSeries> in_order;
  visit_signals(condition, [&](std::int64_t /*import*/, const SignalSeries& one) {
    const auto [found, is_new] =
        in_order.try_emplace({short_host_name(one.node), one.name, one.node, one.cluster,
                              one.source, one.project, one.model, one.job},
                             one);
    if (!is_new) add_all(found->second.points, one.points);
  });
  std::vector<SignalSeries> all;
  for (auto& [key, series] : in_order) {
    put_in_order(series.points);
    keep_usable_points(series);
    if (!series.points.empty()) all.push_back(std::move(series));
  }
  return all;
}

std::vector<SampledDay> RecordReader::sampled_days(const std::string& condition) {
  std::vector<SampledDay> days;
  for (Shard& shard : shards_.all()) {
    for (BinaryRows rows = shard.select(fmt::format(
             "SELECT cluster, node, min(time), max(time) + 1, count() FROM {} WHERE {} GROUP BY "
             "cluster, node, intDiv(time, {})",
             shards_.table(SampleRow::kTable), condition, kDay.count()));
         rows.has_more();)
      days.push_back({rows.take<std::string>(),
                      rows.take<std::string>(),
                      {rows.take<Time>(), rows.take<Time>()},
                      rows.take<std::int64_t>()});
  }
  std::ranges::sort(
      days, {}, [](const SampledDay& day) { return std::tie(day.cluster, day.node, day.span); });
  return days;
}

bool RecordReader::is_replaced(const Series& series, const SampleReading& reading) {
  if (means_.empty()) return false;
  return std::ranges::any_of(
      means_of(series.cluster, floor_to(reading.time, kDay)), [&](const ChangeRow& change) {
        return std::ranges::binary_search(change.replaces, reading.written) &&
               std::ranges::binary_search(change.nodes, series.node);
      });
}

void RecordReader::read_readings(Shard& shard, const std::string& condition,
                                 const VisitSamples& visit) {
  const std::vector<SampleReading> readings =
      shards_.select<SampleReading>(shard, "WHERE " + condition);
  std::unordered_map<std::int64_t, std::vector<const SampleReading*>> by_series;
  for (const SampleReading& reading : readings) {
    if (counts(reading.import)) by_series[reading.series].push_back(&reading);
  }
  for (const std::string& among : among_in_parts("id", std::views::keys(by_series))) {
    for (const auto& [id, series] : shards_.select<SeriesRow>(shard, "WHERE " + among)) {
      const auto own = by_series.extract(id);
      if (!own) continue;
      std::map<std::int64_t, Columns> by_import;
      for (const SampleReading* reading : own.mapped()) {
        if (is_replaced(series, *reading)) continue;
        Columns& columns =
            by_import[is_of_means(reading->import) ? kRetentionImport : reading->import];
        for (std::size_t metric = 0; metric < columns.size(); ++metric) {
          if (reading->has(metric))
            columns[metric].push_back({reading->time, reading->value_of(metric)});
        }
      }
      for (auto& [import, columns] : by_import) {
        put_in_order(columns);
        visit(import, aliases_.in(series), std::move(columns));
      }
    }
  }
  // A live series whose row is missing belongs to a write that is still under way.
  for (const auto& [id, own] : by_series) {
    if (own.front()->import != kLiveImport)
      throw StoreError(
          fmt::format("the shard {} has lost rows of the table series", shard.name()),
          "restore that server's data, or copy a backup of the store to a new database");
  }
}

void RecordReader::read_samples(const std::string& condition, const VisitSamples& visit) {
  // Several nodes of one shard, or some days of one node.
  struct Batch {
    std::set<std::string> nodes;
    std::optional<Span> span;
    std::int64_t rows = 0;
  };
  constexpr std::size_t kMostNodes = 500;
  std::map<std::pair<Shard*, std::string>, Batch> batches;
  const auto read = [&](Shard& shard, const std::string& cluster, const Batch& batch) {
    if (batch.span)
      read_readings(shard,
                    fmt::format("{} AND cluster = {} AND {} AND {}", condition, sql(cluster),
                                is_among("node", batch.nodes), is_in_hours(*batch.span)),
                    visit);
  };
  const std::vector<SampledDay> days = sampled_days(condition);
  for (auto first = days.begin(); first != days.end();) {
    const auto end = std::find_if(first, days.end(), [&](const SampledDay& day) {
      return day.node != first->node || day.cluster != first->cluster;
    });
    Shard& shard = shards_.of(first->cluster, first->node);
    Batch& batch = batches[{&shard, first->cluster}];
    const std::int64_t rows = std::transform_reduce(first, end, std::int64_t{0}, std::plus{},
                                                    std::mem_fn(&SampledDay::rows));
    if (batch.rows + rows > kRowsInAnswer || batch.nodes.size() >= kMostNodes)
      read(shard, first->cluster, std::exchange(batch, {}));
    for (; first != end; ++first) {
      batch.nodes.insert(first->node);
      extend(batch.span, first->span);
      batch.rows += first->rows;
      if (rows > kRowsInAnswer && (batch.rows > kRowsInAnswer || first + 1 == end))
        read(shard, first->cluster, std::exchange(batch, {}));
    }
  }
  for (const auto& [where, batch] : batches) read(*where.first, where.second, batch);
}

void RecordReader::add_samples(EncodedSamples& samples, const std::string& cluster,
                               const std::string& node, Span span, const std::string& only) {
  constexpr Duration kAtOnce = 4 * kDay;
  const auto add = [&](std::int64_t /*import*/, const Series& series, Columns columns) {
    EncodedSeries& encoded = samples[series];
    for (std::size_t metric = 0; metric < columns.size(); ++metric)
      encoded.metrics[metric] = encoded.metrics[metric] || !columns[metric].empty();
    for (const auto& [hour, block] : split_into_hours(std::move(columns)))
      encoded.blocks.push_back({hour, encode_block(block)});
    std::ranges::stable_sort(encoded.blocks, {}, &EncodedBlock::hour);
  };
  const std::string condition =
      is_of_node(cluster, node) + " AND " + is_in_hours(span) + " AND " + only;
  if (span.length() > kAtOnce) return read_samples(condition, add);
  read_readings(shards_.of(cluster, node), condition, add);
}

// Few of the samples within reach of a span can affect it, and wide rows are costly to fetch. So
// this first finds, from three narrow columns, where each series' nearest samples are.
void RecordReader::add_samples_near(EncodedSamples& samples, const std::string& cluster,
                                    const std::string& node, Span span) {
  constexpr std::size_t kNearest = 2 * kGapsOfInterval + 2;
  constexpr std::size_t kMostSeries = 1000;
  const Span reach = span.widened(kLongestReach);
  // Rows that retention has replaced would be counted among the nearest.
  if (const auto means = means_.lower_bound({cluster, floor_to(reach.from, kDay)});
      means != means_.end() && means->first < std::pair{cluster, reach.to})
    return add_samples(samples, cluster, node, reach);
  std::map<std::int64_t, Span> needed;
  for (BinaryRows rows =
           shards_.of(cluster, node)
               .select(fmt::format(
                   "SELECT series, arrayConcat(arraySlice(arrayReverseSort(groupUniqArrayIf(time, "
                   "time < {0})), 1, {2}), "
                   "arraySlice(arraySort(groupUniqArrayIf(time, time >= {1})), 1, {2})) FROM {3} "
                   "WHERE {4} AND {5} "
                   "GROUP BY series, import, metrics",
                   sql(span.from), sql(span.to), kNearest, shards_.table(SampleRow::kTable),
                   is_of_node(cluster, node), is_in_hours(reach)));
       rows.has_more();) {
    Span& own = needed.try_emplace(rows.take<std::int64_t>(), span).first->second;
    for (const Time time : rows.take<std::vector<Time>>())
      own = {std::min(own.from, time), std::max(own.to, time + Duration{1})};
  }
  std::optional<Span> whole;
  std::vector<std::string> each;
  for (const auto& [series, own] : needed) {
    extend(whole, own);
    each.push_back(fmt::format("series = {} AND {}", series, is_within("time", own)));
  }
  if (whole)
    add_samples(samples, cluster, node, *whole,
                each.size() > kMostSeries ? "1" : "(" + join(each, " OR ") + ")");
}

Aliases read_aliases(Shards& shards) {
  return Aliases(
      shards.select<Aliases::Alias>(shards.first(), "FINAL ORDER BY length(alias), alias"));
}

void check_no_rows_lost(Shards& shards, const std::string& clusters) {
  RecordReader reader(shards);
  std::vector<ChangeRow> changes =
      shards.select<ChangeRow>(shards.first(), "WHERE kind = 'import' AND " + clusters);
  std::erase_if(changes, [&](const ChangeRow& change) { return !reader.counts(change.import); });
  // Of the live rows, only samples are never merged, and so can be counted.
  for (BinaryRows rows =
           shards.first().select(fmt::format("SELECT cluster, sum(samples) FROM {} WHERE kind IN "
                                             "('live', 'live_removal', 'means') AND {} GROUP BY "
                                             "cluster HAVING countIf(kind != 'live') = 0",
                                             shards.table(ChangeRow::kTable), clusters));
       rows.has_more();)
    changes.push_back({.cluster = rows.take<std::string>(), .samples = rows.take<std::int64_t>()});
  const auto is_downsampled = [&](const ChangeRow& change) {
    for (Time day = floor_to(change.span.from, kDay); day < change.span.to; day += kDay) {
      if (!reader.means_of(change.cluster, day).empty()) return true;
    }
    return false;
  };
  for (const auto& [table, count] : kCountedTables) {
    if (std::ranges::count(changes, 0, count) == std::ssize(changes)) continue;
    std::map<std::pair<std::int64_t, std::string>, std::int64_t> found;
    for (Shard& shard : shards.all()) {
      for (BinaryRows rows = shard.select(fmt::format(
               "SELECT import, cluster, count() FROM {} WHERE {} GROUP BY import, cluster",
               shards.table(table), clusters));
           rows.has_more();) {
        std::int64_t& sum = found[{rows.take<std::int64_t>(), rows.take<std::string>()}];
        sum += rows.take<std::int64_t>();
      }
    }
    for (const ChangeRow& change : changes) {
      const std::int64_t rows = found[{change.import, change.cluster}];
      if (rows >= change.*count || (table == SampleRow::kTable && is_downsampled(change)) ||
          reader.has_been_outdated())
        continue;
      throw StoreError(
          fmt::format("the table {} has {} of the {} rows {}", table, rows, change.*count,
                      change.import == kLiveImport ? "that were collected live"
                                                   : fmt::format("of import {}", change.import)),
          "restore ClickHouse's data; or save what is left with `gputally store rebuild --into "
          "FOLDER`");
    }
  }
}

}  // namespace gputally
