#include "store/sqlite/rows.h"
#include "store/tables.h"

namespace gputally {

std::vector<Submission> JobTables::submissions_at(Time start) {
  return unpack_each<Submission>(
      db_.query("SELECT data FROM submissions WHERE start = ? ORDER BY rowid", start));
}

void JobTables::replace_submissions(Time start, const std::vector<Submission>& submissions) {
  note({.kind = Part::kRuns, .time = start});
  db_.run("DELETE FROM submissions WHERE start = ?", start);
  for (const Submission& job : submissions) {
    db_.run("INSERT INTO submissions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", start, job.holder.job,
            job.raw_id, job.queueing.gang, job.wait.from, job.wait.to, Blob{pack(job)},
            job.run ? std::optional{job.run->to} : std::nullopt);
  }
}

std::optional<Time> JobTables::first_start_from(Time time) {
  return db_.value<Time>("SELECT min(start) FROM submissions WHERE start >= ?", time);
}

void JobTables::read_runs_started_on(Time day, const VisitSubmission& visit) {
  Statement rows =
      db_.query(R"(SELECT data FROM submissions WHERE start >= ? AND start < ? AND "end" NOTNULL)",
                day, day + kDay);
  while (rows.next()) visit(unpack<Submission>(rows.get<Blob>(0).bytes));
}

void JobTables::read_waiting(Span span, const VisitSubmission& visit) {
  std::vector<Submission> namesakes;
  const auto visit_namesakes = [&] {
    for (const Submission& job : join_sightings(std::exchange(namesakes, {}))) visit(job);
  };
  Statement rows =
      db_.query(std::string("SELECT data FROM submissions WHERE job IN (SELECT job FROM "
                            "submissions WHERE wait_to > max(?1, wait_from) AND ") +
                    kIsAlive + ") ORDER BY job",
                span.from, span.to);
  while (rows.next()) {
    auto job = unpack<Submission>(rows.get<Blob>(0).bytes);
    if (!namesakes.empty() && namesakes.back().holder.job != job.holder.job) visit_namesakes();
    namesakes.push_back(std::move(job));
  }
  visit_namesakes();
}

std::vector<std::string> JobTables::names_with_raw_id(const std::string& raw_id) {
  return db_.column<std::string>("SELECT job FROM submissions WHERE raw_id = ? AND raw_id != ''",
                                 raw_id);
}

std::vector<std::string> JobTables::names_in_gang(const std::string& gang) {
  return db_.column<std::string>("SELECT job FROM submissions WHERE gang = ? AND gang != ''", gang);
}

std::vector<JobPlacement> JobTables::placements_of(NodeId node, const std::string& job) {
  return unpack_lists<JobPlacement>(
      db_.query("SELECT data FROM stays WHERE node = ? AND job = ?", node, job));
}

void JobTables::save_placements(NodeId node, const std::string& job, Span span,
                                const std::vector<JobPlacement>& placements) {
  note({.kind = Part::kPlacements, .node = node, .job = job});
  if (placements.empty()) return db_.run("DELETE FROM stays WHERE node = ? AND job = ?", node, job);
  db_.run(
      R"(INSERT INTO stays VALUES (?1, ?2, ?3, ?4, ?5, NULL) ON CONFLICT DO UPDATE SET "from" = ?3, "to" = ?4, data = ?5)",
      node, job, span.from, span.to, Blob{pack(placements)});
}

std::optional<std::pair<NodeId, Time>> JobTables::first_placement_of(const std::string& job) {
  Statement row = db_.query(R"(SELECT min(node), "from" FROM stays WHERE job = ?)", job);
  if (!row.next() || row.type_of(0) == ValueType::kNull) return std::nullopt;
  return std::pair{row.get<NodeId>(0), row.get<Time>(1)};
}

std::map<NodeId, std::vector<Attribution>> JobTables::attributions_of(const Subject& subject) {
  std::map<NodeId, std::vector<Attribution>> by_node;
  for (Statement rows = select_stays(db_, "node, attributions", subject); rows.next();) {
    std::vector<Attribution>& own = by_node[rows.get<NodeId>(0)];
    if (const auto blob = rows.get<std::optional<Blob>>(1))
      own = unpack<std::vector<Attribution>>(blob->bytes);
  }
  return by_node;
}

std::function<std::vector<JobPlacement>(Span)> JobTables::placement_finder(NodeId node) {
  // Each job's start, and the latest end among the jobs that had started by then.
  std::vector<Span> reaches;
  for (Statement rows =
           db_.query(R"(SELECT "from", "to" FROM stays WHERE node = ? ORDER BY "from")", node);
       rows.next();) {
    const Time last_end = reaches.empty() ? kDistantPast : reaches.back().to;
    reaches.push_back({rows.get<Time>(0), std::max(rows.get<Time>(1), last_end)});
  }
  return [this, node, jobs = std::move(reaches)](Span span) {
    const auto later = std::ranges::lower_bound(jobs, span.to, {}, &Span::from);
    if (later == jobs.begin()) return std::vector<JobPlacement>{};
    return select_placements(db_, node, span, std::prev(later)->to);
  };
}

void JobTables::save_attributions(NodeId node, const std::string& job,
                                  const std::vector<Attribution>& attributions) {
  note({.kind = Part::kPlacements, .node = node, .job = job});
  db_.run("UPDATE stays SET attributions = ? WHERE node = ? AND job = ?", Blob{pack(attributions)},
          node, job);
}

std::optional<std::vector<JobTables::DayCoverage>> JobTables::coverage_of_day(Time day) {
  return unpack_first<std::vector<DayCoverage>>(
      db_.query("SELECT data FROM history_days WHERE day = ?", day));
}

void JobTables::save_coverage_of_day(Time day, const std::vector<DayCoverage>& clusters) {
  db_.run("INSERT INTO history_days VALUES (?, ?)", day, Blob{pack(clusters)});
}

void JobTables::erase_coverage_of_day(Time day) {
  db_.run("DELETE FROM history_days WHERE day = ?", day);
}

void JobTables::save_coverage(const std::string& cluster, const JobCoverage& coverage) {
  db_.run("INSERT OR REPLACE INTO histories VALUES (?, ?)", cluster, Blob{pack(coverage)});
}

}  // namespace gputally
