// The snapshot's queries on jobs and their diagnoses.

#include <fmt/core.h>

#include "diagnose/diagnose.h"
#include "store/clickhouse/snapshot.h"

namespace gputally {
namespace {

std::string is_alive_in(Span span) {
  return fmt::format("last_seen >= {} AND wait_from <= {}", sql(span.from), sql(span.to));
}

std::string stays_in(Span span) {
  return fmt::format("job_to > {} AND job_from < {}", sql(span.from), sql(span.to));
}

std::string is_named(const std::string& job) {
  return fmt::format("job = {0} OR (raw_id = {0} AND raw_id != '')", sql(job));
}

JobPlacement placement_in(PlacementRow row) {
  row.placement.device.node = std::move(row.node);
  return std::move(row.placement);
}

Finding finding_in(FindingRow row) {
  std::string_view details = row.details;
  std::apply([&](auto&... fields) { (unpack_from(details, fields), ...); },
             FindingRow::details_of(row.finding));
  return std::move(row.finding);
}

std::vector<RunActivity> activities_among(const std::vector<DetailRow>& rows) {
  std::vector<RunActivity> activities;
  activities.reserve(rows.size());
  for (const DetailRow& row : rows) activities.push_back(unpack<RunActivity>(row.data));
  return activities;
}

}  // namespace

const std::vector<PlacementRow>& ClickHouseSnapshot::stays_on(NodeId node, Span span) {
  return rows_of(node, stays_in(span), placements_);
}

std::vector<JobPlacement> ClickHouseSnapshot::placements_on(NodeId node, Span span) {
  std::vector<JobPlacement> placements;
  for (const PlacementRow& row : stays_on(node, span)) {
    if (row.placement.span.overlaps(span)) placements.push_back(placement_in(row));
  }
  std::ranges::sort(placements);
  return placements;
}

std::map<NodeId, std::vector<JobPlacement>> ClickHouseSnapshot::placements_of(
    const Subject& subject) {
  std::map<NodeId, std::vector<JobPlacement>> by_node;
  for (const PlacementRow& row : ledger_.select<PlacementRow>(fmt::format(
           "job = {} AND {}", sql(subject.job), subject.node == 0 ? "1" : is_node(subject.node))))
    by_node[id_of(row.cluster, row.node)].push_back(placement_in(row));
  return by_node;
}

std::vector<std::string> ClickHouseSnapshot::jobs_on(NodeId node, Span span) {
  std::vector<std::string> jobs;
  for (const PlacementRow& row : stays_on(node, span)) jobs.push_back(row.placement.holder.job);
  sort_unique(jobs);
  return jobs;
}

std::vector<std::pair<std::string, NodeId>> ClickHouseSnapshot::jobs_placed_in(Span span) {
  node_list();
  std::vector<std::pair<std::string, NodeId>> jobs;
  ledger_.query(PlacementRow::kTable, "DISTINCT job, cluster, node", stays_in(span), "",
                [&](BinaryRows& row) {
                  const auto [job, cluster, node] = std::array{
                      row.take<std::string>(), row.take<std::string>(), row.take<std::string>()};
                  jobs.emplace_back(job, id_of(cluster, node));
                });
  std::ranges::sort(jobs);
  return jobs;
}

std::vector<std::string> ClickHouseSnapshot::jobs_placed_across(Time time) {
  return ledger_.distinct<std::string>(PlacementRow::kTable, "job",
                                       stays_in({time, time}) + " AND job != ''");
}

bool ClickHouseSnapshot::knows_job(const std::string& job) {
  return !ledger_.distinct<std::string>(RunRow::kTable, "job", is_named(job)).empty() ||
         !ledger_.distinct<std::string>(PlacementRow::kTable, "job", "job = " + sql(job)).empty();
}

std::vector<Submission> ClickHouseSnapshot::runs_where(const std::string& condition) {
  std::vector<Submission> jobs;
  for (RunRow& row : ledger_.select<RunRow>(condition)) {
    if (row.start && row.end) row.job.run = Span{*row.start, *row.end};
    jobs.push_back(std::move(row.job));
  }
  return join_sightings(std::move(jobs));
}

std::vector<Submission> ClickHouseSnapshot::submissions_named(const std::string& job) {
  return job.empty() ? std::vector<Submission>{} : runs_where(is_named(job));
}

std::vector<Submission> ClickHouseSnapshot::submissions_of_array(const std::string& array) {
  // In ASCII, ":" follows "9".
  return runs_where(fmt::format("job >= {} AND job < {}", sql(array + "_0"), sql(array + "_:")));
}

std::vector<Submission> ClickHouseSnapshot::submissions_of_gang(const std::string& gang) {
  return runs_where("gang != '' AND gang = " + sql(gang));
}

void ClickHouseSnapshot::read_submissions(Span span, const std::function<void(Submission)>& visit) {
  for (const std::string& page : ledger_.pages(RunRow::kTable, is_alive_in(span), "job")) {
    for (Submission& job : runs_where(page)) visit(std::move(job));
  }
}

std::vector<Submission> ClickHouseSnapshot::submissions_alive_in(Span span) {
  std::vector<Submission> jobs = runs_where(is_alive_in(span));
  std::erase_if(jobs, [&](const Submission& job) { return job.run && job.run->to <= span.from; });
  return jobs;
}

JobCoverage ClickHouseSnapshot::coverage_of(const std::string& cluster) {
  if (!coverage_) {
    std::map<std::string, JobCoverage> all;
    for (const DetailRow& row : ledger_.select<DetailRow>("kind = " + sql(DetailRow::kCoverage)))
      all[row.cluster] = unpack<JobCoverage>(row.data);
    coverage_ = std::move(all);
  }
  return (*coverage_)[cluster];
}

Thresholds ClickHouseSnapshot::thresholds() {
  const Derivations& all = ledger_.derivations();
  return all.empty() ? Thresholds{} : unpack<Thresholds>(all.rbegin()->second.thresholds);
}

void ClickHouseSnapshot::read_findings(Span span,
                                       const std::function<void(std::vector<Finding>)>& visit) {
  for (const std::string& page : ledger_.pages(
           FindingRow::kTable,
           fmt::format("`to` >= {} AND `from` < {}", sql(span.from), sql(span.to)), "piece")) {
    std::vector<Versioned<FindingRow>> rows = ledger_.select<Versioned<FindingRow>>(page);
    std::vector<Finding> findings;
    for (auto row = rows.begin(); row != rows.end(); ++row) {
      if (const Span own = row->row.finding.span; own.overlaps(span) || span.contains(own.from))
        findings.push_back(finding_in(std::move(row->row)));
      if (row + 1 == rows.end() || row[1].of.piece != row->of.piece ||
          row[1].of.lineage != row->of.lineage)
        visit(std::exchange(findings, {}));
    }
  }
}

std::vector<Finding> ClickHouseSnapshot::clock_offsets_in(Span span) {
  std::vector<Finding> findings;
  for (FindingRow& row : ledger_.select<FindingRow>(
           fmt::format("`to` > {} AND rule = {}", sql(span.from), sql(kClockOffset)))) {
    if (row.finding.span.overlaps(span)) findings.push_back(finding_in(std::move(row)));
  }
  std::ranges::stable_sort(findings, {}, &Finding::cluster);
  return findings;
}

std::vector<Attribution> ClickHouseSnapshot::attributions_on(NodeId node, Span span) {
  std::vector<Attribution> all;
  for (const DetailRow& row : rows_of(node, is_detail(DetailRow::kAttributions, span), details_))
    add_all(all, unpack<std::vector<Attribution>>(row.data));
  for (Attribution& attribution : all) attribution.spans = clip(attribution.spans, span);
  std::erase_if(all, [](const Attribution& attribution) { return attribution.spans.empty(); });
  std::ranges::sort(all);
  return all;
}

std::vector<RunActivity> ClickHouseSnapshot::activities_in(Span span) {
  return activities_among(ledger_.select<DetailRow>(is_detail(DetailRow::kActivity, span)));
}

std::vector<RunActivity> ClickHouseSnapshot::activities_of(const std::string& job, Time start) {
  return activities_among(ledger_.select<DetailRow>(
      fmt::format("kind = '{0}' AND job = {1} AND `from` = {2} AND `to` >= {2}",
                  DetailRow::kActivity, sql(job), sql(start))));
}

void ClickHouseSnapshot::read_usages(const Holder* like, const VisitUsage& visit) {
  const std::string condition = like == nullptr ? "1"
                                                : fmt::format(
                                                      "((workload != '' AND workload = {}) OR "
                                                      "(likely_class != '' AND likely_class = {}))",
                                                      sql(like->workload), sql(like->job_class));
  for (const std::string& page : ledger_.pages(UsageRow::kTable, condition, "piece")) {
    for (UsageRow& row : ledger_.select<UsageRow>(page)) {
      row.usage.job = row.holder.job;
      row.usage.workload = row.holder.workload;
      visit(std::move(row.usage), row.holder);
    }
  }
}

void ClickHouseSnapshot::read_runs_of_idle_workloads(Span span,
                                                     const std::function<void(Occurrence)>& visit) {
  const auto workloads = ledger_.distinct<std::string>(
      UsageRow::kTable, "workload",
      fmt::format("busy < {} AND workload != '' AND job != '' AND `to` > {}", kAtRest,
                  sql(span.from)));
  for (const std::string& among : among_in_parts("workload", workloads)) {
    for (const UsageRow& row : ledger_.select<UsageRow>(among + " AND `from` < " + sql(span.to)))
      visit({row.usage.cluster, row.holder, row.usage.span, row.usage.busy});
  }
}

std::vector<ServedRun> ClickHouseSnapshot::served_runs() {
  std::vector<ServedRun> runs;
  for (ServedRunRow& row : ledger_.select<ServedRunRow>("1")) {
    row.run.node = row.node ? id_of(row.run.cluster, *row.node) : 0;
    runs.push_back(std::move(row.run));
  }
  std::map<std::string, std::string> unplaced;  // Each job's model.
  for (Shard& shard : shards_.all()) {
    for (BinaryRows rows = shard.select(
             fmt::format("SELECT DISTINCT job, model, import FROM {} WHERE job > '' AND {}",
                         shards_.table(SignalRow::kTable),
                         is_among("name", std::array{kOutputTokens, kRequests, kLatency})));
         rows.has_more();) {
      const auto [job, model] = std::array{rows.take<std::string>(), rows.take<std::string>()};
      if (records().counts(rows.take<std::int64_t>()))
        unplaced[job] = std::max(unplaced[job], model);
    }
  }
  for (const ServedRun& run : runs) unplaced.erase(run.job);
  for (const std::string& among : among_in_parts("job", std::views::keys(unplaced))) {
    for (const std::string& job : ledger_.distinct<std::string>(PlacementRow::kTable, "job", among))
      unplaced.erase(job);
  }
  for (const auto& [job, model] : unplaced)
    runs.push_back({.job = job, .span = kAllTime, .model = model});
  return runs;
}

}  // namespace gputally
