#include "store/import.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "base/error.h"
#include "base/processor.h"
#include "base/text.h"
#include "store/sqlite/imports.h"
#include "store/sqlite/records.h"
#include "store/sqlite/signals.h"

namespace gputally {
namespace {

constexpr std::size_t kMostBytes = std::size_t{512} << 20;
// The two run lengths are in bytes of a PointLog, which takes about four bytes for a point.
constexpr std::size_t kLeastRun = 256;
constexpr std::size_t kLongRun = 8192;
constexpr std::size_t kSeriesAhead = 16;
constexpr Duration kFurthestZones = 26 * kHour;
constexpr std::int64_t kRowsForBlock = 50;
constexpr std::int64_t kRowsInBatch = 100'000;

std::unique_ptr<Transaction> begin(Database& database) {
  return std::make_unique<Transaction>(database, OpenMode::kWrite);
}

std::int64_t add_import(Database& database, const std::string& name) {
  database.run("INSERT INTO imports (name) VALUES (?)", name);
  return database.last_id();
}

// A dump that is imported in two time zones would count twice. The zone is the first option.
bool is_same_dump(const Provenance& provenance, ImportOutcome& outcome) {
  if (std::ranges::count(outcome.same_bytes, provenance.options, &ImportEntry::options) > 0)
    return true;
  for (const ImportEntry& earlier : outcome.same_bytes) {
    const std::string& options = earlier.options;
    if (after(options, " cluster=") == after(provenance.options, " cluster="))
      outcome.earlier_zone = before(after(options, "tz="), " cluster=");
  }
  return !outcome.earlier_zone.empty();
}

// Slurm prints local times with no zone. So a run is a duplicate if a stored run has the same
// length, and a start that differs by a time zone's offset. Returns how many were dropped.
std::int64_t drop_shifted_jobs(Database& database, std::int64_t import) {
  std::vector<std::string> jobs = database.column<std::string>(
      R"(WITH later AS MATERIALIZED (
           SELECT rowid AS id, * FROM jobs WHERE import = ?1 AND source = 'slurm' AND "end" > start),
         earlier AS MATERIALIZED (
           SELECT job, user, node, cluster, start, "end" FROM jobs
           WHERE start BETWEEN (SELECT min(start) FROM later) - ?2 AND (SELECT max(start) FROM later) + ?2
             AND source = 'slurm' AND import IN (SELECT id FROM imports WHERE complete))
         DELETE FROM jobs WHERE rowid IN (
           SELECT id FROM later JOIN earlier USING (job, user, node, cluster) GROUP BY id
           HAVING min(abs(later.start - earlier.start)) > 0
              AND max(later."end" - later.start = earlier."end" - earlier.start
                      AND abs(later.start - earlier.start) <= ?2
                      AND (later.start - earlier.start) % ?3 = 0))
         RETURNING job)",
      import, kFurthestZones.count(), kQuarter.count());
  sort_unique(jobs);
  return std::ssize(jobs);
}

// The starts of the jobs that an import's jobs may repeat. Empty if it has none of Slurm.
Span shifted_starts(Database& database, std::int64_t import) {
  Statement row = database.query(
      "SELECT min(start), max(start) FROM jobs WHERE import = ? AND source = 'slurm'", import);
  if (!row.next() || row.type_of(0) == ValueType::kNull) return {};
  return Span{row.get<Time>(0), row.get<Time>(1) + Duration{1}}.widened(kFurthestZones);
}

}  // namespace

Import::Import(Store& store, std::string name)
    : backend_(backend_of(store)),
      stage_(backend_.stage_import()),
      database_(stage_->database()),
      aliases_(backend_.aliases()),
      name_(std::move(name)),
      batch_(begin(database_)),
      id_(add_import(database_, aliases_.in_text(name_))),
      // The signals are marked stale when the import is complete.
      signals_([this](SignalSeries signal) {
        write_signal(database_, id_, std::move(signal), false);
      }) {}

Import::~Import() {
  batch_.reset();
  try {
    discard_unfinished_imports(database_);
  } catch (const StoreError&) {  // NOLINT(bugprone-empty-catch): unfinished imports are never
                                 // read, and the next writer tries again.
  }
}

template <class Record>
void Import::insert(const Record& record, std::optional<std::int64_t> host) {
  auto found = inserts_.find(Record::kTable);
  if (found == inserts_.end()) {
    const std::string sql = table_of<Record>().insert(host ? "import, host," : "import,");
    found = inserts_.emplace(Record::kTable, database_.query(sql)).first;
  }
  Statement& statement = found->second.with(id_);
  if (host) statement.bind(*host);
  bind_record(statement, record);
  statement.next();
  if (++rows_in_batch_ >= kRowsInBatch) end_batch();
}

void Import::add(const JobRecord& job) { insert(aliases_.in(job), {}); }
void Import::add(const CardRecord& card) {
  insert(card, host_id(database_, card.cluster, card.node));
}
void Import::add(const OutageRecord& outage) {
  insert(aliases_.in(outage), host_id(database_, outage.cluster, outage.node));
}
void Import::add(const SignalRecord& signal) { signals_.add(aliases_.in(signal)); }

SeriesId Import::open(const Series& series) {
  const std::int64_t host = host_id(database_, series.cluster, series.node);
  const std::int64_t id = series_id(database_, host, aliases_.in(series));
  const auto [found, is_new] = opened_.emplace(id, static_cast<SeriesId>(buffers_.size()));
  if (is_new) buffers_.push_back({.owner = {host, id, id_}});
  return found->second;
}

void Import::add(SeriesId series, Metric metric, Point point) {
  Buffer& buffer = buffers_[static_cast<std::size_t>(series)];
  if (buffer.points.time() != point.time) turn_to(buffer, point.time);
  buffer.points.add(metric, point.value, reserved_);
  if (reserved_ > most_reserved_) relieve_memory();
}

void Import::add_scrape(Time time, std::span<const Scraped> samples) {
  with_best_instructions([this, time, samples, buffers = std::span(buffers_)] {
    for (const Scraped& sample : samples) {
      const auto series = static_cast<std::size_t>(sample.series);
      Buffer& buffer = buffers[series];
      if (buffer.points.time() != time) {
        turn_to(buffer, time);
        // Each scrape lists series in the same order, and their buffers have left the CPU cache
        // since the last scrape, so prefetch the next ones.
        if (series + 2 * kSeriesAhead < buffers.size()) {
          __builtin_prefetch(&buffer + 2 * kSeriesAhead);
          (&buffer)[kSeriesAhead].points.prefetch();
        }
      }
      buffer.points.add(sample.metric, sample.number(), reserved_);
    }
  });
  if (reserved_ > most_reserved_) relieve_memory();
}

void Import::turn_to(Buffer& buffer, Time time) {
  if (!buffer.hour.contains(time)) change_hour(buffer, floor_to(time, kHour));
  buffer.latest = std::max(buffer.latest, time);
  buffer.points.turn_to(time, reserved_);
}

// A series that moves on to the next hour has most likely finished the earlier hours, so write them
// soon. A series that jumps around in time is written less often.
[[gnu::noinline]] void Import::change_hour(Buffer& buffer, Time hour) {
  if (buffer.points.used() >= (hour == buffer.hour.to ? kLeastRun : kLongRun)) write(buffer);
  if (rows_in_batch_ >= kRowsInBatch) end_batch();
  buffer.hour = {hour, hour + kHour};
}

void Import::write(Buffer& buffer) {
  for (const Time hour : write_blocks(database_, buffer.owner, buffer.points.take())) {
    extend(written_[{buffer.owner.host, floor_to(hour, kDay)}], {hour, hour});
    rows_in_batch_ += kRowsForBlock;
  }
}

// Writes out the series that have ended. Raises the memory limit only if that frees too little.
void Import::relieve_memory() {
  Time newest;
  for (const Buffer& buffer : buffers_) newest = std::max(newest, buffer.latest);
  const bool at_limit = most_reserved_ >= kMostBytes;
  reserved_ = 0;
  for (Buffer& buffer : buffers_) {
    if (at_limit || buffer.latest < newest - kQuarter) {
      write(buffer);
      buffer.points = {};
    }
    reserved_ += buffer.points.bytes();
  }
  most_reserved_ = std::clamp(reserved_ + reserved_ / 2, kUsualBytes, kMostBytes);
  if (rows_in_batch_ >= kRowsInBatch) end_batch();
}

void Import::end_batch() {
  batch_->commit();
  batch_ = begin(database_);
  rows_in_batch_ = 0;
}

std::vector<ImportEntry> Import::superseded(const ImportEntry& fresh,
                                            const std::vector<ImportEntry>& earlier,
                                            Replace replace) {
  if (replace == Replace::kNothing) return {};
  signals_.flush();
  std::set<std::int64_t> sampled;
  for (const Buffer& buffer : buffers_) sampled.insert(buffer.owner.host);
  const ImportSubject subject = subject_of_import(database_, id_, sampled);
  // A tool's dump that failed may have only its header, so an empty dump corrects nothing. But one
  // of our own tables may be emptied on purpose.
  const bool may_correct = !subject.nodes.empty() || fresh.format.ends_with("table");
  return corrected_by(earlier, fresh, subject, std::bind_front(&Backend::subject_of, &backend_),
                      replace == Replace::kSameContentOrName && may_correct);
}

ImportOutcome Import::commit(const Provenance& provenance, Replace replace) {
  const ImportEntry entry{id_,
                          provenance.pulled ? name_ : aliases_.in_text(name_),
                          provenance.format,
                          provenance.content,
                          provenance.options,
                          provenance.imported_at,
                          provenance.pulled};
  const bool needs_earlier = !provenance.pulled || replace != Replace::kNothing;
  const auto earlier =
      needs_earlier ? backend_.imports_like(entry.name, entry.content) : std::vector<ImportEntry>{};
  ImportOutcome outcome{.replaced = superseded(entry, earlier, replace)};
  if (!provenance.pulled && outcome.replaced.empty()) {
    std::ranges::copy_if(earlier, std::back_inserter(outcome.same_bytes),
                         [&](const ImportEntry& one) { return one.content == entry.content; });
    outcome.stored = !is_same_dump(provenance, outcome);
  }
  if (!outcome.stored) return outcome;

  stage_->prepare(outcome.replaced, shifted_starts(database_, id_));
  outcome.shifted_jobs = drop_shifted_jobs(database_, id_);
  signals_.flush();
  for (Buffer& buffer : buffers_) write(buffer);
  mark_rows_stale(database_, id_);
  for (const auto& [key, hours] : written_) {
    if (hours) mark_hour_stale(database_, key.first, hours->from);
    if (hours) mark_hour_stale(database_, key.first, hours->to);
  }
  save_import(database_, entry);
  stage_->finish(entry, *batch_);
  return outcome;
}

Spans pulled_spans(Store& store, const std::string& name, const std::string& cluster) {
  Spans spans;
  for (const ImportEntry& one : backend_of(store).imports_like(name, "")) {
    if (one.pulled && one.target().cluster == cluster) spans.push_back(*one.pulled);
  }
  return unite(std::move(spans));
}

}  // namespace gputally
