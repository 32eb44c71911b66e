#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/clock_fit.h"
#include "ledger/history_summary.h"
#include "ledger/hosting.h"
#include "ledger/period.h"
#include "store/codec/archive.h"
#include "store/encoded_samples.h"
#include "store/snapshot.h"
#include "store/store.h"
#include "store/upstream.h"

namespace gputally {

// The typed tables that derive/ writes, and the reads that only derive/ needs. They only store and
// load, and make no decisions.

class TableGroup {
 public:
  TableGroup(Database& database, Upstream* upstream) : db_(database), upstream_(upstream) {}

 protected:
  using Part = LedgerPart::Kind;

  // Every write to something that a snapshot reads must call this.
  void note(const LedgerPart& part) const {
    if (upstream_ != nullptr) upstream_->note_change(part);
  }

  Database& db_;
  Upstream* upstream_;  // Null unless the store is a workspace.
};

// What new or removed records have made stale. Writers of records add the marks.
class StaleMarks : public TableGroup {
 public:
  using TableGroup::TableGroup;

  struct Signals {
    std::string job;  // Empty for the node's own signals.
    std::string short_node;
    Span days;
  };

  // The start times of jobs that have changed, or the submit time of a job that has not started.
  std::vector<Time> starts();
  // The UTC days whose samples have changed, in order.
  std::vector<std::pair<HostId, Time>> days();
  std::vector<Time> days_of(HostId host, Span days);
  // These two also clear their marks.
  std::vector<HostId> take_hosts();
  std::vector<Signals> take_signals();

  void mark_runs_of(HostId host);
  void mark_jobs_with_label(const std::string& key);
  void clear_starts_and_days();
};

// The records of complete imports.
class RecordTables : public TableGroup {
 public:
  using TableGroup::TableGroup;

  // A complete list of a scheduler's nodes, or one host's last appearance in such a list.
  struct Listing {
    std::string cluster;
    std::string source;
    Time time;
    HostId host = 0;
  };

  // Adds the host if it is new.
  HostId host_id(const std::string& cluster, const std::string& name);
  // The jobs that started at that time, and those that were submitted then and have not started.
  std::vector<JobRecord> jobs_at(Time time);
  std::vector<JobRecord> pods_that_host_slurm();
  std::vector<CardRecord> cards_of(HostId host);
  std::vector<OutageRecord> outages_of(HostId host);
  std::vector<std::string> nodes_listed_by(const std::string& source);
  std::vector<Listing> node_lists();
  // A host in a list that a server follows live gets the time kDistantFuture.
  std::vector<Listing> last_listings();

  // The days before `before` that have samples which are not yet downsampled.
  std::vector<Time> days_to_downsample(HostId host, Time before);
  void replace_samples(HostId host, Time day, std::vector<Samples> means);

  // Returns whether the label is new.
  bool keep_label(const std::string& key);
  std::vector<std::string> kept_labels();
};

// Each host's job runs and device traces, and summaries of them.
class HostTables : public TableGroup {
 public:
  using TableGroup::TableGroup;

  // Replaces all runs with this start. Returns the hosts whose runs changed.
  std::vector<HostId> replace_runs(Time start, const std::map<HostId, std::vector<Run>>& runs);
  std::vector<Run> runs_of(HostId host, Span starts);
  // Also has the other runs that start with one of the job's.
  std::vector<Run> runs_of_job(HostId host, const std::string& job, Span starts);

  void replace_traces(HostId host, Time day, const std::vector<Trace>& traces);
  std::vector<Trace> traces_of(HostId host, Span days);
  // In order. A negative `most` means no limit.
  std::vector<Time> trace_days(HostId host, Span days, int most = -1);
  // The first and last start of the host's runs, and the first and last day of its traces, where it
  // has any.
  std::vector<Time> ends_of(HostId host);
  bool has_run_before(HostId host, Time time);

  void set_traces_aside(HostId host, Time day);
  // Restores all of the host's traces that were set aside, and returns their days.
  std::vector<Time> restore_traces(HostId host);

  std::map<Time, HistorySummary> summaries_of(HostId host);
  void save_summary(HostId host, Time period, const HistorySummary& summary);
  void erase_summaries(HostId host, Span periods);

  Host save_facts(HostId host, const HostFacts& facts);
  // In order of id.
  std::vector<Host> all();

  // Returns the previous hostings.
  Hostings replace_hostings(const Hostings& hostings);
};

// Each node's GPUs, and the results of planning the node one period at a time.
class NodeTables : public TableGroup {
 public:
  using TableGroup::TableGroup;

  struct PeriodState {
    Time reach;                     // No later record affects the period.
    std::int64_t claim_inputs = 0;  // These two are hashes.
    std::optional<std::int64_t> match_inputs;
  };
  using VisitOutline = std::function<void(NodeId, Outline, std::optional<ClockFit>)>;

  NodeId save(const Node& node);
  void erase(NodeId node);

  void save_inventory(NodeId node, Inventory inventory);
  Inventory inventory_of(NodeId node);
  // In order of name.
  void read_outlines(const VisitOutline& visit);
  void save_clock_fit(NodeId node, const std::optional<ClockFit>& fit);

  std::optional<PeriodState> state_of(NodeId node, Time period);
  std::optional<Summary> summary_of(NodeId node, Time period);
  std::optional<NodePlan> claims_of(NodeId node, Time period);
  // The claims, if they left nothing to match.
  std::optional<NodePlan> matches_of(NodeId node, Time period);
  // Visits the plan of each period that reaches into a span: its matches if the period starts
  // before `matched_until`, and otherwise its claims.
  void read_plans(NodeId node, Span span, Time matched_until,
                  const std::function<void(const NodePlan&)>& visit);
  std::vector<std::optional<ClockFit>> period_clock_fits(NodeId node);
  void save_claims(NodeId node, Time period, std::int64_t inputs, const Claims& claims);
  // `matches` is null where the claims leave nothing to match.
  void save_matches(NodeId node, Time period, std::int64_t inputs, const NodePlan* matches);
  void save_period_clock_fit(NodeId node, Time period, const std::optional<ClockFit>& fit);
  // Returns whether there were any.
  bool erase_periods(NodeId node, Span periods);
};

struct DayEntries {
  Packed<Page> entries;
  Packed<Page> totals;

  static DayEntries of(const Page& page, Time day) {
    return {Packed<Page>::of(page), Packed<Page>::of(total_by_line(page, day))};
  }
};

// What was derived from the earlier hours of a day that is still growing. See derive/day_reader.h.
class DayHeads : public TableGroup {
 public:
  using TableGroup::TableGroup;

  // A host's head has traces. A node's has entries and a profile.
  enum class Kind : std::uint8_t { kOfHost, kOfNode };
  struct Head {
    std::int64_t inputs = 0;  // A hash.
    std::string blob;
  };

  std::optional<Head> find(Kind kind, std::int64_t owner, Time day);
  // Nullopt erases the head.
  void save(Kind kind, std::int64_t owner, Time day, const std::optional<Head>& head);
  void erase_before(Time day);
};

// The ledger's entries, their sums, and the causes of unallocated time, all by UTC day.
class EntryTables : public TableGroup {
 public:
  using TableGroup::TableGroup;

  using Sums = std::map<Line, Figures>;
  struct Rollups {
    Sums by_job;
    Sums by_user;
    Sums by_project;
    Sums for_sql_view;
    std::vector<JobHash> jobs;  // In order.
  };
  struct UnallocatedDay {
    std::int64_t cluster_inputs = 0;  // A hash of the inputs, except for plans and waiting jobs.
    std::int64_t all_inputs = 0;
    Sums sums;
    QueueNotes notes;
    UnallocatedCauses causes;
  };

  // The hash of each posted day's inputs.
  std::map<Time, std::int64_t> inputs_of(NodeId node, Span days);
  std::optional<NodePlan> plan_of(NodeId node, Time day);
  std::optional<Packed<Page>> entries_of(NodeId node, Time day);
  void save_day(NodeId node, Time day, std::int64_t inputs, const NodePlan& plan,
                const DayEntries& entries);
  void replace_entries(NodeId node, Time day, const DayEntries& entries);
  void erase_day(NodeId node, Time day);

  // Each node's sums of that day.
  void read_totals(Time day, const VisitPage& visit);
  void save_rollups(Time day, const Rollups& rollups);

  std::map<Time, std::int64_t> cluster_inputs_until(const std::string& cluster, Time last_day);
  std::optional<std::int64_t> unallocated_inputs(const std::string& cluster, Time day);
  void read_queue_notes(const std::string& cluster,
                        const std::function<void(const QueueNotes&)>& visit);
  void save_unallocated(const std::string& cluster, Time day, const UnallocatedDay& judged);
  void erase_unallocated(const std::string& cluster, Span days);
  void erase_unallocated_of_gone_clusters();
};

// Each job's wait in the queue, and where it ran.
class JobTables : public TableGroup {
 public:
  using TableGroup::TableGroup;

  using VisitSubmission = std::function<void(const Submission&)>;
  // What one day's runs add to a cluster's coverage. The cluster is as the records name it.
  struct DayCoverage {
    std::string cluster;
    JobCoverageBuilder builder;

    static auto fields(auto& self) { return std::tie(self.cluster, self.builder); }
  };

  std::vector<Submission> submissions_at(Time start);
  void replace_submissions(Time start, const std::vector<Submission>& submissions);
  std::optional<Time> first_start_from(Time time);
  void read_runs_started_on(Time day, const VisitSubmission& visit);
  // Visits the jobs that waited in a span, and any of the same name, without loading all at once.
  void read_waiting(Span span, const VisitSubmission& visit);
  std::vector<std::string> names_with_raw_id(const std::string& raw_id);
  std::vector<std::string> names_in_gang(const std::string& gang);

  std::vector<JobPlacement> placements_of(NodeId node, const std::string& job);
  // An empty list erases the job from the node, with its attributions.
  void save_placements(NodeId node, const std::string& job, Span span,
                       const std::vector<JobPlacement>& placements);
  // The job's first node by id, and its start there.
  std::optional<std::pair<NodeId, Time>> first_placement_of(const std::string& job);
  // Has every node that the subject is placed on.
  std::map<NodeId, std::vector<Attribution>> attributions_of(const Subject& subject);
  // Like Snapshot::placements_on, but faster for many calls, because that one scans every later job
  // each time.
  std::function<std::vector<JobPlacement>(Span)> placement_finder(NodeId node);
  void save_attributions(NodeId node, const std::string& job,
                         const std::vector<Attribution>& attributions);

  std::optional<std::vector<DayCoverage>> coverage_of_day(Time day);
  void save_coverage_of_day(Time day, const std::vector<DayCoverage>& clusters);
  void erase_coverage_of_day(Time day);
  void save_coverage(const std::string& cluster, const JobCoverage& coverage);
};

// The inputs and results of diagnosis.
class DiagnosisTables : public TableGroup {
 public:
  using TableGroup::TableGroup;

  void save_thresholds(const Thresholds& limits);

  // `strays` is the part of the profile that no job held.
  void save_profile(NodeId node, Time day, const Packed<Profile>& profile, const Profile& strays);
  Packed<Profile> profile_of(NodeId node, Time day);
  // Returns whether the profile existed.
  bool erase_profile(NodeId node, Time day);
  void read_strays(NodeId node, const std::function<void(const Profile&)>& visit);
  // The hash of the attributions that are in the day's entries, or 0 for none. Absent if the day
  // has no profile.
  std::optional<std::int64_t> applied_attributions(NodeId node, Time day);
  void save_applied_attributions(NodeId node, Time day, std::int64_t hash);

  void save_findings(const Subject& subject, const std::vector<Finding>& findings);
  void save_clock_offsets(const std::vector<Finding>& findings);
  // The nodes that have findings of no named job in a span.
  std::vector<NodeId> nodes_with_findings(Span span);

  void erase_runs(const Subject& subject);
  void add_served_run(const ServedRun& run);
  void add_usage(const Subject& subject, const Usage& usage, const Holder& holder);
  void add_activity(const Subject& subject, Span run, const RunActivity& activity);
};

class Transaction;

// One transaction on all of the tables. It is rolled back unless it is committed. The caller must
// hold the store's write lock.
class Tables {
  // Declared first, because the members below are initialized from them.
  Database& db_;
  Upstream* upstream_;
  std::unique_ptr<Transaction> transaction_;
  std::unique_ptr<Snapshot> reads_;

 public:
  explicit Tables(Store& store);
  ~Tables();
  Tables(const Tables&) = delete;
  Tables& operator=(const Tables&) = delete;

  // Deletes all that was derived, marks every record stale, and saves the version and settings.
  void start_over(int version, const LedgerSettings& settings);
  void commit();

  Snapshot& reads{*reads_};  // Sees this transaction's writes.
  StaleMarks stale{db_, upstream_};
  RecordTables records{db_, upstream_};
  HostTables hosts{db_, upstream_};
  NodeTables nodes{db_, upstream_};
  EntryTables entries{db_, upstream_};
  DayHeads heads{db_, upstream_};
  JobTables jobs{db_, upstream_};
  DiagnosisTables diagnosis{db_, upstream_};
};

}  // namespace gputally
