#include "store/clickhouse/record_writer.h"

#include <limits>

#include "base/hostlist.h"
#include "model/batch.h"
#include "model/catalogue.h"
#include "store/codec/block.h"
#include "store/signal_buffer.h"

namespace gputally {
namespace {

constexpr std::size_t kMostSentRows = 2'000'000;

std::uint64_t rank_of(std::optional<Time> time) {
  return static_cast<std::uint64_t>(time.value_or(kDistantPast).time_since_epoch().count());
}

// Fills `reading` with the earliest of the points that `next` has not passed, and passes them.
// Returns false if there are none.
bool take_reading(const Columns& columns, std::array<std::size_t, kMetrics.size()>& next,
                  SampleReading& reading) {
  reading.time = Time::max();
  for (std::size_t metric = 0; metric < columns.size(); ++metric) {
    if (next[metric] < columns[metric].size())
      reading.time = std::min(reading.time, columns[metric][next[metric]].time);
  }
  reading.clear_values();
  for (std::size_t metric = 0; metric < columns.size(); ++metric) {
    if (next[metric] < columns[metric].size() && columns[metric][next[metric]].time == reading.time)
      reading.set(metric, columns[metric][next[metric]++].value);
  }
  return reading.metrics != 0;
}

}  // namespace

void RecordWriter::add(const ImportEntry& import) {
  ImportRow& row = unwritten_imports_.emplace_back(ImportRow{import});
  if (import.pulled) std::tie(row.pulled_from, row.pulled_to) = Span::fields(*import.pulled);
  imports_.insert(import.id);
}

// An import's row comes before its records, so that those can be deleted if it is never finished.
void RecordWriter::write_imports() {
  shards_.first().insert(std::exchange(unwritten_imports_, {}));
}

RecordWriter::Tally& RecordWriter::tally_of(std::int64_t import, const std::string& cluster,
                                            const std::string& node) {
  if (!unwritten_imports_.empty()) write_imports();
  Tally& tally = tallies_[{import, cluster}];
  if (import != kLiveImport) tally.nodes.insert(node);
  return tally;
}

bool RecordWriter::is_news(std::int64_t hash) {
  return !sent_.contains(hash) && sending_.insert(hash).second;
}

void RecordWriter::add_name(NameRow::Kind kind, const std::string& name,
                            const std::string& cluster) {
  if (!name.empty() && is_news(fingerprint_of(kind, name, cluster)))
    put_row(upload_.next<NameRow>(shards_.first()).rows, NameRow{kind, name, cluster});
}

void RecordWriter::add_names(const std::string& cluster, const std::string& node,
                             const std::string& uuid) {
  add_name(NameRow::Kind::kUuid, uuid_key(uuid), cluster);
  add_name(NameRow::Kind::kNode, short_host_name(node), cluster);
}

template <class Record>
void RecordWriter::add_row(std::int64_t import, const Record& record,
                           std::int64_t ChangeRow::* count) {
  std::vector<std::string> nodes;
  if (std::is_same_v<Record, JobRecord>) nodes = expand_hosts(record.node);
  if (nodes.empty()) nodes.push_back(record.node);
  ++(tally_of(import, record.cluster, nodes.front()).change.*count);
  for (const std::string& node : nodes) {
    tally_of(import, record.cluster, node);
    add_names(record.cluster, node, record.uuid);
  }
  Upload::Insert& insert = upload_.next<RecordRow<Record>>(shards_.of(record.cluster, record.node));
  RecordRow<Record> row{
      import,
      insert.stamp,
      import == kLiveImport ? fingerprint(bytes_of(identity_of(record))) : ++rows_,
      rank_of(record.seen),
      false,
      record};
  put_row(insert.rows, row);
  if constexpr (std::is_same_v<Record, CardRecord>) {
    if (import != kLiveImport || !has_first_sighting(record)) return;
    row.earliest = true;
    row.rank = std::numeric_limits<std::uint64_t>::max() - rank_of(record.from);
    put_row(insert.rows, row);
  }
}

void RecordWriter::add(std::int64_t import, const JobRecord& job) {
  add_row(import, job, &ChangeRow::jobs);
  add_name(NameRow::Kind::kGuest, short_host_name(job.slurm_node), job.cluster);
}

void RecordWriter::add(std::int64_t import, const CardRecord& card) {
  add_row(import, card, &ChangeRow::cards);
}

void RecordWriter::add(std::int64_t import, const OutageRecord& outage) {
  add_row(import, outage, &ChangeRow::outages);
}

void RecordWriter::add(std::int64_t import, SignalSeries signal) {
  Tally& tally = tally_of(import, signal.cluster, signal.node);
  Shard& shard = shards_.of(signal.cluster, signal.node + signal.job);
  std::vector<Point> points = std::move(signal.points);
  put_in_order(points);
  std::string names;
  signal_columns(signal,
                 [&](std::string_view, const std::string& name) { put_field(names, name); });
  SignalRow row{
      .short_node = short_host_name(signal.node), .series = fingerprint(names), .import = import};
  row.signal = std::move(signal);
  for (const Point& point : points) {
    Upload::Insert& insert =
        upload_.next<SignalRow>(shard, point.time.time_since_epoch() / SignalRow::kPartition);
    row.point = point;
    row.written = insert.stamp;
    put_row(insert.rows, row);
    extend(tally.span, {point.time, point.time + Duration{1}});
  }
  tally.change.signals += std::ssize(points);
}

void RecordWriter::add(std::int64_t import, const Series& series, Columns columns) {
  if (std::ranges::all_of(columns, &std::vector<Point>::empty)) return;
  Tally& tally = tally_of(import, series.cluster, series.node);
  Shard& shard = shards_.of(series.cluster, series.node);
  SampleRow row{
      series.cluster, series.node, {}, {.series = fingerprint(bytes_of(series)), .import = import}};
  SampleReading& reading = row.reading;
  if (is_news(reading.series)) {
    put_row(upload_.next<SeriesRow>(shard).rows, SeriesRow{reading.series, series});
    add_names(series.cluster, series.node, series.uuid);
  }
  put_in_order(columns);
  for (std::array<std::size_t, kMetrics.size()> next{}; take_reading(columns, next, reading);) {
    Upload::Insert& insert =
        upload_.next<SampleRow>(shard, reading.time.time_since_epoch() / SampleRow::kPartition);
    row.hour = floor_to(reading.time, kHour);
    reading.written = insert.stamp;
    put_row(insert.rows, row);
    extend(tally.span, {reading.time, reading.time + Duration{1}});
    ++tally.change.samples;
  }
}

void RecordWriter::keep(const Aliases& aliases, const std::vector<std::string>& labels) {
  for (const Aliases::Alias& alias : aliases.all())
    put_row(upload_.next<AliasRow>(shards_.first()).rows, AliasRow{alias});
  for (const std::string& key : labels)
    put_row(upload_.next<LabelRow>(shards_.first()).rows, LabelRow{key});
}

std::vector<ChangeRow> RecordWriter::finish() {
  write_imports();
  upload_.finish();
  if (sent_.size() > kMostSentRows) sent_.clear();
  sent_.merge(sending_);
  for (const auto& [key, tally] : tallies_) imports_.erase(key.first);
  // An import with no records is an import all the same.
  for (const std::int64_t import : imports_) tallies_[{import, ""}];
  std::vector<ChangeRow> changes;
  for (auto& [key, tally] : tallies_) {
    ChangeRow& change = changes.emplace_back(std::move(tally.change));
    std::tie(change.import, change.cluster) = key;
    change.kind = change.import == kLiveImport ? ChangeRow::Kind::kLive : ChangeRow::Kind::kImport;
    change.begun = begun_;
    change.span = tally.span.value_or(Span{});
    change.nodes.assign(tally.nodes.begin(), tally.nodes.end());
  }
  return changes;
}

void RecordWriter::write_changes(Shards& shards, std::vector<ChangeRow> changes) {
  for (ChangeRow& change : changes) change.id = new_stamp();
  shards.first().insert(changes);
  shards.confirm();
}

}  // namespace gputally
