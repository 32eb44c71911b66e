#include "app/quadrants.h"

#include "app/importer.h"
#include "core/hostlist.h"
#include "store/findings.h"
#include "store/stored_ledger.h"

namespace gputally {
namespace {

// A workload changes, so its oldest runs are no yardstick.
constexpr std::ptrdiff_t kMostEarlierRuns = 50;

std::string known(const std::string& value) { return value == kUnknownName ? "" : value; }

void sort_by_size(std::vector<Placed>& all) {
  std::ranges::stable_sort(all, std::greater{},
                           [](const Placed& one) { return one.totals.figures.allocated(); });
}

}  // namespace

Comparer::Comparer(std::vector<Usage> usages) : usages_(std::move(usages)) {
  std::ranges::sort(usages_, [](const Usage& a, const Usage& b) {
    return std::tie(a.span, a.cluster, a.holder, a.busy) <
           std::tie(b.span, b.cluster, b.holder, b.busy);
  });
  std::map<std::string, Runs> classes;
  for (const Usage& usage : usages_) {
    by_job_[{usage.cluster, usage.holder.job}].push_back(&usage);
    if (!usage.holder.workload.empty()) by_workload_[usage.holder.workload].push_back(&usage);
    if (!usage.holder.job_class.empty()) classes[usage.holder.job_class].push_back(&usage);
  }
  for (const auto& [name, runs] : classes) by_class_[name] = norm_of(runs);
}

void Comparer::compare(Placed& placed, Span span) const {
  const auto find = [](const auto& map, const auto& key) -> const Runs& {
    static const Runs kNone;
    const auto found = map.find(key);
    return found == map.end() ? kNone : found->second;
  };
  Holder& holder = placed.holder;
  const Runs& workload = find(by_workload_, holder.workload);
  Runs own = holder.job.empty() && !holder.workload.empty()
                 ? workload
                 : find(by_job_, std::pair{placed.cluster, holder.job});
  std::erase_if(own, [&](const Usage* run) { return !run->span.overlaps(span); });
  if (own.empty()) return;

  placed.bound = usual_bound(own);
  placed.latest = norm_of({own.back()});
  const auto end = std::ranges::lower_bound(workload, own.back()->span.from, {},
                                            [](const Usage* run) { return run->span.from; });
  placed.earlier = norm_of({end - std::min(end - workload.begin(), kMostEarlierRuns), end});
  for (const Usage* run : own) {
    if (!run->holder.job_class.empty()) holder.job_class = run->holder.job_class;
  }
  if (const auto peers = by_class_.find(holder.job_class); peers != by_class_.end())
    placed.peers = peers->second;
}

Quadrants make_quadrants(Store& store, const Config& config, Query query) {
  Quadrants quadrants{.lists_jobs = query.by.front()->name == "job", .rate = config.rate};
  if (const auto outdated = bring_up_to_date(store, config))
    quadrants.warnings.push_back(*outdated);
  StoredLedger ledger(store.database());
  query.by.clear();
  for (const std::string_view key : {"cluster", "job", "project", "workload"})
    query.by.push_back(&key_named(key));
  const Books books = make_books(ledger, query);

  std::map<std::string, Totals> workloads;
  Amount ungraded = 0;
  for (const Group& group : books.groups) {
    const std::vector<std::string>& key = group.key;
    quadrants.jobs.push_back(
        {known(key[0]),
         {.job = known(key[1]), .project = known(key[2]), .workload = known(key[3])},
         group.totals});
    workloads[known(key[3])].add(group.totals);
    ungraded += group.totals.figures[Figure::kUngraded];
  }
  for (const auto& [name, totals] : workloads)
    quadrants.workloads.push_back({.holder = {.workload = name}, .totals = totals});

  const Comparer comparer(load_usages(store.database()));
  for (std::vector<Placed>* list : {&quadrants.jobs, &quadrants.workloads}) {
    for (Placed& placed : *list) {
      if (list == &quadrants.jobs || !placed.holder.workload.empty())
        comparer.compare(placed, books.range.value_or(Span{}));
    }
    sort_by_size(*list);
  }
  if (2 * ungraded > books.totals.figures.used())
    quadrants.warnings.emplace_back(
        "most used time has no SM activity to place it by; add DCGM_FI_PROF_SM_ACTIVE to the "
        "exporter's counters");
  return quadrants;
}

}  // namespace gputally
