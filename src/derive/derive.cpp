#include "derive/derive.h"

#include <map>
#include <set>

#include "base/hostlist.h"
#include "base/memory.h"
#include "base/ordered_work.h"
#include "derive/day_reader.h"
#include "derive/delistings.h"
#include "derive/diagnoser.h"
#include "derive/hostings.h"
#include "derive/node_planner.h"
#include "derive/node_records.h"
#include "derive/rollup.h"
#include "derive/stray_days.h"
#include "ledger/runs.h"
#include "store/tables.h"

namespace gputally {
namespace {

class Deriver {
 public:
  Deriver(Tables& tables, const LedgerSettings& settings, const Thresholds& limits,
          const ReportProgress& progress)
      : tables_(tables),
        settings_(settings),
        progress_(progress),
        diagnoser_(tables, settings, limits),
        planner_(tables, settings, diagnoser_) {}

  void run(bool has_new_thresholds) {
    keep_new_labels();
    return_freed_memory();
    trace_stale_days();

    // A node's count of GPUs affects how a run over several nodes is split between them.
    hosts_ = tables_.hosts.all();
    const Capacities before = capacities_of(hosts_, settings_);
    update_facts();
    const Capacities capacities = capacities_of(hosts_, settings_);
    mark_runs_on_resized_nodes(before, capacities);
    hostings_ = update_hostings(tables_);
    merge_stale_runs(capacities);
    set_stray_days_aside();
    update_facts();
    return_freed_memory();

    plan_nodes();
    return_freed_memory();

    std::set<Time> changed_days = planner_.changed_days();
    changed_days.merge(
        diagnoser_.finish(has_new_thresholds,
                          [&](std::size_t done, std::size_t all) { report(0.85, 1, done, all); }));
    return_freed_memory();

    for (const Time day : changed_days) roll_up(tables_.entries, day);
    if (!changed_days.empty()) tables_.heads.erase_before(*changed_days.rbegin() - kDay);
    tables_.stale.clear_starts_and_days();
  }

 private:
  void report(double from, double to, std::size_t done, std::size_t total) const {
    progress_(from + (to - from) * static_cast<double>(done) / static_cast<double>(total));
  }

  void keep_new_labels() {
    std::vector<std::string> keys = settings_.label_keys;
    keys.insert(keys.end(), kModelLabels.begin(), kModelLabels.end());
    for (const std::string& key : keys) {
      if (tables_.records.keep_label(key)) tables_.stale.mark_jobs_with_label(key);
    }
    labels_ = tables_.records.kept_labels();
  }

  // Drops unneeded labels. Most differ for every job, and would stop the rollups from merging
  // lines.
  [[nodiscard]] std::vector<JobRecord> with_kept_labels(std::vector<JobRecord> jobs) const {
    for (JobRecord& job : jobs) job.labels = only_labels(job.labels, labels_);
    return jobs;
  }

  // `days` are whole days.
  void note_change(HostId host, Span days) {
    for (Spans* spans : {&changed_[host], &unsummarized_[host]}) {
      if (overlap(*spans, days) == days.length()) continue;
      spans->push_back(days);
      *spans = unite(std::move(*spans));
    }
  }

  void trace_stale_days() {
    const auto days = tables_.stale.days();
    std::size_t done = 0;
    OrderedWork work;
    for (const auto& [host, day] : days) {
      trace(work, host, {day, day + kDay});
      report(0, 0.25, ++done, days.size());
    }
    work.finish();
  }

  void trace(OrderedWork& work, HostId host, Span day) {
    constexpr auto kKind = DayHeads::Kind::kOfHost;
    HeadCache head{tables_.heads.find(kKind, host, day.from),
                   !tables_.hosts.trace_days(host, day).empty()};
    work.add(
        [this, day, cache = std::move(head),
         samples = tables_.reads.samples_near(std::array{host}, day)]() mutable {
          std::vector<Trace> traces = trace_day(samples, day, settings_, cache);
          return std::pair{std::move(traces), std::move(cache)};
        },
        [this, host, day](const std::pair<std::vector<Trace>, HeadCache>& traced) {
          const auto& [traces, cache] = traced;
          tables_.hosts.replace_traces(host, day.from, traces);
          if (cache.has_changed) tables_.heads.save(kKind, host, day.from, cache.kept);
        });
    note_change(host, day);
  }

  void update_facts() {
    for (const HostId host : tables_.stale.take_hosts()) unsummarized_.try_emplace(host);
    for (const auto& [id, spans] : std::exchange(unsummarized_, {})) {
      changed_.try_emplace(id);
      for (const Span days : spans)
        tables_.hosts.erase_summaries(id, {floor_to(days.from, kPeriod), days.to});
      Host host = tables_.hosts.save_facts(id, facts_of(load_summary(tables_, {id})));
      const auto at = std::ranges::lower_bound(hosts_, id, {}, &Host::id);
      if (at != hosts_.end() && at->id == id) {
        *at = std::move(host);
      } else {
        hosts_.insert(at, std::move(host));
      }
    }
  }

  void mark_runs_on_resized_nodes(const Capacities& before, const Capacities& after) {
    for (const Host& host : hosts_) {
      if (before.of(host.cluster, host.name) != after.of(host.cluster, host.name))
        tables_.stale.mark_runs_of(host.id);
    }
  }

  // A job may wait under one name of its cluster, and run under another. Readers apply the aliases
  // too, so a name stays as it is if its alias has an alias.
  void apply_alias(std::string& cluster) const {
    const std::string& alias = aliased(settings_.cluster_aliases, cluster);
    if (aliased(settings_.cluster_aliases, alias) == alias) cluster = alias;
  }

  void merge_stale_runs(const Capacities& capacities) {
    for (const Time start : tables_.stale.starts()) {
      std::vector<JobRecord> started = with_kept_labels(tables_.records.jobs_at(start));
      const auto unstarted = std::ranges::stable_partition(
          started, [](const JobRecord& job) { return job.start.has_value(); });
      std::vector<JobRecord> waiting(unstarted.begin(), unstarted.end());
      started.erase(unstarted.begin(), unstarted.end());
      std::vector<Run> runs = merge_runs(start, std::move(started), capacities);
      move_to_hosts(runs, hostings_, capacities);
      std::vector<Submission> submissions = submissions_of(runs);
      for (Submission& job : submissions) apply_alias(job.cluster);
      for (JobRecord& job : waiting) apply_alias(job.cluster);
      add_all(submissions, pending_submissions(std::move(waiting)));
      diagnoser_.replace_submissions(start, submissions);
      replace_runs(start, std::move(runs));
    }
  }

  void replace_runs(Time start, std::vector<Run> runs) {
    std::map<HostId, std::vector<Run>> by_host;
    for (Run& run : runs) {
      HostId& host = host_ids_[{run.cluster, run.node}];
      if (host == 0) host = tables_.records.host_id(run.cluster, run.node);
      by_host[host].push_back(std::move(run));
    }
    for (const HostId host : tables_.hosts.replace_runs(start, by_host))
      note_change(host, {floor_to(start, kDay), floor_to(start, kDay) + kDay});
  }

  void set_stray_days_aside() {
    for (const auto& [host, days] : changed_) {
      if (const auto day = sort_out_stray_days(tables_.hosts, host))
        note_change(host, {*day, kDistantFuture});
    }
  }

  void plan_nodes() {
    std::erase_if(hosts_, [&](const Host& host) { return is_guest(host.name, hostings_); });
    std::vector<Node> nodes = find_nodes(std::move(hosts_), settings_);
    note_delistings(tables_.records, nodes);
    std::map<std::pair<std::string, std::string>, std::pair<NodeId, Node>> stored;
    for (auto& [id, node] : tables_.reads.nodes()) stored[{node.cluster, node.name}] = {id, node};
    std::size_t done = 0;
    for (const Node& node : nodes) {
      const auto before = stored.extract({node.cluster, node.name});
      std::optional<Spans> changed = changes_to(node);
      if (changed || !before || before.mapped().second != node)
        planner_.plan(node, changed.value_or(Spans{}));
      report(0.25, 0.85, ++done, nodes.size());
    }
    planner_.finish();
    for (const auto& [name, gone] : stored) planner_.forget(gone.first);
  }

  // Absent if none of the node's records changed. Empty if only its GPUs or outages did.
  [[nodiscard]] std::optional<Spans> changes_to(const Node& node) const {
    std::optional<Spans> days;
    for (const HostId host : node.hosts) {
      const auto change = changed_.find(host);
      if (change == changed_.end()) continue;
      if (!days) days.emplace();
      add_all(*days, change->second);
    }
    return days ? std::optional{unite(std::move(*days))} : std::nullopt;
  }

  Tables& tables_;
  const LedgerSettings& settings_;
  const ReportProgress& progress_;
  Diagnoser diagnoser_;
  NodePlanner planner_;
  Hostings hostings_;
  std::vector<std::string> labels_;
  std::map<std::pair<std::string, std::string>, HostId> host_ids_;
  std::vector<Host> hosts_;  // In order of id.
  // The days whose runs or traces have changed: in this derivation, and since the host's facts were
  // saved.
  std::map<HostId, Spans> changed_;
  std::map<HostId, Spans> unsummarized_;
};

void derive_in(Store& workspace, const LedgerRequest& request, const ReportProgress& progress) {
  if (!request.afresh && LedgerState(workspace, request.settings, request.limits).is_current)
    return;
  Tables tables(workspace);
  const std::optional<LedgerState> state =
      request.afresh ? std::nullopt
                     : std::optional{LedgerState(workspace, request.settings, request.limits)};
  if (!state || !state->has_these_settings) tables.start_over(kLedgerVersion, request.settings);
  Deriver(tables, request.settings, request.limits, progress)
      .run(!state || !state->has_these_thresholds);
  tables.commit();
}

bool derive(Store& store, const LedgerRequest& request, const ReportProgress& progress) {
  check_ledger_version(store);
  return store.derive(request, [&](Store& workspace) { derive_in(workspace, request, progress); });
}

}  // namespace

bool derive_ledger(Store& store, const LedgerSettings& settings, const Thresholds& limits,
                   const ReportProgress& progress) {
  return derive(store, {settings, limits, kLedgerVersion}, progress);
}

void derive_afresh(Store& store, const LedgerSettings& settings, const Thresholds& limits,
                   const ReportProgress& progress) {
  derive(store, {settings, limits, kLedgerVersion, true}, progress);
}

}  // namespace gputally
