#pragma once

// The rows of the tables that hold records. docs/clickhouse-tables.md describes them.

#include "store/clickhouse/rows.h"
#include "store/record_loader.h"

namespace gputally {

// A job, a GPU or an outage.
template <class Record>
struct RecordRow {
  std::int64_t import = 0;
  std::int64_t written = 0;
  // The same for each sighting of a live record. Of those, ClickHouse keeps the greatest `rank`.
  std::int64_t key = 0;
  std::uint64_t rank = 0;
  // A second row of a live GPU, whose rank makes ClickHouse keep the earliest `from`.
  bool earliest = false;
  Record record;

  static constexpr std::string_view kTable = Record::kTable;
  static void columns(auto& self, auto&& visit) {
    Record::columns(self.record, visit);
    visit("import", self.import);
    visit("written", self.written);
    visit("key", self.key);
    visit("rank", self.rank);
    visit("earliest", self.earliest);
  }
};

struct SeriesRow {
  std::int64_t id = 0;
  Series series;

  static constexpr std::string_view kTable = Series::kTable;
  static void columns(auto& self, auto&& visit) {
    visit("id", self.id);
    Series::columns(self.series, visit);
  }
};

// What one series read at one time. The values are decimals, which compress far better than
// doubles.
struct SampleReading {
  static constexpr int decimals_of(const MetricInfo& metric) {
    return metric.quantity == Quantity::kBytesPerSecond || metric.quantity == Quantity::kCode ? 0
                                                                                              : 6;
  }

  std::int64_t series = 0;
  Time time;
  std::array<std::optional<std::int64_t>, kMetrics.size()> digits;
  std::uint64_t metrics = 0;  // A MetricSet. It tells a blank reading from none.
  // The metrics whose digits do not give the value exactly, and those values.
  std::vector<std::uint8_t> rounded;
  std::vector<double> exact;
  std::int64_t import = 0;
  std::int64_t written = 0;

  void clear_values();
  void set(std::size_t metric, double value);
  [[nodiscard]] bool has(std::size_t metric) const { return (metrics >> metric & 1) != 0; }
  [[nodiscard]] double value_of(std::size_t metric) const;

  static constexpr std::string_view kTable = "samples";
  static void columns(auto& self, auto&& visit) {
    visit("series", self.series);
    visit("time", self.time);
    for (const MetricInfo& one : kMetrics) visit(one.column, self.digits[index_of(one.metric)]);
    visit("metrics", self.metrics);
    visit("rounded", self.rounded);
    visit("exact", self.exact);
    visit("import", self.import);
    visit("written", self.written);
  }
};

struct SampleRow {
  std::string cluster;
  std::string node;
  Time hour;
  SampleReading reading;

  static constexpr std::string_view kTable = SampleReading::kTable;
  static constexpr Duration kPartition = 8 * kDay;
  static void columns(auto& self, auto&& visit) {
    visit("cluster", self.cluster);
    visit("node", self.node);
    visit("hour", self.hour);
    SampleReading::columns(self.reading, visit);
  }
};

void signal_columns(auto& signal, auto&& visit) {
  visit("name", signal.name);
  visit("node", signal.node);
  visit("job", signal.job);
  visit("cluster", signal.cluster);
  visit("source", signal.source);
  visit("project", signal.project);
  visit("model", signal.model);
}

struct SignalRow {
  SignalSeries signal;  // Without its points.
  std::string short_node;
  std::int64_t series = 0;
  Point point;
  std::int64_t import = 0;
  std::int64_t written = 0;

  static constexpr std::string_view kTable = SignalRecord::kTable;
  static constexpr Duration kPartition = 32 * kDay;
  static void columns(auto& self, auto&& visit) {
    signal_columns(self.signal, visit);
    visit("short_node", self.short_node);
    visit("series", self.series);
    visit("time", self.point.time);
    visit("value", self.point.value);
    visit("import", self.import);
    visit("written", self.written);
  }
};

// A name that a cluster's records use. These show which clusters must be derived together.
struct NameRow {
  // A guest is a Slurm node that runs in a pod.
  enum class Kind : std::uint8_t { kUuid, kNode, kGuest };
  static constexpr std::array<std::string_view, 3> kKindNames = {"uuid", "node", "guest"};

  Kind kind = Kind::kUuid;
  std::string name;
  std::string cluster;

  static constexpr std::string_view kTable = "names";
  static void columns(auto& self, auto&& visit) {
    visit("kind", Named{self.kind, kKindNames});
    visit("name", self.name);
    visit("cluster", self.cluster);
  }
};

// An import that was begun. It counts only once it is among the changes.
struct ImportRow {
  ImportEntry entry;  // Without `pulled`.
  std::optional<Time> pulled_from;
  std::optional<Time> pulled_to;

  static constexpr std::string_view kTable = "imports";
  static void columns(auto& self, auto&& visit) {
    visit("id", self.entry.id);
    visit("name", self.entry.name);
    visit("format", self.entry.format);
    visit("content", self.entry.content);
    visit("options", self.entry.options);
    visit("imported_at", self.entry.imported_at);
    visit("pulled_from", self.pulled_from);
    visit("pulled_to", self.pulled_to);
  }
};

struct LabelRow {
  std::string key;

  static constexpr std::string_view kTable = "kept_labels";
  static void columns(auto& self, auto&& visit) { visit("key", self.key); }
};

struct AliasRow {
  Aliases::Alias alias;
  bool finished = true;  // Whether the closed months and the audit log have it.

  static constexpr std::string_view kTable = Aliases::Alias::kTable;
  static void columns(auto& self, auto&& visit) {
    Aliases::Alias::columns(self.alias, visit);
    visit("finished", self.finished);
  }
};

// One change to one cluster's records. It is written after all the rows that it tells of.
struct ChangeRow {
  enum class Kind : std::uint8_t {
    kLive,
    kImport,
    kRemoval,      // Of `import`.
    kLiveRemoval,  // `source`, `nodes` and `span` are those of a LiveSelection.
    kMeans,        // `import` has one day's means. They stand for `nodes`' rows in `replaces`.
  };
  static constexpr std::array<std::string_view, 5> kKindNames = {"live", "import", "removal",
                                                                 "live_removal", "means"};

  std::string cluster;
  Kind kind = Kind::kLive;
  std::int64_t import = kLiveImport;
  std::int64_t id = 0;             // A stamp.
  std::int64_t begun = 0;          // None of its rows has an earlier `written`.
  Span span;                       // Of its samples and signals.
  std::vector<std::string> nodes;  // Empty for kLive.
  std::string source;
  std::vector<std::int64_t> replaces;  // Values of `written`.
  // The numbers of rows.
  std::int64_t jobs = 0;
  std::int64_t cards = 0;
  std::int64_t outages = 0;
  std::int64_t signals = 0;
  std::int64_t samples = 0;

  static constexpr std::string_view kTable = "changes";
  static void columns(auto& self, auto&& visit) {
    visit("cluster", self.cluster);
    visit("kind", Named{self.kind, kKindNames});
    visit("import", self.import);
    visit("id", self.id);
    visit("begun", self.begun);
    visit("from", self.span.from);
    visit("to", self.span.to);
    visit("nodes", self.nodes);
    visit("source", self.source);
    visit("replaces", self.replaces);
    visit("jobs", self.jobs);
    visit("cards", self.cards);
    visit("outages", self.outages);
    visit("signals", self.signals);
    visit("samples", self.samples);
  }
};

// The tables whose rows have an import, each with the field of a change that counts them.
inline constexpr auto kCountedTables =
    std::to_array<std::pair<std::string_view, std::int64_t ChangeRow::*>>(
        {{JobRecord::kTable, &ChangeRow::jobs},
         {CardRecord::kTable, &ChangeRow::cards},
         {OutageRecord::kTable, &ChangeRow::outages},
         {SignalRow::kTable, &ChangeRow::signals},
         {SampleRow::kTable, &ChangeRow::samples}});

// Each pass of retention is an import with an id below kLiveImport.
constexpr bool is_of_means(std::int64_t import) {
  return import == kRetentionImport || import < kLiveImport;
}

}  // namespace gputally
