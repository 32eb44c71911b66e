#include "ledger/submissions.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/text.h"
#include "model/partitions.h"

namespace gputally {
namespace {

// A gap this long in a cluster's records may mean that some records were not imported.
constexpr Duration kLongestLull = 2 * kDay;
constexpr std::size_t kRunsInLargeHistory = 50;
constexpr std::size_t kRunsBetweenJoins = 1024;

Spans without_lulls(Spans spans) { return bridge(unite(std::move(spans)), kLongestLull); }

// A queued job has no node to give the size of a shard, so such units count as 1/100 of a GPU. The
// job then fits wherever anything is free.
Share cards_in(Share count, std::string_view unit, std::string_view profile,
               std::optional<int> per_card) {
  if (unit == kUnitMib && !per_card) return kWholeCard / 100;
  const bool unsized = !per_card && is_one_of(unit, {kUnitShard, kUnitMps});
  const Share each = mig_share(profile, "").value_or(kWholeCard) /
                     std::max(per_card.value_or(unsized ? 100 : 1), 1);
  return static_cast<Share>(Amount{count} * each / kWholeCard);
}

// Rounds up to minutes, with two significant digits.
Duration roughly(Duration length) {
  Duration unit = kMinute;
  while (length > 100 * unit) unit *= 10;
  return (length + unit - Duration{1}) / unit * unit;
}

Span wait_of(const Queueing& queueing, Time until) {
  return {std::min(std::max(queueing.submit, queueing.eligible).value_or(until), until), until};
}

auto identity_of(const Submission& job) {
  return std::tie(job.holder.job, job.holder.project, job.queueing.submit);
}

// The job's latest run among `joined`, which ends with its namesakes. Null if it has none.
Submission* earlier_run_of(const Submission& job, std::vector<Submission>& joined) {
  for (auto one = joined.rbegin(); one != joined.rend() && identity_of(*one) == identity_of(job);
       ++one) {
    if (one->run && (one->cluster == job.cluster || one->cluster.empty() || job.cluster.empty()))
      return &*one;
  }
  return nullptr;
}

}  // namespace

Obstacle Submission::obstacle() const {
  const std::string reason = lowercase(queueing.reason);
  const auto has = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words,
                               [&](std::string_view word) { return contains(reason, word); });
  };
  if (has({"quota", "qosgrp", "qosmax", "qosjob", "qosresource", "qosusage", "assoc", "peraccount",
           "arraytasklimit"}))
    return Obstacle::kQuota;
  // Once a job has become eligible and run, an earlier hold or dependency no longer applies.
  const bool released = run && queueing.eligible;
  return !released && has({"dependency", "held", "begintime", "schedulinggated"})
             ? Obstacle::kItself
             : Obstacle::kCards;
}

std::vector<Submission> submissions_of(const std::vector<Run>& runs) {
  std::map<std::tuple<std::string, Holder, std::string>, Submission> jobs;
  for (const Run& run : runs) {
    if (run.claims.empty()) continue;
    const Submission first{.holder = run.holder,
                           .cluster = run.cluster,
                           .raw_id = run.raw_id,
                           .queueing = run.queueing,
                           .wait = wait_of(run.queueing, run.span.from),
                           .run = run.span,
                           .snapshot = run.snapshot,
                           .open = run.open};
    Submission& job = jobs.try_emplace({run.cluster, run.holder, run.raw_id}, first).first->second;
    job.nodes += run.node.empty() ? 0 : 1;
    for (const Claim& claim : run.claims) {
      job.cards += cards_in(claim.count, claim.unit, claim.mig_profile, claim.per_card);
      job.gpu_model = std::max(job.gpu_model, claim.gpu_model);
    }
  }
  std::vector<Submission> all;
  for (auto& [key, job] : jobs) all.push_back(std::move(job));
  return all;
}

std::vector<Submission> pending_submissions(std::vector<JobRecord> records) {
  const auto last_sight = [](const JobRecord& record) {
    return record.end ? record.end : record.seen;
  };
  std::erase_if(records,
                [&](const JobRecord& record) { return !record.submit || !last_sight(record); });
  std::ranges::for_each(records, normalize_names);
  // Sort the latest record last, so that its values win.
  std::ranges::sort(records, {}, [&](const JobRecord& r) {
    return std::tuple_cat(std::tuple{r.end.has_value(), last_sight(r), holder_of(r)},
                          std::tie(r.reason, r.gpus, r.gpu_model, r.node_count));
  });

  // A record that names no cluster belongs to a namesake that does.
  using Identity = std::tuple<std::string, std::string, std::optional<Time>>;
  std::map<Identity, std::string> named;
  for (const JobRecord& record : records) {
    std::string& cluster = named[{record.job, record.project, record.submit}];
    cluster = std::max(cluster, record.cluster);
  }

  std::map<std::pair<Identity, std::string>, Submission> jobs;
  for (const JobRecord& record : records) {
    const Identity identity{record.job, record.project, record.submit};
    const std::string& cluster = record.cluster.empty() ? named.at(identity) : record.cluster;
    Submission& job = jobs[{identity, cluster}];
    job.holder = holder_of(record);
    job.cluster = cluster;
    job.raw_id = std::max(job.raw_id, record.raw_id);
    job.queueing.absorb(record);
    if (!record.reason.empty()) job.queueing.reason = record.reason;
    job.wait = wait_of(job.queueing, *last_sight(record));
    job.cards = cards_in(to_share(record.gpus.value_or(1)), record.unit, record.mig_profile,
                         record.per_card);
    job.nodes = record.node_count.value_or(job.nodes);
    job.gpu_model = record.gpu_model;
  }
  std::vector<Submission> all;
  for (auto& [key, job] : jobs) all.push_back(std::move(job));
  return all;
}

std::vector<Submission> join_sightings(std::vector<Submission> submissions) {
  // Submissions are large, so sort pointers to them.
  std::vector<Submission*> order;
  order.reserve(submissions.size());
  for (Submission& job : submissions) order.push_back(&job);
  std::ranges::sort(order, {}, [](const Submission* one) {
    const Submission& job = *one;
    return std::tuple<const std::string&, const std::string&, std::optional<Time>, bool, Span,
                      const Submission&>(job.holder.job, job.holder.project, job.queueing.submit,
                                         !job.run, job.wait, job);
  });
  std::vector<Submission> joined;
  joined.reserve(order.size());
  for (Submission* const one : order) {
    Submission& job = *one;
    if (Submission* const earlier = earlier_run_of(job, joined)) {
      if (!job.run) {
        if (earlier->queueing.reason.empty()) earlier->queueing.reason = job.queueing.reason;
        continue;
      }
      // A requeued job keeps its submit time. Its wait starts only when its previous run ended.
      job.wait.from = std::clamp(earlier->run->to, job.wait.from, job.wait.to);
    }
    joined.push_back(std::move(job));
  }
  return joined;
}

Time first_difference(const std::vector<Submission>& a, const std::vector<Submission>& b) {
  // If a job differs only in when it was last seen, the two versions agree up to the earlier time.
  std::map<Submission, std::array<std::vector<Time>, 2>> ends;
  for (const std::size_t side : {0U, 1U}) {
    for (Submission job : side == 0 ? a : b) {
      const Time end = std::exchange(job.run ? job.run->to : job.wait.to, kDistantFuture);
      ends[std::move(job)][side].push_back(end);
    }
  }
  Time first = kDistantFuture;
  for (const auto& [job, sides] : ends) {
    const auto& [of_a, of_b] = sides;
    if (of_a == of_b) continue;
    // Any other difference counts from the submit time, because join_sightings shares facts among
    // the records with that submit time.
    first =
        std::min(first, of_a.size() == 1 && of_b.size() == 1
                            ? std::min(of_a.front(), of_b.front())
                            : std::min(job.queueing.submit.value_or(job.wait.from), job.wait.from));
  }
  return first;
}

void JobCoverageBuilder::add(std::optional<Time> submit, Span run) {
  const Time first = std::min(submit.value_or(run.from), run.from);
  lives_.push_back({first, run.to});
  starts_.push_back({first, run.from + kSecond});
  ends_.push_back({run.to - kSecond, run.to});
  add_lengths({roughly(run.length()), 1});
  with_submit_ += submit ? 1 : 0;
  if (runs_ % kRunsBetweenJoins == 0) join_spans();
}

void JobCoverageBuilder::add(const JobCoverageBuilder& other) {
  add_all(lives_, other.lives_);
  add_all(starts_, other.starts_);
  add_all(ends_, other.ends_);
  for (const RunsOfLength runs : other.lengths_) add_lengths(runs);
  with_submit_ += other.with_submit_;
  join_spans();
}

void JobCoverageBuilder::add_lengths(RunsOfLength runs) {
  auto at = std::ranges::lower_bound(lengths_, runs.length, {}, &RunsOfLength::length);
  if (at == lengths_.end() || at->length != runs.length) at = lengths_.insert(at, {runs.length});
  at->count += runs.count;
  runs_ += runs.count;
}

void JobCoverageBuilder::join_spans() {
  for (Spans* spans : {&lives_, &starts_, &ends_}) *spans = without_lulls(std::move(*spans));
}

JobCoverage JobCoverageBuilder::build() && {
  JobCoverage history{.jobs = without_lulls(std::move(lives_)),
                      .has_queue = with_submit_ * 10 >= runs_ * 9};
  if (runs_ < kRunsInLargeHistory) return history;

  // A dump of one month also has a few long jobs that reach outside the month. Out there, jobs only
  // start or only end, so keep only the time that has both starts and ends.
  auto usual = lengths_.begin();
  for (std::size_t shorter = usual->count; shorter <= runs_ / 2; shorter += usual->count) ++usual;
  for (Span& end : ends_) end.from -= usual->length;
  for (Span& start : starts_) start.to += usual->length;
  for (Spans* events : {&ends_, &starts_})
    history.jobs = intersect(history.jobs, without_lulls(std::move(*events)));
  return history;
}

}  // namespace gputally
