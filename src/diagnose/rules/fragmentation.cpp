#include "diagnose/queue_rules.h"
#include "diagnose/wording.h"

namespace gputally {
namespace {

constexpr Duration kLongestBreak = 10 * kMinute;

// A job that was blocked on several days has a note for each.
std::vector<BlockedJob> by_job(const std::vector<BlockedJob>& notes) {
  std::map<Holder, BlockedJob> jobs;
  for (const BlockedJob& note : notes) {
    const auto [found, is_new] = jobs.try_emplace(note.holder, note);
    if (is_new) continue;
    for (const Span span : note.spans) append(found->second.spans, span);
    found->second.stranded += note.stranded;
  }
  std::vector<BlockedJob> all;
  for (auto& [holder, job] : jobs) all.push_back(std::move(job));
  std::ranges::stable_sort(all, {}, [](const BlockedJob& job) {
    return std::tuple{job.holder.pool, job.spans.front()};
  });
  return all;
}

Finding describe(std::span<const BlockedJob> jobs, const Spans& spans) {
  const BlockedJob& worst = *std::ranges::max_element(
      jobs, {}, [](const BlockedJob& job) { return std::pair{job.stranded, total(job.spans)}; });
  Finding finding{.holder = worst.holder,
                  .span = extent(spans),
                  .evidence = fmt::format("Job {} waited {} for {}, of which it needed {} on one "
                                          "node, while {} were free and at most {} on any node.",
                                          worst.holder.job, format_length(total(worst.spans)),
                                          count_of(whole_cards_for(worst.cards), "card"),
                                          worst.needed_on_a_node, worst.free / kWholeCard,
                                          worst.most_on_a_node),
                  .next_step =
                      "Pack small jobs onto few nodes. On Slurm: no CR_LLN, "
                      "`SchedulerParameters=bf_busy_nodes`, or a partition of their own. On "
                      "Kubernetes: NodeResourcesFit with MostAllocated, or Volcano's binpack."};
  if (jobs.size() > 1)
    finding.evidence +=
        fmt::format(" {} met the same, for {} in all.", count_of(std::ssize(jobs) - 1, "other job"),
                    format_length(total(spans)));
  for (const BlockedJob& job : jobs) finding.lost += job.stranded;
  finding.affected = finding.lost;
  if (finding.lost == 0)
    finding.evidence += " The books count those cards against other waiting jobs.";
  return finding;
}

}  // namespace

std::vector<Finding> find_fragmentation(const QueueNotes& notes, const Thresholds& limits) {
  const std::vector<BlockedJob> jobs = by_job(notes.blocked);
  std::vector<Finding> findings;
  for (auto first = jobs.begin(); first != jobs.end();) {
    Spans spans;
    auto next = first;
    for (Time end = first->spans.front().from;
         next != jobs.end() && next->holder.pool == first->holder.pool &&
         next->spans.front().from <= end + kLongestBreak;
         ++next) {
      add_all(spans, next->spans);
      end = std::max(end, next->spans.back().to);
    }
    spans = unite(std::move(spans));
    if (total(spans) >= limits.fragmentation_after)
      findings.push_back(describe({first, next}, spans));
    first = next;
  }
  return findings;
}

}  // namespace gputally
