#include "ingest/inbox_flush.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "base/console.h"
#include "base/text.h"
#include "formats/tables/batch_json.h"
#include "formats/telemetry/remote_write.h"
#include "model/signals.h"
#include "sources/listing.h"
#include "store/codec/binary.h"
#include "store/live_writer.h"

namespace gputally {
namespace {

constexpr std::size_t kPointsInMemory = 4'000'000;
// Computing a counter's rate, or finding a pod's end, needs several minutes of samples.
constexpr Duration kContext = 6 * kMinute;
// Remote write sends the series of one scrape in separate requests. All have arrived after this
// long.
constexpr Duration kRipeAfter = 30 * kSecond;
constexpr auto kFlushedSeries = "sealed series";
constexpr auto kLastingRecords = "records of series";

// Visits the inbox's current entries. A damaged entry is set aside, and does not block the others.
void for_each_entry(Inbox& inbox, Inbox::Kind kind, auto&& decode, auto&& visit) {
  const std::int64_t last = inbox.last_id(kind);
  for (std::int64_t reached = 0; reached < last;) {
    const std::vector<Inbox::Entry> entries = inbox.read(kind, reached);
    if (entries.empty()) return;
    for (const Inbox::Entry& entry : entries) {
      reached = entry.id;
      std::optional<decltype(decode(""))> decoded;
      try {
        decoded = decode(decompress(entry.blob));
      } catch (const Error& error) {
        print_warning(fmt::format("entry {} of the inbox is damaged, and was set aside: {}",
                                  entry.id, error.what()));
        inbox.set_aside(entry.id);
      }
      if (decoded) visit(entry, std::move(*decoded));
    }
  }
}

void flush_batches(Inbox& inbox, Inbox::Kind kind, Store& store) {
  std::optional<LiveWriter> writer;
  std::int64_t reached = 0;
  const auto commit = [&] {
    writer->commit();
    writer.reset();
    inbox.remove(kind, reached);
  };
  for_each_entry(inbox, kind, decode_batches, [&](const Inbox::Entry& entry, const Batch& batch) {
    if (!writer) writer.emplace(store);
    batch.add_to(*writer);
    reached = entry.id;
    if (writer->buffered() > kPointsInMemory) commit();
  });
  if (writer) commit();
}

// Drops each series' first and last point, because the scrapes at both ends may be incomplete.
void drop_ends(std::vector<SignalRecord>& signals) {
  const auto series_of = [](const SignalRecord& signal) {
    return std::tuple{signal.name, signal.node, signal.job, signal.cluster, signal.source};
  };
  std::map<decltype(series_of({})), std::optional<Span>> extents;
  for (const SignalRecord& signal : signals)
    extend(extents[series_of(signal)], {*signal.time, *signal.time});
  std::erase_if(signals, [&](const SignalRecord& signal) {
    const Span extent = *extents[series_of(signal)];
    return signal.time == extent.from || signal.time == extent.to;
  });
}

using PointsBySeries = std::map<Properties, std::vector<Point>>;

std::vector<PushedSeries> in_order(PointsBySeries points_by_series, Time ripe) {
  std::vector<PushedSeries> all;
  while (!points_by_series.empty()) {
    auto series = points_by_series.extract(points_by_series.begin());
    std::vector<Point>& points = series.mapped();
    std::ranges::stable_sort(points, {}, &Point::time);
    if (series.key()["__name__"].starts_with("kube_"))
      std::erase_if(points, [&](const Point& point) { return point.time > ripe; });
    if (!points.empty()) all.push_back({std::move(series.key()), std::move(points)});
  }
  return all;
}

void flush_series(Inbox& inbox, Store& store, Time now) {
  std::map<std::string, PointsBySeries> by_cluster;
  std::int64_t expired = 0;
  std::int64_t ripe = 0;
  const auto decode = [](const std::string& bytes) {
    return std::pair{std::string(before(bytes, "\n")),
                     decode_write(after(bytes, "\n"), WriteVersion::kOne).series};
  };
  for_each_entry(inbox, Inbox::Kind::kSeries, decode,
                 [&](const Inbox::Entry& entry, const auto& decoded) {
                   for (const PushedSeries& series : decoded.second) {
                     std::vector<Point>& points = by_cluster[decoded.first][series.labels];
                     points.insert(points.end(), series.points.begin(), series.points.end());
                   }
                   if (now - entry.received > kContext) expired = entry.id;
                   if (now - entry.received > kRipeAfter) ripe = entry.id;
                 });

  Batch batch;
  BatchSink sink(batch);
  for (auto& [cluster, series] : by_cluster)
    add_pushed(in_order(std::move(series), now - kRipeAfter), cluster, sink);
  drop_ends(batch.signals);
  const std::string lasting = keep_beginnings(batch, inbox.recall(kLastingRecords));

  LiveWriter writer(store);
  batch.add_to(writer);
  writer.commit();
  inbox.remember(kLastingRecords, lasting);
  inbox.remember(kFlushedSeries, std::to_string(ripe));
  inbox.remove(Inbox::Kind::kSeries, expired);
}

bool has_unflushed_series(Inbox& inbox) {
  return inbox.last_id(Inbox::Kind::kSeries) > to_integer(inbox.recall(kFlushedSeries)).value_or(0);
}

}  // namespace

void InboxOutlet::deliver(const Batch& batch) {
  if (batch.has_records()) inbox_.append(Inbox::Kind::kBatch, encode_batch(batch), clock_now());
}

void InboxOutlet::deliver(std::vector<PushedSeries> series, const std::string& cluster) {
  std::vector<PushedSeries> of_cards;
  std::vector<PushedSeries> in_context;
  for (PushedSeries& one : series) {
    if (const Pushed kind = kind_of(one); kind != Pushed::kUnwanted)
      (kind == Pushed::kOfCard ? of_cards : in_context).push_back(std::move(one));
  }
  Batch batch;
  BatchSink sink(batch);
  const std::vector<std::string> faults = add_pushed(of_cards, cluster, sink);
  deliver(batch);
  if (!in_context.empty())
    inbox_.append(Inbox::Kind::kSeries, printable(cluster) + "\n" + encode_write(in_context),
                  clock_now());
  if (!faults.empty())
    throw BadValue(
        fmt::format("{}; left out {} series, and kept the rest", faults.front(), faults.size()),
        "check the exporter's labels");
}

bool has_unflushed(Inbox& inbox) {
  return inbox.last_id(Inbox::Kind::kBatch) > 0 || inbox.last_id(Inbox::Kind::kSent) > 0 ||
         has_unflushed_series(inbox);
}

void flush_inbox(Inbox& inbox, Store& store, Time now) {
  for (const Inbox::Kind kind : {Inbox::Kind::kSent, Inbox::Kind::kBatch})
    flush_batches(inbox, kind, store);
  if (has_unflushed_series(inbox)) flush_series(inbox, store, now);
}

}  // namespace gputally
