#pragma once

#include <memory>
#include <optional>

#include "store/snapshot.h"
#include "store/sqlite/database.h"
#include "store/store.h"
#include "store/upstream.h"

namespace gputally {

class SqliteSnapshot final : public Snapshot {
 public:
  SqliteSnapshot(Database& database, const Logs& logs, Store::Bills bills);
  // Reads within the caller's open transaction, and so sees that transaction's writes.
  SqliteSnapshot(Database& database, Upstream* upstream) : db_(database), upstream_(upstream) {}

  std::map<NodeId, Node> nodes() override;
  std::map<HostId, std::string> host_names() override;
  const std::vector<Outline>& outlines() override;
  const std::vector<Inventory>& inventories() override;
  std::vector<Card> cards_of(NodeId node) override;
  void read_entries(Span span, Detail detail, const std::string& job,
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
  Statement select_node_days(const std::string& columns, Span span, const std::string& job);

  Database& db_;
  Upstream* upstream_ = nullptr;
  const Logs* logs_ = nullptr;
  std::unique_ptr<ClosedMonths> closed_months_;
  std::optional<Transaction> transaction_;
  std::optional<std::vector<Outline>> outlines_;
  std::optional<std::vector<Inventory>> inventories_;
};

}  // namespace gputally
