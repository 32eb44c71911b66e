#include "reclaim/reclaim_unit.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "diagnose/measure.h"

namespace gputally {
namespace {

// The name that all runs of one unit share. Slurm's heterogeneous job 12 has parts 12+0 and 12+1.
std::string family_of(const Submission& job) {
  if (!job.queueing.gang.empty()) return job.queueing.gang;
  if (!job.queueing.controller.empty() &&
      !is_one_of(before(job.queueing.controller, "/"), {"Node", "DaemonSet"}))
    return job.queueing.controller;
  return all_digits(before(job.holder.job, "+")) ? std::string(before(job.holder.job, "+"))
                                                 : job.holder.job;
}

// When the register last moved the job to another team, or else the job's start. The new team gets
// the full idle time before a warning.
Time own_since(const Submission& job, const OwnersAndRates& terms, Time now) {
  const auto team_at = [&](Time time) {
    Holder holder = job.holder;
    terms.assign(job.cluster, holder, time);
    return std::pair{holder.tenant, holder.project};
  };
  Time since = job.run->from;
  for (const Span era : terms.eras_in({since, now})) {
    if (team_at(era.from) != team_at(now)) since = era.to;
  }
  return since;
}

void finish(ReclaimUnit& unit, const std::string& family) {
  std::ranges::sort(unit.runs, {}, [](const HeldRun& run) {
    return std::tie(run.record.holder.job, run.record.run->from);
  });
  unit.holder = unit.runs.front().record.holder;
  if (unit.runs.size() > 1 || unit.holder.job.empty()) unit.holder.job = family;
  StreamHash digest;
  digest.add(unit.cluster + "\n" + unit.account + "\n" + family);
  for (const HeldRun& run : unit.runs) {
    const Submission& job = run.record;
    digest.add("\n" + job.holder.job + "\n" + format_time(job.run->from));
    unit.cards += job.cards;
    if (job.holder.job_class == "inference") unit.holder.job_class = job.holder.job_class;
  }
  unit.id = digest.hex().substr(0, 16);
}

}  // namespace

std::vector<ReclaimUnit> units_at(Time now, const std::vector<Submission>& jobs,
                                  std::vector<RunActivity> activities, const OwnersAndRates& terms,
                                  Duration fresh) {
  std::map<std::array<std::string, 3>, ReclaimUnit> families;
  const auto add = [&](Submission job, RunActivity* activity, const std::string& family) {
    ReclaimUnit& unit = families[{job.cluster, job.holder.project, family}];
    unit.cluster = job.cluster;
    unit.account = job.holder.project;
    unit.scheduler = job.queueing.scheduler;
    if (activity != nullptr) job.holder.job_class = activity->holder.job_class;
    if (activity != nullptr && job.holder.pool.empty()) job.holder.pool = activity->holder.pool;
    unit.start = std::max(unit.start, own_since(job, terms, now));
    terms.assign(job.cluster, job.holder, now);
    HeldRun& run = unit.runs.emplace_back(HeldRun{std::move(job)});
    if (activity == nullptr) return;
    run.activity = *activity;
    run.activity->holder = run.record.holder;
  };

  std::multimap<std::string_view, RunActivity*> by_job;
  for (RunActivity& activity : activities) {
    if (activity.scheduled) by_job.emplace(activity.holder.job, &activity);
    if (activity.scheduled || activity.span.from > now || activity.span.to < now - fresh) continue;
    add({.holder = activity.holder,
         .cluster = activity.cluster,
         .run = activity.span,
         .cards = activity.cards},
        &activity, activity.holder.job.empty() ? activity.first_card.text() : activity.holder.job);
  }
  for (const Submission& job : jobs) {
    if (!job.run || job.run->from > now || (!job.open && job.run->to <= now) || job.cards == 0)
      continue;
    RunActivity* own = nullptr;
    for (auto [found, end] = by_job.equal_range(job.holder.job); found != end; ++found) {
      RunActivity& run = *found->second;
      if (run.cluster == job.cluster && run.holder.project == job.holder.project &&
          run.span.overlaps(*job.run))
        own = &run;
    }
    add(job, own, family_of(job));
  }

  std::vector<ReclaimUnit> units;
  for (auto& [key, unit] : families) finish(units.emplace_back(std::move(unit)), key.back());
  return units;
}

std::vector<Submission> waiting_at(Time now, std::vector<Submission> jobs, Duration fresh) {
  std::erase_if(jobs, [&](const Submission& job) {
    const bool gave_up = is_one_of(lowercase(job.holder.state), {"cancelled", "deleted", "failed"});
    const bool waits = job.wait.to > now || (!job.run && !gave_up && job.wait.to >= now - fresh);
    return !waits || job.wait.from > now || job.cards == 0 || job.obstacle() != Obstacle::kCards;
  });
  std::ranges::stable_sort(jobs, {}, [](const Submission& job) { return job.wait.from; });
  return jobs;
}

bool has_stirred(const JobView& job, Time since, Duration before, int below_percent) {
  return std::ranges::any_of(job.cards, [&](const JobCard& card) {
    // A GPU may be often busy and still count as idle by SM activity, so allow twice its earlier
    // busy.
    const double bar =
        std::fmax(below_percent / 100.0, 2 * mean(card, {{since - before, since}}, &Slice::busy));
    return std::ranges::any_of(touching(card.profile.slices, {since, kDistantFuture}),
                               [&](const Slice& slice) { return slice.peak >= bar; });
  });
}

bool exempts(const AuditEntry& exemption, const ReclaimUnit& unit) {
  const auto fits = [&](const Holder& holder) { return exempts(exemption, unit.cluster, holder); };
  return fits(unit.holder) || std::ranges::any_of(unit.aliased, fits) ||
         std::ranges::any_of(unit.runs,
                             [&](const HeldRun& run) { return fits(run.record.holder); });
}

}  // namespace gputally
