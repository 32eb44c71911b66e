#include "store/sqlite/signals.h"

#include <fmt/core.h>

#include <utility>

#include "base/hostlist.h"
#include "store/codec/block.h"
#include "store/signal_buffer.h"
#include "store/sqlite/records.h"

namespace gputally {
namespace {

constexpr std::string_view kSeriesColumns =
    "SELECT id, name, node, job, cluster, source, project, model FROM signal_series ";

// A signal's block is a block of samples that uses only the first column.
std::vector<Point> decode_all(Statement& blocks) {
  Columns columns;
  while (blocks.next()) decode_block(blocks.get<Blob>(0).bytes, columns);
  return std::move(columns.front());
}

SignalSeries signal_in(const Statement& row, std::vector<Point> points) {
  const auto text = [&](int column) { return row.get<std::string>(column); };
  return {text(1), text(2), text(3), text(4), text(5), std::move(points), text(6), text(7)};
}

SignalSeries read_series(Database& database, const Statement& row, Span span) {
  static const std::string kBlocks = fmt::format(
      "SELECT data FROM signal_blocks WHERE series = ? AND hour >= ? AND hour < ? AND {}",
      kOfCompleteImport);
  Statement blocks =
      database.query(kBlocks, row.get<std::int64_t>(0), floor_to(span.from, kHour), span.to);
  SignalSeries series = signal_in(row, decode_all(blocks));
  std::erase_if(series.points, [&](const Point& point) { return !span.contains(point.time); });
  put_in_order(series.points);
  return series;
}

std::vector<SignalSeries> load_where(Database& database, std::string_view condition,
                                     const std::string& name, Span span) {
  std::vector<SignalSeries> all;
  for (Statement rows = database.query(
           fmt::format(
               "{} WHERE {} ORDER BY short_node, name, node, cluster, source, project, model",
               kSeriesColumns, condition),
           name);
       rows.next();) {
    SignalSeries series = read_series(database, rows, span);
    keep_usable_points(series);
    if (!series.points.empty()) all.push_back(std::move(series));
  }
  return all;
}

}  // namespace

void write_signal(Database& database, std::int64_t import, SignalSeries signal, bool marks_stale) {
  auto& [name, node, job, cluster, source, points, project, model] = signal;
  const std::int64_t series =
      database
          .column<std::int64_t>(
              "INSERT INTO signal_series (name, node, job, cluster, source, project, model, "
              "short_node) VALUES "
              "(?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET name = name RETURNING id",
              name, node, job, cluster, source, project, model, short_host_name(node))
          .at(0);
  Statement earlier =
      database.query("SELECT data FROM signal_blocks WHERE series = ? AND hour = ? AND import = ?");
  Statement replace = database.query("INSERT OR REPLACE INTO signal_blocks VALUES (?, ?, ?, ?)");
  Statement mark = database.query("INSERT OR IGNORE INTO stale_signals VALUES (?, ?)");
  put_in_order(points);
  for (auto next = points.begin(); next != points.end();) {
    const Time hour = floor_to(next->time, kHour);
    const auto end = std::ranges::lower_bound(next, points.end(), hour + kHour, {}, &Point::time);
    Columns block = {decode_all(earlier.with(series, hour, import))};
    block.front().insert(block.front().end(), next, end);
    put_in_order(block.front());
    replace.with(series, hour, import, Blob{encode_block(block)}).next();
    if (marks_stale) mark.with(series, floor_to(hour, kDay)).next();
    next = end;
  }
}

void mark_signals_stale(Database& database, std::int64_t import) {
  database.run(
      "INSERT OR IGNORE INTO stale_signals SELECT series, hour - hour % 86400000 FROM "
      "signal_blocks WHERE import = ?",
      import);
}

std::vector<SignalSeries> load_job_signals(Database& database, const std::string& job, Span span) {
  return load_where(database, "job = ?", job, span);
}

std::vector<SignalSeries> load_node_signals(Database& database, const std::string& short_node,
                                            Span span) {
  return load_where(database, "job = '' AND short_node = ?", short_node, span);
}

void copy_signals(Database& database,
                  const std::function<void(std::int64_t import, SignalSeries)>& visit) {
  for (Statement rows = database.query(
           fmt::format("SELECT import, name, node, job, cluster, source, project, model, data FROM "
                       "signal_blocks JOIN signal_series ON id = series WHERE {}",
                       kOfCompleteImport));
       rows.next();) {
    Columns block;
    decode_block(rows.get<Blob>(8).bytes, block);
    visit(rows.get<std::int64_t>(0), signal_in(rows, std::move(block.front())));
  }
}

void dump_signals(Database& database, const std::function<void(const SignalRecord&)>& visit) {
  for (Statement rows =
           database.query(std::string(kSeriesColumns) +
                          "ORDER BY job, short_node, name, node, cluster, source, project, model");
       rows.next();) {
    const SignalSeries series = read_series(database, rows, kAllTime);
    SignalRecord record{.name = series.name,
                        .node = series.node,
                        .job = series.job,
                        .cluster = series.cluster,
                        .source = series.source,
                        .project = series.project,
                        .model = series.model};
    for (const Point& point : series.points) {
      record.time = point.time;
      record.value = is_blank(point.value) ? std::nullopt : std::optional{point.value};
      visit(record);
    }
  }
}

}  // namespace gputally
