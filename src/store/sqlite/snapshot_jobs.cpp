// The snapshot's queries on jobs and their diagnoses.

#include "store/sqlite/rows.h"
#include "store/sqlite/snapshot.h"

namespace gputally {
namespace {

std::vector<Submission> select_submissions(Database& database, const std::string& condition,
                                           const auto&... values) {
  return join_sightings(unpack_each<Submission>(
      database.query("SELECT data FROM submissions WHERE " + condition, values...)));
}

}  // namespace

std::vector<JobPlacement> SqliteSnapshot::placements_on(NodeId node, Span span) {
  return select_placements(db_, node, span, kDistantFuture);
}

std::map<NodeId, std::vector<JobPlacement>> SqliteSnapshot::placements_of(const Subject& subject) {
  std::map<NodeId, std::vector<JobPlacement>> by_node;
  for (Statement rows = select_stays(db_, "node, data", subject); rows.next();)
    by_node[rows.get<NodeId>(0)] = unpack<std::vector<JobPlacement>>(rows.get<Blob>(1).bytes);
  return by_node;
}

std::vector<std::string> SqliteSnapshot::jobs_on(NodeId node, Span span) {
  return db_.column<std::string>(
      R"(SELECT job FROM stays WHERE node = ? AND "to" > ? AND "from" < ?)", node, span.from,
      span.to);
}

std::vector<std::pair<std::string, NodeId>> SqliteSnapshot::jobs_placed_in(Span span) {
  std::vector<std::pair<std::string, NodeId>> jobs;
  for (Statement rows = db_.query(R"(SELECT job, node FROM stays WHERE "to" > ? AND "from" < ?)",
                                  span.from, span.to);
       rows.next();)
    jobs.emplace_back(rows.get<std::string>(0), rows.get<NodeId>(1));
  return jobs;
}

std::vector<std::string> SqliteSnapshot::jobs_placed_across(Time time) {
  return db_.column<std::string>(
      R"(SELECT DISTINCT job FROM stays WHERE "from" < ?1 AND "to" > ?1 AND job != '')", time);
}

bool SqliteSnapshot::knows_job(const std::string& job) {
  return db_
      .value<bool>(
          "SELECT 1 FROM submissions WHERE job = ?1 OR (raw_id = ?1 AND raw_id != '') UNION ALL "
          "SELECT 1 FROM stays "
          "WHERE job = ?1",
          job)
      .has_value();
}

std::vector<Submission> SqliteSnapshot::submissions_named(const std::string& job) {
  if (job.empty()) return {};
  return select_submissions(db_, "job = ?1 OR (raw_id = ?1 AND raw_id != '')", job);
}

std::vector<Submission> SqliteSnapshot::submissions_of_array(const std::string& array) {
  // In ASCII, ":" follows "9".
  return select_submissions(db_, "job >= ? AND job < ?", array + "_0", array + "_:");
}

std::vector<Submission> SqliteSnapshot::submissions_of_gang(const std::string& gang) {
  return select_submissions(db_, "gang = ? AND gang != ''", gang);
}

void SqliteSnapshot::read_submissions(Span span, const std::function<void(Submission)>& visit) {
  const auto select = [&](const std::string& column) {
    return db_.query("SELECT " + column + " FROM submissions WHERE " + kIsAlive, span.from,
                     span.to);
  };
  // The rows of one name must be joined, so each waits until all of them have come.
  std::vector<JobHash> names;
  for (Statement rows = select("job"); rows.next();)
    names.push_back(hash_of_job(rows.get<Blob>(0).bytes));
  std::ranges::sort(names);
  std::map<JobHash, std::vector<Submission>> waiting;
  for (Statement rows = select("data"); rows.next();) {
    auto job = unpack<Submission>(rows.get<Blob>(0).bytes);
    const JobHash name = hash_of_job(job.holder.job);
    const std::size_t count = std::ranges::equal_range(names, name).size();
    if (count == 1) {
      visit(std::move(job));
      continue;
    }
    std::vector<Submission>& namesakes = waiting[name];
    namesakes.push_back(std::move(job));
    if (namesakes.size() < count) continue;
    for (Submission& joined : join_sightings(std::move(waiting.extract(name).mapped())))
      visit(std::move(joined));
  }
}

std::vector<Submission> SqliteSnapshot::submissions_alive_in(Span span) {
  std::vector<Submission> jobs = select_submissions(db_, kIsAlive, span.from, span.to);
  std::erase_if(jobs, [&](const Submission& job) { return job.run && job.run->to <= span.from; });
  return jobs;
}

JobCoverage SqliteSnapshot::coverage_of(const std::string& cluster) {
  return unpack_first<JobCoverage>(
             db_.query("SELECT data FROM histories WHERE cluster = ?", cluster))
      .value_or(JobCoverage{});
}

Thresholds SqliteSnapshot::thresholds() {
  return unpack_first<Thresholds>(db_.query("SELECT thresholds FROM diagnosis"))
      .value_or(Thresholds{});
}

void SqliteSnapshot::read_findings(Span span,
                                   const std::function<void(std::vector<Finding>)>& visit) {
  for (Statement rows = db_.query(R"(SELECT data FROM findings WHERE "to" >= ? AND "from" < ?)",
                                  span.from, span.to);
       rows.next();) {
    auto findings = unpack<std::vector<Finding>>(rows.get<Blob>(0).bytes);
    std::erase_if(findings, [&](const Finding& finding) {
      return !finding.span.overlaps(span) && !span.contains(finding.span.from);
    });
    visit(std::move(findings));
  }
}

std::vector<Finding> SqliteSnapshot::clock_offsets_in(Span span) {
  auto findings = unpack_lists<Finding>(
      db_.query("SELECT data FROM findings WHERE job = '' AND node = ?", kClockFindings));
  std::erase_if(findings, [&](const Finding& finding) { return !finding.span.overlaps(span); });
  return findings;
}

std::vector<Attribution> SqliteSnapshot::attributions_on(NodeId node, Span span) {
  auto all = unpack_lists<Attribution>(db_.query(
      R"(SELECT attributions FROM stays WHERE node = ? AND "to" > ? AND "from" < ? AND attributions NOTNULL)",
      node, span.from, span.to));
  for (Attribution& attribution : all) attribution.spans = clip(attribution.spans, span);
  std::erase_if(all, [](const Attribution& attribution) { return attribution.spans.empty(); });
  std::ranges::sort(all);
  return all;
}

std::vector<RunActivity> SqliteSnapshot::activities_in(Span span) {
  return unpack_each<RunActivity>(
      db_.query(R"(SELECT data FROM conducts WHERE "to" > ? AND "from" < ?)", span.from, span.to));
}

std::vector<RunActivity> SqliteSnapshot::activities_of(const std::string& job, Time start) {
  return unpack_each<RunActivity>(
      db_.query(R"(SELECT data FROM conducts WHERE job = ? AND "from" = ?)", job, start));
}

void SqliteSnapshot::read_usages(const Holder* like, const VisitUsage& visit) {
  const std::string select = std::string("SELECT ") + kUsageColumns + " FROM usages";
  for (Statement rows =
           like == nullptr
               ? db_.query(select)
               : db_.query(select + " WHERE workload = nullif(?, '') OR class = nullif(?, '')",
                           like->workload, like->job_class);
       rows.next();)
    visit(usage_in(rows), holder_in(rows, kHolderOfUsage));
}

std::vector<ServedRun> SqliteSnapshot::served_runs() {
  std::vector<ServedRun> runs;
  Statement rows = db_.query(
      R"(SELECT job, node, cluster, project, "from", "to", model FROM served_runs UNION
      SELECT job, 0, '', '', 0, ?, max(model) FROM signal_series WHERE name IN (?, ?, ?) AND job != ''
      AND NOT EXISTS (SELECT 1 FROM stays WHERE stays.job = signal_series.job) GROUP BY job)",
      kDistantFuture, std::string(kOutputTokens), std::string(kRequests), std::string(kLatency));
  while (rows.next())
    runs.push_back({rows.get<std::string>(0),
                    rows.get<NodeId>(1),
                    rows.get<std::string>(2),
                    rows.get<std::string>(3),
                    {rows.get<Time>(4), rows.get<Time>(5)},
                    rows.get<std::string>(6)});
  return runs;
}

void SqliteSnapshot::read_runs_of_idle_workloads(Span span,
                                                 const std::function<void(Occurrence)>& visit) {
  Statement rows = db_.query(
      R"(SELECT cluster, holder, "from", "to", busy FROM usages WHERE "from" < ?1 AND workload IN (
           SELECT workload FROM usages WHERE busy < ?2 AND workload != '' AND job != '' AND "to" > ?3))",
      span.to, kAtRest, span.from);
  while (rows.next())
    visit({rows.get<std::string>(0),
           holder_in(rows, 1),
           {rows.get<Time>(2), rows.get<Time>(3)},
           rows.get<double>(4)});
}

}  // namespace gputally
