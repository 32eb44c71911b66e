#include "derive/job_reader.h"

#include <string>

#include "base/hostlist.h"
#include "model/schedulers.h"

namespace gputally {
namespace {

// A log's last line may be stamped just after the scheduler saw the job end.
constexpr Duration kSignalMargin = kMinute;

std::vector<std::string> nodes_of(const JobView& job) {
  std::vector<std::string> nodes;
  for (const JobCard& card : job.cards) nodes.push_back(card.device.node);
  sort_unique(nodes);
  return nodes;
}

}  // namespace

JobReader::JobReader(Snapshot& snapshot, const LedgerSettings& settings)
    : snapshot_(snapshot), settings_(settings), nodes_(snapshot.nodes()) {
  std::map<HostId, std::string> hosts = snapshot.host_names();
  std::multimap<std::string, std::string> aliases;
  for (const Alias& alias : settings.node_aliases)
    aliases.emplace(short_host_name(alias.to), short_host_name(alias.from));

  for (const auto& [id, node] : nodes_) {
    ids_[{node.cluster, node.name}] = id;
    clusters_.insert(node.cluster);
    short_names_.emplace(id, short_host_name(node.name));
    for (const std::int64_t host : node.hosts)
      short_names_.emplace(id, short_host_name(hosts[host]));
    for (auto [alias, end] = aliases.equal_range(short_host_name(node.name)); alias != end; ++alias)
      short_names_.emplace(id, alias->second);
  }
}

std::vector<std::int64_t> JobReader::nodes_called(const std::string& short_name) const {
  std::vector<std::int64_t> ids;
  for (const auto& [id, name] : short_names_) {
    if (name == short_name) ids.push_back(id);
  }
  return ids;
}

std::string JobReader::cluster_called(const std::string& name) const {
  if (clusters_.size() == 1 && (name.empty() || clusters_.begin()->empty()))
    return *clusters_.begin();
  return aliased(settings_.cluster_aliases, name);
}

bool JobReader::may_be(const std::string& named, const std::string& cluster) const {
  return named.empty() || cluster.empty() || cluster_called(named) == cluster;
}

void JobReader::for_each_run(const Subject& subject, const std::function<void(JobView)>& visit) {
  std::map<std::string, std::vector<JobPlacement>> by_cluster;
  for (const auto& [node, placements] : snapshot_.placements_of(subject))
    add_all(by_cluster[nodes_.at(node).cluster], placements);
  for (auto& [cluster, placements] : by_cluster) {
    std::set<std::string> projects;
    for (const JobPlacement& placement : placements) projects.insert(placement.holder.project);
    for (const std::vector<JobPlacement>& run : split_into_runs(std::move(placements))) {
      JobView job = view_of(cluster, run);
      std::string raw_id;
      job.host_signals = [this, place = cluster](const std::string& node, Span span) {
        return signals_of_node(place, node, span);
      };
      add_profiles(job);
      add_queueing(job, raw_id);
      add_signals(job, raw_id);
      // Pods of two namespaces may have one name.
      std::erase_if(job.signals, [&](const SignalSeries& series) {
        return !series.project.empty() && series.project != job.holder.project &&
               projects.contains(series.project);
      });
      visit(std::move(job));
    }
  }
}

const Profile& JobReader::profile_of(std::int64_t node, Time day) {
  constexpr std::size_t kMostKept = 4;
  for (const KeptProfile& kept : recent_profiles_) {
    if (kept.node == node && kept.day == day) return kept.profile;
  }
  if (recent_profiles_.size() == kMostKept) recent_profiles_.pop_front();
  recent_profiles_.push_back({node, day, snapshot_.profile_of(node, day)});
  return recent_profiles_.back().profile;
}

void JobReader::add_profiles(JobView& job) {
  for (const std::string& node : nodes_of(job)) {
    const std::int64_t id = node_id(job.cluster, node);
    for (const Time day : snapshot_.profile_days(id, job.span))
      add_profile(job, node, profile_of(id, day));
  }
}

void JobReader::add_queueing(JobView& job, std::string& raw_id) {
  const auto is_near = [&](const Submission& other) {
    return may_be(other.cluster, job.cluster) && other.holder.project == job.holder.project;
  };
  for (const Submission& own : snapshot_.submissions_named(job.holder.job)) {
    if (!is_near(own) || !own.run || !own.run->overlaps(job.span)) continue;
    job.queueing = own.queueing;
    raw_id = own.raw_id;
  }
  // Among jobs known only from an exporter's labels, only a pod has a namespace.
  if (!job.scheduled) job.queueing.scheduler = job.holder.project.empty() ? "" : kKubernetes;
  if (job.queueing.gang.empty()) return;
  job.gang = snapshot_.submissions_of_gang(job.queueing.gang);
  std::erase_if(job.gang, [&](const Submission& part) {
    return !is_near(part) || part.holder.job == job.holder.job || !part.wait.overlaps(job.span);
  });
}

std::vector<SignalSeries> JobReader::signals_of_node(const std::string& cluster,
                                                     const std::string& node, Span span) const {
  const std::int64_t id = node_id(cluster, node);
  std::vector<SignalSeries> all;
  for (auto name = short_names_.lower_bound({id, ""});
       name != short_names_.end() && name->first == id; ++name)
    add_all(all, snapshot_.node_signals(name->second, span));
  std::erase_if(all, [&](const SignalSeries& series) { return !may_be(series.cluster, cluster); });
  return all;
}

void JobReader::add_signals(JobView& job, const std::string& raw_id) {
  for (const std::string& name : std::set{job.holder.job, raw_id}) {
    if (!name.empty())
      add_all(job.signals, snapshot_.job_signals(name, job.span.widened(kSignalMargin)));
  }
  std::erase_if(job.signals,
                [&](const SignalSeries& series) { return !may_be(series.cluster, job.cluster); });
  if (!std::ranges::all_of(job.signals, is_signal_of_host, &SignalSeries::name)) return;

  // Step and request signals that name only a node belong to a job if no other job ran on that
  // node.
  for (const std::string& node : nodes_of(job)) {
    const std::int64_t id = node_id(job.cluster, node);
    bool any = false;
    for (auto name = short_names_.lower_bound({id, ""});
         name != short_names_.end() && name->first == id; ++name) {
      for (const std::string& signal : snapshot_.node_signal_names(name->second))
        any |= !is_signal_of_host(signal);
    }
    const auto is_other = [&](const std::string& name) {
      return !name.empty() && name != job.holder.job;
    };
    if (!any || std::ranges::any_of(snapshot_.jobs_on(id, job.span), is_other)) continue;
    // A counter that is read as the run ends counts the run's work.
    for (SignalSeries& series :
         signals_of_node(job.cluster, node, {job.span.from, job.span.to + Duration{1}})) {
      if (!is_signal_of_host(series.name)) job.signals.push_back(std::move(series));
    }
  }
}

}  // namespace gputally
