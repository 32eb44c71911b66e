#pragma once

// The rows of the tables that hold what is derived. docs/clickhouse-tables.md describes them.

#include "store/clickhouse/rows.h"
#include "store/snapshot.h"

namespace gputally {

// The first columns of each of these tables.
struct RowVersion {
  std::int64_t lineage = 0;  // The workspace's series of versions.
  std::int64_t version = 0;  // The derivation that wrote the row.
  std::int64_t piece = 0;    // The rows of one piece are replaced together.
  std::int32_t position = 0;

  static void columns(auto& self, auto&& visit) {
    visit("lineage", self.lineage);
    visit("version", self.version);
    visit("piece", self.piece);
    visit("position", self.position);
  }
};

template <class Row>
struct Versioned {
  RowVersion of;
  Row row;

  static constexpr std::string_view kTable = Row::kTable;
  static void columns(auto& self, auto&& visit) {
    RowVersion::columns(self.of, visit);
    Row::columns(self.row, visit);
  }
};

// From `version` on, a piece no longer counts.
struct RetiredRow {
  std::int64_t lineage = 0;
  std::string table;
  std::int64_t version = 0;
  std::int64_t piece = 0;

  static constexpr std::string_view kTable = "retired";
  static void columns(auto& self, auto&& visit) {
    visit("lineage", self.lineage);
    visit("of_table", self.table);
    visit("version", self.version);
    visit("piece", self.piece);
  }
};

void holder_columns(auto& holder, auto&& visit) {
  visit("job", holder.job);
  visit("tenant", holder.tenant);
  visit("project", holder.project);
  visit("user", holder.user);
  visit("workload", holder.workload);
  visit("class", holder.job_class);
  visit("state", holder.state);
  visit("pool", holder.pool);
  visit("service_account", holder.service_account);
  visit("labels", holder.labels);
}

void span_columns(auto& span, auto&& visit) {
  visit("from", span.from);
  visit("to", span.to);
}

// In the order of Figure.
const std::vector<std::string>& figure_names();

struct EntryRow {
  static constexpr std::array<std::string_view, 3> kTenureNames = {"unheld", "held", "floating"};
  static constexpr std::array<std::string_view, 4> kMixedNames = {"nothing", "power", "activity",
                                                                  "busy_time"};
  // Tables of sums have the same columns. Their rows start with the day, and count once.
  static constexpr std::string_view kTable = "ledger_entries";
  static constexpr std::string_view kByJob = "ledger_job_sums";
  static constexpr std::string_view kByUser = "ledger_user_sums";
  static constexpr std::string_view kUnallocated = "ledger_unallocated_sums";
  static constexpr std::array kTables = {kTable, kByJob, kByUser, kUnallocated};

  Time day;
  Line line;
  Entry entry;

  static void line_columns(auto& line, auto&& visit) {
    visit("cluster", line.place.cluster);
    visit("node", line.place.node);
    visit("card", line.place.card);
    visit("gpu_model", line.place.gpu_model);
    visit("node_pool", line.place.pool);
    visit("tenure", Named{line.tenure, kTenureNames});
    holder_columns(line.holder, visit);
    visit("match", Named{line.grade, kGradeNames});
    visit("mixed", Named{line.mixed, kMixedNames});
  }
  static void columns(auto& self, auto&& visit) {
    visit("day", self.day);
    line_columns(self.line, visit);
    visit("from", self.entry.from);
    visit("quarters", self.entry.quarters);
    for (std::size_t at = 0; at < self.entry.figures.values.size(); ++at)
      visit(figure_names()[at], self.entry.figures.values[at]);
  }
};

// The rows behind the view `daily_gpu_hours`. Every shard has them all.
struct DailyHoursRow {
  static constexpr std::array<std::string_view, 9> kKeys = {
      "cluster", "pool", "gpu_model", "tenant", "project", "user", "class", "state", "match"};
  static constexpr std::array<std::string_view, 5> kLeaves = {"unmeasured", "idle", "productive",
                                                              "underfilled", "ungraded"};

  Time day;
  std::array<std::string, kKeys.size()> keys;
  std::array<double, kLeaves.size()> hours{};

  static constexpr std::string_view kTable = "ledger_daily_hours";
  static void columns(auto& self, auto&& visit) {
    visit("midnight", self.day);
    for (std::size_t at = 0; at < kKeys.size(); ++at) visit(kKeys[at], self.keys[at]);
    for (std::size_t at = 0; at < kLeaves.size(); ++at) visit(kLeaves[at], self.hours[at]);
  }
};

struct RunRow {
  Submission job;  // Without `run`.
  std::optional<Time> start;
  std::optional<Time> end;
  Time last_seen;

  static constexpr std::string_view kTable = "ledger_runs";
  static void columns(auto& self, auto&& visit) {
    auto& job = self.job;
    visit("cluster", job.cluster);
    holder_columns(job.holder, visit);
    visit("raw_id", job.raw_id);
    visit("submit", job.queueing.submit);
    visit("eligible", job.queueing.eligible);
    visit("wait_from", job.wait.from);
    visit("wait_to", job.wait.to);
    visit("start", self.start);
    visit("end", self.end);
    visit("last_seen", self.last_seen);
    visit("share", job.cards);
    visit("nodes", job.nodes);
    visit("gpu_model", job.gpu_model);
    visit("reason", job.queueing.reason);
    visit("gang", job.queueing.gang);
    visit("scheduler", job.queueing.scheduler);
    visit("time_limit_s", job.queueing.time_limit_s);
    visit("controller", job.queueing.controller);
    visit("snapshot", job.snapshot);
    visit("open", job.open);
  }
};

struct FindingRow {
  Finding finding;
  std::string details;  // The fields that `details_of` lists, packed.

  static auto details_of(auto& finding) {
    return std::tie(finding.cards, finding.advice, finding.job, finding.parts);
  }

  static constexpr std::string_view kTable = "ledger_findings";
  static void columns(auto& self, auto&& visit) {
    auto& finding = self.finding;
    visit("cluster", finding.cluster);
    visit("rule", finding.rule);
    visit("severity", Named{finding.severity, kSeverityNames});
    visit("confidence", Named{finding.confidence, kConfidenceNames});
    holder_columns(finding.holder, visit);
    visit("match", Named{finding.grade, kGradeNames});
    span_columns(finding.span, visit);
    visit("lost", finding.lost);
    visit("affected", finding.affected);
    visit("evidence", finding.evidence);
    visit("settled_by", finding.settled_by);
    visit("episode", finding.episode);
    visit("details", self.details);
  }
};

struct PlacementRow {
  std::string cluster;
  std::string node;
  JobPlacement placement;
  Span extent;  // Of all the job's placements on the node.

  static constexpr std::string_view kTable = "ledger_placements";
  static void columns(auto& self, auto&& visit) {
    auto& placement = self.placement;
    visit("cluster", self.cluster);
    visit("node", self.node);
    visit("gpu", placement.device.gpu);
    visit("instance", placement.device.instance);
    visit("gpu_model", placement.device.gpu_model);
    holder_columns(placement.holder, visit);
    span_columns(placement.span, visit);
    visit("share", placement.share);
    visit("match", Named{placement.grade, kGradeNames});
    visit("scheduled", placement.scheduled);
    visit("start_seen", placement.start_seen);
    visit("job_from", self.extent.from);
    visit("job_to", self.extent.to);
  }
};

struct UsageRow {
  Usage usage;  // Its job and workload are the holder's.
  Holder holder;

  static constexpr std::string_view kTable = "ledger_usages";
  static void columns(auto& self, auto&& visit) {
    visit("cluster", self.usage.cluster);
    holder_columns(self.holder, visit);
    visit("likely_class", self.usage.job_class);
    span_columns(self.usage.span, visit);
    visit("busy", self.usage.busy);
    visit("sm_while_busy", self.usage.sm_while_busy);
    visit("bound", Named{self.usage.bound, kBoundNames});
    visit("bound_hours", self.usage.bound_hours);
  }
};

struct ServedRunRow {
  ServedRun run;                    // Without `node`.
  std::optional<std::string> node;  // Set only for work that has no job name.

  static constexpr std::string_view kTable = "ledger_served_runs";
  static void columns(auto& self, auto&& visit) {
    visit("cluster", self.run.cluster);
    visit("node", self.node);
    visit("job", self.run.job);
    visit("project", self.run.project);
    span_columns(self.run.span, visit);
    visit("model", self.run.model);
  }
};

struct NodeRow {
  std::string cluster;
  std::string node;
  std::vector<std::string> host_clusters;
  std::vector<std::string> host_names;
  Packed<Node> identity;
  Packed<Outline> outline;
  std::string inventory;  // From `pack_inventory`.

  static constexpr std::string_view kTable = "ledger_nodes";
  static void columns(auto& self, auto&& visit) {
    visit("cluster", self.cluster);
    visit("node", self.node);
    visit("host_clusters", self.host_clusters);
    visit("host_names", self.host_names);
    visit("identity", self.identity);
    visit("outline", self.outline);
    visit("inventory", self.inventory);
  }
};

// What only gputally reads, packed. A field that does not apply is empty.
struct DetailRow {
  static constexpr std::string_view kTable = "ledger_details";
  // The kinds, with what each has in `data`.
  static constexpr std::string_view kPlan = "plan";                  // A NodePlan of a day.
  static constexpr std::string_view kProfile = "profile";            // A Profile of a day.
  static constexpr std::string_view kAttributions = "attributions";  // Of one job on one node.
  static constexpr std::string_view kActivity = "activity";          // A RunActivity.
  static constexpr std::string_view kUnallocated = "unallocated";    // UnallocatedCauses of a day.
  static constexpr std::string_view kCoverage = "coverage";          // A cluster's JobCoverage.
  static constexpr std::string_view kStrayDay = "stray_day";         // Nothing.

  std::string kind;
  std::string cluster;
  std::string node;
  std::string job;
  Span span;
  std::string data;

  static void columns(auto& self, auto&& visit) {
    visit("kind", self.kind);
    visit("cluster", self.cluster);
    visit("node", self.node);
    visit("job", self.job);
    span_columns(self.span, visit);
    visit("data", self.data);
  }
};

// Asks whoever derives a cluster to start again from the records.
struct RebuildRow {
  std::int64_t id = 0;  // A stamp.

  static constexpr std::string_view kTable = "rebuilds";
  static void columns(auto& self, auto&& visit) { visit("id", self.id); }
};

// An entry of `[clusters.aliases]` that a deriver has used. The two names stay in one group.
struct ClusterAliasRow {
  std::string name;
  std::string alias;

  auto operator<=>(const ClusterAliasRow&) const = default;
  static constexpr std::string_view kTable = "cluster_aliases";
  static void columns(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("alias", self.alias);
  }
};

// The tables of a lineage's shard.
inline constexpr std::array kLedgerTables = {
    EntryRow::kTable, EntryRow::kByJob,     EntryRow::kByUser, EntryRow::kUnallocated,
    RunRow::kTable,   FindingRow::kTable,   UsageRow::kTable,  PlacementRow::kTable,
    NodeRow::kTable,  ServedRunRow::kTable, DetailRow::kTable};

// A cluster's changes, in a form that differs for any other set of them.
struct ChangeTally {
  std::int64_t count = 0;
  std::uint64_t sum = 0;  // Of their ids. It wraps around.

  bool operator==(const ChangeTally&) const = default;
  void add(ChangeTally more) { *this = {count + more.count, sum + more.sum}; }
};

// Makes a version visible, for one cluster of its group. The group's rows are inserted together.
struct DerivationRow {
  // The rank of a row that only says that a lineage has begun.
  static constexpr std::int64_t kBegun = -1;
  // A SQL expression. For each cluster, the row with the greatest value counts.
  static constexpr std::string_view kRank = "(generation, changes_seen, version, lineage)";

  std::string cluster;
  std::int64_t lineage = 0;
  std::int64_t version = 0;
  std::vector<std::int64_t> void_versions;  // Earlier ones that were not finished.
  std::vector<std::string> group;
  std::int64_t generation = 0;    // More than any that the deriver had seen.
  std::int64_t changes_seen = 0;  // Of the whole group.
  ChangeTally seen;
  ChangeTally seen_unnamed;   // Signals that name no cluster may belong to any.
  std::int64_t rebuilds = 0;  // As in LedgerStatus.
  std::int64_t server = 0;
  std::int64_t took_ms = 0;
  std::int32_t ledger_version = 0;
  std::string settings;  // These two are packed.
  std::string thresholds;
  std::vector<std::string> labels;
  // How many rows the version has in each table. The tables of entries are counted by day.
  std::vector<std::string> counted_tables;
  std::vector<Time> counted_days;
  std::vector<std::int64_t> counts;
  std::vector<std::int64_t> daily_pieces;  // The cluster's pieces of DailyHoursRow.

  static constexpr std::string_view kTable = "derivations";
  static void columns(auto& self, auto&& visit) {
    visit("cluster", self.cluster);
    visit("lineage", self.lineage);
    visit("version", self.version);
    visit("void_versions", self.void_versions);
    visit("clusters", self.group);
    visit("generation", self.generation);
    visit("changes_seen", self.changes_seen);
    visit("seen_count", self.seen.count);
    visit("seen_sum", self.seen.sum);
    visit("unnamed_count", self.seen_unnamed.count);
    visit("unnamed_sum", self.seen_unnamed.sum);
    visit("rebuilds", self.rebuilds);
    visit("server", self.server);
    visit("took_ms", self.took_ms);
    visit("ledger_version", self.ledger_version);
    visit("settings", self.settings);
    visit("thresholds", self.thresholds);
    visit("kept_labels", self.labels);
    visit("counted_tables", self.counted_tables);
    visit("counted_days", self.counted_days);
    visit("counts", self.counts);
    visit("daily_pieces", self.daily_pieces);
  }
};

}  // namespace gputally
