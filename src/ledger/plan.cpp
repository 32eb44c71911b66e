#include "ledger/plan.h"

#include <algorithm>
#include <set>

#include "core/hostlist.h"
#include "core/text.h"
#include "ledger/claims.h"
#include "ledger/demand.h"
#include "ledger/match.h"
#include "ledger/outages.h"

namespace gputally {
namespace {

// A node may be in several partitions, and its time that no job holds is in all of them at once.
std::string pool_of(const std::vector<CardRecord>& rows) {
  std::vector<std::string> pools;
  for (const CardRecord& row : rows) {
    for (const std::string_view pool : split_list(row.pool)) pools.emplace_back(pool);
  }
  sort_unique(pools);
  return join(pools, ",");
}

// A job's time is in its own partition, unless the node is in a pool that is not a partition.
void settle_pools(Plan& plan) {
  const std::vector<std::string_view> pools = split_list(plan.inventory.pool);
  for (Holder& holder : plan.holders) {
    const bool foreign = !pools.empty() && std::ranges::count(pools, holder.pool) == 0;
    if (foreign || holder.pool.empty()) holder.pool = plan.inventory.pool;
  }
}

// Dates that only a snapshot gives, such as a node's creation years ago, do not stretch a report.
std::optional<Span> extent_of(const NodeRecords& records, bool has_cards) {
  std::optional<Span> extent;
  const auto reach = [&](std::optional<Time> time) {
    if (time) extend(extent, {*time, *time});
  };
  for (const Run& run : records.runs) extend(extent, run.span);
  for (const Trace& trace : records.traces) {
    if (trace.sighted) extend(extent, *trace.sighted);
  }
  for (const CardRecord& row : records.cards) {
    if (!row.seen) reach(row.from);
    if (!row.seen) reach(row.to);
    if (row.watched) extend(extent, {*row.watched, std::max(row.watched, row.seen).value()});
  }
  for (const OutageRecord& row : records.outages) {
    // A reservation may be made for months ahead.
    if (!has_cards || row.seen || row.state == kReservedState) continue;
    reach(row.from);
    reach(row.to);
  }
  return extent;
}

// Where only jobs tell a card's model, and they agree.
void name_models(Plan& plan) {
  std::set<std::string> models;
  for (const Holding& holding : plan.holdings) models.insert(holding.gpu_model);
  models.erase("");
  if (models.size() != 1) return;
  for (Card& card : plan.inventory.cards) {
    if (card.models.empty()) card.models.push_back({kDistantPast, *models.begin()});
  }
}

bool has_labels(const NodeRecords& records) {
  return std::ranges::any_of(records.traces,
                             [](const Trace& trace) { return !trace.labels.empty(); });
}

// The time for which no scheduler can say whether the cards were held.
Spans unscheduled_time(const Node& node, const HostFacts& facts) {
  if (node.site.has_runs_without_node && !node.standalone) return {};
  const bool scheduled =
      facts.has_runs || (facts.has_cards && node.site.has_runs && !node.standalone);
  if (!scheduled) return {kAllTime};
  return node.site.history && (facts.history || !facts.has_runs)
             ? subtract({kAllTime}, {*node.site.history})
             : Spans{};
}

Card part_of(const Card& card, Span day) {
  Card part{.index = card.index,
            .addresses = card.addresses,
            .models = {{kDistantPast, card.model_at(day.from)}},
            .instances = card.instances,
            .installed = clip(card.installed, day)};
  for (const ModelSince& change : card.models) {
    if (change.quarter > day.from && change.quarter < day.to) part.models.push_back(change);
  }
  for (std::size_t cause = 0; cause < kOutageCauses.size(); ++cause) {
    part.outages[cause] = clip(card.outages[cause], day);
  }
  return part;
}

}  // namespace

Plan plan_node(const Node& node, NodeRecords records, const LedgerSettings& settings) {
  std::ranges::sort(records.runs);
  records.traces = join_traces(std::move(records.traces));
  settle_open_runs(records);

  Plan plan{.inventory = {.cluster = node.cluster,
                          .node = node.name,
                          .pool = pool_of(records.cards),
                          .cards = find_cards(records),
                          .facts = facts_of(records)}};
  Inventory& inventory = plan.inventory;
  const HostFacts& facts = inventory.facts;
  Caveats& caveats = inventory.caveats;
  caveats.unlisted = node.site.has_node_list && !node.standalone && node.name != kUnknownName &&
                     (facts.has_telemetry || facts.has_bmc) && !facts.has_cards &&
                     !facts.has_runs && !has_labels(records);
  inventory.scheduled =
      !node.standalone && (facts.has_runs || facts.has_cards || node.site.has_runs_without_node);
  const bool not_onboarded = caveats.unlisted || node.burn_in;

  hold_by_scheduler(plan, records, settings);
  if (!node.name.empty()) install_for_demand(plan);
  hold_by_label(plan, records);
  match_cards(plan, records.traces);
  const Spans unscheduled = not_onboarded ? Spans{} : unscheduled_time(node, facts);
  hold_by_process(plan, records, unscheduled);
  if (!has_labels(records)) hold_by_activity(plan, records, unscheduled);
  add_outages(plan, records, not_onboarded);
  name_models(plan);
  settle_pools(plan);
  std::ranges::sort(plan.holdings);

  inventory.data = extent_of(records, !inventory.cards.empty());
  for (const Run& run : records.runs) {
    if (run.open) caveats.open_runs.push_back(run.span.to);
  }
  // Slurm's events are also of the nodes that have no GPUs.
  caveats.stray_outages = std::ranges::any_of(records.outages, [&](const OutageRecord& outage) {
    const auto ours = [&](const Card& card) {
      return outage.gpu.value_or(card.index) == card.index;
    };
    const bool may_lack_gpus =
        outage.source == "slurm" && (node.site.has_runs || node.site.has_node_list);
    return !may_lack_gpus && std::ranges::none_of(inventory.cards, ours);
  });
  caveats.unsized_instances = std::ranges::any_of(records.traces, [](const Trace& trace) {
    return trace.device.instance && trace.device.mig_profile.empty();
  });
  return plan;
}

void for_each_day(const Plan& plan, const std::vector<Time>& more_days,
                  const std::function<void(Time, const Plan&)>& visit) {
  std::set<Time> days(more_days.begin(), more_days.end());
  for (const Holding& holding : plan.holdings) {
    for (Time day = floor_to(holding.span.from, kDay); day < holding.span.to; day += kDay)
      days.insert(day);
  }
  auto next = plan.holdings.begin();
  std::vector<const Holding*> near;
  for (const Time day : days) {
    // A holding just outside the day still bounds what the samples at its edge speak for.
    const Span reach = Span{day, day + kDay}.widened(kLongestReach);
    for (; next != plan.holdings.end() && next->span.from < reach.to; ++next)
      near.push_back(&*next);
    std::erase_if(near, [&](const Holding* holding) { return holding->span.to <= reach.from; });

    const Inventory& whole = plan.inventory;
    Plan part{.inventory = {.cluster = whole.cluster, .node = whole.node, .pool = whole.pool}};
    for (const Card& card : whole.cards)
      part.inventory.cards.push_back(part_of(card, {day, day + kDay}));
    std::map<std::size_t, std::size_t> renumbered;
    for (const Holding* holding : near) {
      const auto [number, is_new] = renumbered.emplace(holding->holder, part.holders.size());
      if (is_new) part.holders.push_back(plan.holders[holding->holder]);
      part.holdings.push_back(*holding);
      part.holdings.back().span = holding->span.within(reach);
      part.holdings.back().holder = number->second;
    }
    visit(day, part);
  }
}

}  // namespace gputally
