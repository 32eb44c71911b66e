#include "store/survey.h"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "store/findings.h"
#include "store/job_reader.h"
#include "store/node_reader.h"
#include "store/stored_ledger.h"

namespace gputally {
namespace {

// A run with no end that no one has seen for longer has surely ended.
constexpr Duration kLongestUnseen = kDay;

void look_for_stirring(Tenancy& tenancy, JobReader& reader, const ReleasePolicy& policy) {
  for (HeldRun& run : tenancy.runs) {
    reader.for_each_run({run.record.holder.job}, [&](const JobView& job) {
      if (job.cluster == tenancy.cluster && job.holder.project == tenancy.account)
        run.stirred |=
            has_stirred(job, *tenancy.progress.warned, policy.after, policy.below_percent);
    });
  }
}

void add_rooms(Survey& survey, Database& database, Ledger& ledger, const JobReader& reader,
               Duration fresh) {
  std::map<std::array<std::string_view, 3>, HeldRun*> runs;
  for (Tenancy& tenancy : survey.tenancies) {
    for (HeldRun& run : tenancy.runs)
      runs[{tenancy.cluster, tenancy.account, run.record.holder.job}] = &run;
  }
  for (const Inventory& node : ledger.inventories()) {
    if (!node.scheduled || node.cards.empty()) continue;
    NodeRoom room{node.cluster, node.node, node.pool, node.cards.front().model_at(survey.now)};
    for (const Card& card : node.cards) {
      // An outage with no end lasts only until its last sight.
      const auto is_out = [&](const Spans& outages) {
        return !touching(outages, {survey.now - fresh, survey.now}).empty();
      };
      if (covers(card.installed, survey.now) && std::ranges::none_of(card.outages, is_out))
        room.free += kWholeCard;
    }
    for (const Stay& stay : load_stays(database, reader.node_id(node.cluster, node.node),
                                       {survey.now - fresh, survey.now})) {
      const auto run = runs.find({node.cluster, stay.holder.project, stay.holder.job});
      if (run == runs.end() || stay.span.to < std::min(survey.now, run->second->record.run->to))
        continue;
      run->second->by_node[node.node] += stay.share;
      room.free -= stay.share;
    }
    survey.nodes.push_back(std::move(room));
  }
}

}  // namespace

Survey take_survey(Database& database, AuditLog& log, const LedgerSettings& ledger,
                   const ReclaimSettings& settings, const Terms& terms, Time now) {
  StoredLedger books(database);
  JobReader reader(database, ledger);
  const Span lately{now - kLongestUnseen, now + Duration{1}};
  std::vector<Submission> jobs = submissions_alive_in(database, lately);
  for (Submission& job : jobs) job.cluster = reader.cluster_called(job.cluster);
  std::erase_if(jobs, [&](const Submission& job) { return !settings.covers(job.cluster); });

  Survey survey{
      .now = now,
      .tenancies = tenancies_at(now, jobs, load_conducts(database, lately), terms, settings.fresh),
      .exemptions = log.exemptions_at(now),
      .releases_in_last_hour = log.releases_since(now - kHour),
      .tripped = log.tripped()};
  for (Tenancy& tenancy : survey.tenancies) {
    std::vector<AuditEntry> entries = log.entries_of(tenancy.id);
    tenancy.progress = progress_of(entries);
    if (tenancy.progress.warned)
      look_for_stirring(tenancy, reader,
                        settings.policy_for(tenancy.cluster, tenancy.holder).release);
  }
  if (settings.asks_for_need()) {
    survey.waiting = waiting_at(now, std::move(jobs), settings.fresh);
    add_rooms(survey, database, books, reader, settings.fresh);
  }
  return survey;
}

}  // namespace gputally
