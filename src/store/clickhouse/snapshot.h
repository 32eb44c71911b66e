#pragma once

#include "store/clickhouse/ledger_reader.h"
#include "store/clickhouse/record_reader.h"

namespace gputally {

// The ledger is that of one moment. Samples and signals are read as they are now. A node's id is
// its position in order of cluster and name, from 1.
class ClickHouseSnapshot final : public Snapshot {
 public:
  ClickHouseSnapshot(Shards& shards, const Logs& logs, Store::Bills bills);

  std::map<NodeId, Node> nodes() override;
  std::map<HostId, std::string> host_names() override;
  const std::vector<Outline>& outlines() override;
  const std::vector<Inventory>& inventories() override;
  std::vector<Card> cards_of(NodeId node) override;
  void read_entries(Span span, Detail detail, const std::string& job,
                    const VisitPage& visit) override;
  void read_quarters(Span span, Detail lines, const std::string& job,
                     const VisitPage& visit) override;
  void read_plans(Span span, const std::string& job, const VisitPlan& visit) override;
  void read_unallocated_sums(Span span, const VisitPage& visit) override;
  void read_unallocated(Span span,
                        const std::function<void(const UnallocatedCauses&)>& visit) override;
  std::map<Time, std::vector<JobHash>> job_hashes(Span span) override;
  std::map<std::string, Spans> recorded_days(Span span) override;
  std::vector<StrayDay> stray_days() override;
  EncodedSamples samples_near(std::span<const HostId> hosts, Span span) override;
  Profile profile_of(NodeId node, Time day) override;
  std::vector<Time> profile_days(NodeId node, Span span) override;
  std::vector<SignalSeries> job_signals(const std::string& job, Span span) override;
  std::vector<SignalSeries> node_signals(const std::string& short_node, Span span) override;
  std::vector<std::string> node_signal_names(const std::string& short_node) override;
  std::vector<JobPlacement> placements_on(NodeId node, Span span) override;
  std::map<NodeId, std::vector<JobPlacement>> placements_of(const Subject& subject) override;
  std::vector<std::string> jobs_on(NodeId node, Span span) override;
  std::vector<std::pair<std::string, NodeId>> jobs_placed_in(Span span) override;
  std::vector<std::string> jobs_placed_across(Time time) override;
  bool knows_job(const std::string& job) override;
  std::vector<Submission> submissions_named(const std::string& job) override;
  std::vector<Submission> submissions_of_array(const std::string& array) override;
  std::vector<Submission> submissions_of_gang(const std::string& gang) override;
  void read_submissions(Span span, const std::function<void(Submission)>& visit) override;
  std::vector<Submission> submissions_alive_in(Span span) override;
  JobCoverage coverage_of(const std::string& cluster) override;
  Thresholds thresholds() override;
  void read_findings(Span span, const std::function<void(std::vector<Finding>)>& visit) override;
  std::vector<Finding> clock_offsets_in(Span span) override;
  std::vector<Attribution> attributions_on(NodeId node, Span span) override;
  std::vector<RunActivity> activities_in(Span span) override;
  std::vector<RunActivity> activities_of(const std::string& job, Time start) override;
  void read_usages(const Holder* like, const VisitUsage& visit) override;
  void read_runs_of_idle_workloads(Span span,
                                   const std::function<void(Occurrence)>& visit) override;
  std::vector<ServedRun> served_runs() override;
  std::vector<AuditEntry> triage() override;
  ClosedMonths& closed_months() override;
  std::vector<std::string> bench_results(Span span) override;

 private:
  // Callers often ask the same of each node in turn, so a query also fetches the nodes that follow.
  template <class Row>
  struct NodeBatch {
    NodeId first = 0;
    std::vector<std::vector<Row>> rows;  // For each node from `first` on.
  };
  template <class Row>
  using NodeBatches = std::map<std::string, NodeBatch<Row>>;  // By condition.

  template <class Row>
  const std::vector<Row>& rows_of(NodeId node, const std::string& condition,
                                  NodeBatches<Row>& batches);
  const std::vector<Node>& node_list();
  NodeId id_of(const std::string& cluster, const std::string& node);
  std::string is_node(NodeId node);
  std::string is_node_of_job(const std::string& job);
  static std::string is_detail(std::string_view kind, Span span);
  const std::vector<PlacementRow>& stays_on(NodeId node, Span span);
  std::vector<Submission> runs_where(const std::string& condition);
  RecordReader& records();

  Shards& shards_;
  const Logs& logs_;
  // Before `ledger_`. A month that was closed on a newer ledger would seem to need corrections.
  std::unique_ptr<ClosedMonths> closed_months_;
  LedgerReader ledger_;
  std::optional<RecordReader> records_;

  std::optional<std::vector<Node>> nodes_;
  std::vector<std::pair<std::string, std::string>> hosts_;  // Each cluster and name, by id from 1.
  std::optional<std::vector<Outline>> outlines_;
  std::optional<std::vector<Inventory>> inventories_;
  std::optional<std::map<std::string, JobCoverage>> coverage_;
  NodeBatches<NodeRow> node_rows_;
  NodeBatches<DetailRow> details_;
  NodeBatches<PlacementRow> placements_;
};

template <class Row>
const std::vector<Row>& ClickHouseSnapshot::rows_of(NodeId node, const std::string& condition,
                                                    NodeBatches<Row>& batches) {
  constexpr std::size_t kMostBatches = 8;
  constexpr std::int64_t kMostNodes = 256;
  if (batches.size() >= kMostBatches && !batches.contains(condition)) batches.clear();
  NodeBatch<Row>& batch = batches[condition];
  const std::int64_t size = std::ssize(batch.rows);
  if (node < batch.first || node >= batch.first + size) {
    const bool follows = node > batch.first && node < batch.first + 4 * size;
    const auto nodes = std::span(node_list()).subspan(static_cast<std::size_t>(node - 1));
    std::vector<std::string> names;
    for (const Node& one : nodes | std::views::take(follows ? std::min(2 * size, kMostNodes) : 1)) {
      if (one.cluster == nodes.front().cluster) names.push_back(one.name);
    }
    std::vector<std::vector<Row>> rows(names.size());
    for (Row& row : ledger_.select<Row>(condition + " AND cluster = " + sql(nodes.front().cluster) +
                                        " AND " + is_among("node", names)))
      rows.at(static_cast<std::size_t>(id_of(row.cluster, row.node) - node))
          .push_back(std::move(row));
    batch = {node, std::move(rows)};
  }
  return batch.rows[static_cast<std::size_t>(node - batch.first)];
}

}  // namespace gputally
