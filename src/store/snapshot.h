#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "diagnose/attribute.h"
#include "diagnose/finding.h"
#include "diagnose/ownership.h"
#include "diagnose/placements.h"
#include "diagnose/run_activity.h"
#include "diagnose/thresholds.h"
#include "diagnose/unallocated_causes.h"
#include "diagnose/usage.h"
#include "ledger/directory.h"
#include "ledger/job_days.h"
#include "ledger/keys.h"
#include "ledger/outline.h"
#include "ledger/submissions.h"
#include "model/signals.h"
#include "owners/served_runs.h"
#include "reclaim/audit_entry.h"
#include "store/encoded_samples.h"
#include "store/logs.h"

namespace gputally {

// A host is a cluster and a node name as some records spell them. A node is one or more hosts.
using HostId = std::int64_t;
using NodeId = std::int64_t;

// The unit of diagnosis: a job by its name, or a node's work that has no job name.
struct Subject {
  std::string job;
  NodeId node = 0;

  auto operator<=>(const Subject&) const = default;
};

// A day of samples from a machine whose clock was not set. It is kept out of the books.
struct StrayDay {
  std::string node;
  Time day;
};

using VisitPage = std::function<void(const Page&)>;

// A read-only view of the store at one moment, whatever is written meanwhile. Features read only
// through this. Each call is a whole query, so that any back end can answer it. Holders have the
// scheduler's names: the caller applies the register.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  // Nodes. The two lists are in order of cluster and name.
  virtual std::map<NodeId, Node> nodes() = 0;
  virtual std::map<HostId, std::string> host_names() = 0;
  virtual const std::vector<Outline>& outlines() = 0;
  virtual const std::vector<Inventory>& inventories() = 0;
  // Unlike the GPUs in `inventories`, these have the addresses by which samples are matched.
  virtual std::vector<Card> cards_of(NodeId node) = 0;

  // Entries of the UTC days that touch a span, at any detail but kExact. If a job is named, the
  // nodes that it never ran on may be left out.
  virtual void read_entries(Span span, Detail detail, const std::string& job,
                            const VisitPage& visit) = 0;
  // Like that at kQuarters, for a reader that needs only the span, and lines only as fine as those
  // of `lines`.
  virtual void read_quarters(Span span, Detail /*lines*/, const std::string& job,
                             const VisitPage& visit) {
    read_entries(span, Detail::kQuarters, job, visit);
  }
  // The plans of the same days. Exact entries can be posted again from these.
  using VisitPlan = std::function<void(NodeId, const Node&, const NodePlan&)>;
  virtual void read_plans(Span span, const std::string& job, const VisitPlan& visit) = 0;
  virtual void read_unallocated_sums(Span span, const VisitPage& visit) = 0;
  virtual void read_unallocated(Span span,
                                const std::function<void(const UnallocatedCauses&)>& visit) = 0;
  // For each UTC day that touches a span, the hashes of the jobs that have entries, in order.
  virtual std::map<Time, std::vector<JobHash>> job_hashes(Span span) = 0;
  // For each cluster, the UTC days that have jobs or samples.
  virtual std::map<std::string, Spans> recorded_days(Span span) = 0;
  virtual std::vector<StrayDay> stray_days() = 0;

  // Telemetry. Includes all the samples that may affect the span.
  virtual EncodedSamples samples_near(std::span<const HostId> hosts, Span span) = 0;
  // Empty if the node has no samples on that UTC day.
  virtual Profile profile_of(NodeId node, Time day) = 0;
  virtual std::vector<Time> profile_days(NodeId node, Span span) = 0;
  // Only series with a point in the span. A node's signals are those that name no job.
  virtual std::vector<SignalSeries> job_signals(const std::string& job, Span span) = 0;
  virtual std::vector<SignalSeries> node_signals(const std::string& short_node, Span span) = 0;
  virtual std::vector<std::string> node_signal_names(const std::string& short_node) = 0;

  // Where jobs ran.
  virtual std::vector<JobPlacement> placements_on(NodeId node, Span span) = 0;
  virtual std::map<NodeId, std::vector<JobPlacement>> placements_of(const Subject& subject) = 0;
  virtual std::vector<std::string> jobs_on(NodeId node, Span span) = 0;
  virtual std::vector<std::pair<std::string, NodeId>> jobs_placed_in(Span span) = 0;
  // The jobs that had GPUs both before and after a time.
  virtual std::vector<std::string> jobs_placed_across(Time time) = 0;
  // Whether a scheduler's record or an exporter's label names the job.
  virtual bool knows_job(const std::string& job) = 0;

  // Jobs as they were submitted. Each sighting of a waiting job is joined to its run.
  virtual std::vector<Submission> submissions_named(const std::string& job) = 0;
  // The tasks of a Slurm array, such as 9_0 and 9_1 for "9".
  virtual std::vector<Submission> submissions_of_array(const std::string& array) = 0;
  virtual std::vector<Submission> submissions_of_gang(const std::string& gang) = 0;

  // The jobs that waited or ran in the span.
  virtual std::vector<Submission> submissions_alive_in(Span span) = 0;
  // At least the same jobs, in no order, and without loading all at once.
  virtual void read_submissions(Span span, const std::function<void(Submission)>& visit) = 0;
  virtual JobCoverage coverage_of(const std::string& cluster) = 0;

  // What diagnosis found, and the thresholds that it used.
  virtual Thresholds thresholds() = 0;
  // One call has the findings of one job, of one node, or of the queues.
  virtual void read_findings(Span span, const std::function<void(std::vector<Finding>)>& visit) = 0;
  virtual std::vector<Finding> clock_offsets_in(Span span) = 0;
  virtual std::vector<Attribution> attributions_on(NodeId node, Span span) = 0;
  virtual std::vector<RunActivity> activities_in(Span span) = 0;
  virtual std::vector<RunActivity> activities_of(const std::string& job, Time start) = 0;
  // Visits every run, or only the runs with the workload or the class of `like`.
  using VisitUsage = std::function<void(Usage, const Holder&)>;
  virtual void read_usages(const Holder* like, const VisitUsage& visit) = 0;
  // All runs up to the span's end, of each workload that has an idle run after the span's start.
  virtual void read_runs_of_idle_workloads(Span span,
                                           const std::function<void(Occurrence)>& visit) = 0;

  // The runs that have serving metrics, and the jobs that have them and ran on no known node.
  virtual std::vector<ServedRun> served_runs() = 0;
  // The latest entry of the audit log that a person made about each finding.
  virtual std::vector<AuditEntry> triage() = 0;

  // Only for a snapshot that was taken with the bills.
  virtual ClosedMonths& closed_months() = 0;
  // The benchmark's results, as JSON.
  virtual std::vector<std::string> bench_results(Span span) = 0;
};

}  // namespace gputally
