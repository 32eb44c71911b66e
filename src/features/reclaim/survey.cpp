#include "features/reclaim/survey.h"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "derive/job_reader.h"
#include "derive/stored_ledger.h"
#include "diagnose/signs_of_work.h"
#include "store/snapshot.h"

namespace gputally {
namespace {

// A run with no end time that has not been seen for longer than this has surely ended.
constexpr Duration kLongestUnseen = kDay;

void look_for_stirring(ReclaimUnit& unit, JobReader& reader, const ReleasePolicy& policy) {
  for (HeldRun& run : unit.runs) {
    reader.for_each_run({run.record.holder.job}, [&](const JobView& job) {
      if (job.cluster == unit.cluster && job.holder.project == unit.account)
        run.stirred |= has_stirred(job, *unit.progress.warned, policy.after, *policy.below_percent);
    });
  }
}

void add_cards(ReclaimUnit& unit, Snapshot& snapshot, const JobReader& reader) {
  for (HeldRun& run : unit.runs) {
    if (run.record.holder.job.empty() && run.activity) run.cards = {run.activity->first_card};
    if (run.record.holder.job.empty()) continue;
    for (const auto& [node, placements] : snapshot.placements_of({run.record.holder.job})) {
      if (reader.nodes().at(node).cluster != unit.cluster) continue;
      for (const JobPlacement& placement : placements) {
        if (placement.holder.project != unit.account || !placement.span.overlaps(*run.record.run))
          continue;
        run.cards.push_back(placement.device);
        if (run.record.holder.pool.empty()) run.record.holder.pool = placement.holder.pool;
      }
    }
    sort_unique(run.cards);
  }
}

// Whether any of the node's GPUs other than the run's own shows work within a span.
bool has_working_neighbour(const HeldRun& run, const Outline& node, JobReader& reader, Span span) {
  for (Time day = floor_to(span.from, kDay); day < span.to; day += kDay) {
    for (const DeviceProfile& device :
         reader.profile_of(reader.node_id(node.cluster, node.node), day)) {
      const bool own = std::ranges::any_of(run.cards, [&](const DeviceName& card) {
        return card.node == node.node && card.gpu == device.gpu;
      });
      if (!own && (!touching(device.unseen_work, span).empty() ||
                   std::ranges::any_of(touching(device.slices, span), shows_any_work)))
        return true;
    }
  }
  return false;
}

// Unless something confirms that Slurm numbers a node's GPUs as the driver does, a run that looks
// idle may really be working on another GPU.
void doubt_card_numbers(ReclaimUnit& unit, const std::vector<const Outline*>& unconfirmed,
                        JobReader& reader, const ReleasePolicy& policy, Time now) {
  const Span window{now - policy.after, now};
  const auto is_idle = [&](const Stretch& one) { return one.measured && looks_idle(one, policy); };
  for (HeldRun& run : unit.runs) {
    if (!run.activity || std::ranges::none_of(touching(run.activity->stretches, window), is_idle))
      continue;
    run.may_be_on_working_card = std::ranges::any_of(unconfirmed, [&](const Outline* node) {
      return node->cluster == unit.cluster &&
             std::ranges::count(run.cards, node->node, &DeviceName::node) > 0 &&
             has_working_neighbour(run, *node, reader, window);
    });
  }
}

void add_rooms(Survey& survey, Snapshot& snapshot, Ledger& ledger, const JobReader& reader,
               Duration fresh) {
  std::map<std::array<std::string_view, 3>, HeldRun*> runs;
  for (ReclaimUnit& unit : survey.units) {
    for (HeldRun& run : unit.runs) runs[{unit.cluster, unit.account, run.record.holder.job}] = &run;
  }
  for (const Inventory& node : ledger.inventories()) {
    if (!node.scheduled || node.cards.empty()) continue;
    NodeRoom room{node.cluster, node.node, node.pool, node.cards.front().model_at(survey.now)};
    for (const Card& card : node.cards) {
      // An outage with no end time lasts only until it was last seen.
      const auto is_out = [&](const Spans& outages) {
        return !touching(outages, {survey.now - fresh, survey.now}).empty();
      };
      if (covers(card.installed, survey.now) && std::ranges::none_of(card.outages, is_out))
        room.free += kWholeCard;
    }
    for (const JobPlacement& placement : snapshot.placements_on(
             reader.node_id(node.cluster, node.node), {survey.now - fresh, survey.now})) {
      const auto run = runs.find({node.cluster, placement.holder.project, placement.holder.job});
      if (run == runs.end() ||
          placement.span.to < std::min(survey.now, run->second->record.run->to))
        continue;
      run->second->by_node[node.node] += placement.share;
      room.free -= placement.share;
    }
    survey.nodes.push_back(std::move(room));
  }
}

// The register may still give a team a name that `store forget` has replaced in its exemptions.
void add_aliased(ReclaimUnit& unit, const Aliases& aliases) {
  if (aliases.all().empty()) return;
  unit.aliased = {aliases.in(unit.holder)};
  for (const HeldRun& run : unit.runs) unit.aliased.push_back(aliases.in(run.record.holder));
}

}  // namespace

Survey take_survey(Snapshot& snapshot, AuditLog& log, const LedgerSettings& ledger,
                   const ReclaimSettings& settings, const OwnersAndRates& terms,
                   std::optional<Time> at) {
  const Time now = at.value_or(clock_now());
  StoredLedger books(snapshot);
  JobReader reader(snapshot, ledger);
  const Span lately{now - kLongestUnseen, now + Duration{1}};
  std::vector<Submission> jobs = snapshot.submissions_alive_in(lately);
  for (Submission& job : jobs) job.cluster = reader.cluster_called(job.cluster);
  std::erase_if(jobs, [&](const Submission& job) { return !settings.covers(job.cluster); });

  Survey survey{.now = now,
                .units = units_at(now, jobs, snapshot.activities_in(lately), terms, settings.fresh),
                .exemptions = at ? log.exemptions_as_of(*at) : log.exemptions_at(now)};
  if (!at) {
    survey.releases_in_last_hour = log.releases_since(now - kHour);
    survey.tripped = log.tripped();
  }
  std::vector<const Outline*> unconfirmed;
  for (const Outline& node : books.outlines()) {
    if (node.caveats.index_unconfirmed) unconfirmed.push_back(&node);
  }
  for (ReclaimUnit& unit : survey.units) {
    const ReleasePolicy& policy = settings.policy_for(unit.cluster, unit.holder).release;
    add_aliased(unit, log.aliases());
    add_cards(unit, snapshot, reader);
    doubt_card_numbers(unit, unconfirmed, reader, policy, now);
    if (!at) unit.progress = progress_of(log.entries_of(unit.id));
    // Without `below_percent`, a single sample with work already ends the idle time.
    if (unit.progress.warned && policy.below_percent) look_for_stirring(unit, reader, policy);
  }
  if (settings.asks_for_need()) {
    survey.waiting = waiting_at(now, std::move(jobs), settings.fresh);
    add_rooms(survey, snapshot, books, reader, settings.fresh);
  }
  return survey;
}

}  // namespace gputally
