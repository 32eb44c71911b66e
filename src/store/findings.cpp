#include "store/findings.h"

#include <optional>
#include <string>

#include "store/archive.h"

namespace gputally {
namespace {

template <class T>
std::vector<T> unpack_each(Statement rows) {
  std::vector<T> all;
  while (rows.next()) all.push_back(unpack<T>(rows.get<Blob>(0).bytes));
  return all;
}

std::vector<Usage> read_usages(Statement rows) {
  std::vector<Usage> usages;
  while (rows.next()) {
    usages.push_back({rows.get<std::string>(0),
                      rows.get<std::string>(1),
                      rows.get<std::string>(2),
                      rows.get<std::string>(3),
                      {rows.get<Time>(4), rows.get<Time>(5)},
                      rows.get<double>(6),
                      rows.get<std::optional<double>>(7).value_or(kBlank),
                      static_cast<Bound>(rows.get<int>(8)),
                      rows.get<double>(9)});
  }
  return usages;
}

constexpr const char* kSelectUsages =
    R"(SELECT job, cluster, workload, class, "from", "to", busy, sm_while_busy, bound, bound_hours FROM usages)";

}  // namespace

std::vector<Finding> load_findings(Database& database, Span span) {
  std::vector<Finding> findings;
  for (const std::vector<Finding>& some : unpack_each<std::vector<Finding>>(database.query(
           R"(SELECT data FROM findings WHERE "to" >= ? AND "from" < ?)", span.from, span.to)))
    add_all(findings, some);
  std::erase_if(findings, [&](const Finding& finding) {
    return !finding.span.overlaps(span) && !span.contains(finding.span.from);
  });
  return findings;
}

std::vector<Finding> load_cluster_findings(Database& database) {
  const auto blob =
      database.value<std::string>("SELECT data FROM findings WHERE job = '' AND node = 0");
  return blob ? unpack<std::vector<Finding>>(*blob) : std::vector<Finding>{};
}

void save_findings(Database& database, const Subject& subject,
                   const std::vector<Finding>& findings) {
  database.run("DELETE FROM findings WHERE job = ? AND node = ?", subject.job, subject.node);
  std::optional<Span> span;
  for (const Finding& finding : findings) extend(span, finding.span);
  if (span)
    database.run("INSERT INTO findings VALUES (?, ?, ?, ?, ?)", subject.job, subject.node,
                 span->from, span->to, Blob{pack(findings)});
}

void save_usage(Database& database, const Subject& subject, const Usage& usage) {
  // SQLite stores a blank as NULL.
  database.run("INSERT INTO usages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", subject.job,
               subject.node, usage.cluster, usage.workload, usage.job_class, usage.span.from,
               usage.span.to, usage.busy, usage.sm_while_busy, static_cast<int>(usage.bound),
               usage.bound_hours);
}

std::vector<Usage> load_usages(Database& database) {
  return read_usages(database.query(kSelectUsages));
}

std::vector<Usage> load_usages_like(Database& database, const Holder& holder) {
  return read_usages(database.query(
      kSelectUsages + std::string(" WHERE workload = nullif(?, '') OR class = nullif(?, '')"),
      holder.workload, holder.job_class));
}

std::vector<Conduct> load_conducts(Database& database, Span span) {
  return unpack_each<Conduct>(database.query(
      R"(SELECT data FROM conducts WHERE "to" > ? AND "from" < ?)", span.from, span.to));
}

bool knows_job(Database& database, const std::string& job) {
  return database
      .value<bool>(
          "SELECT 1 FROM submissions WHERE job = ?1 OR raw_id = ?1 UNION ALL SELECT 1 FROM stays "
          "WHERE job = ?1",
          job)
      .has_value();
}

std::vector<Submission> submissions_named(Database& database, const std::string& job) {
  if (job.empty()) return {};
  return join_sightings(unpack_each<Submission>(
      database.query("SELECT data FROM submissions WHERE job = ?1 OR raw_id = ?1", job)));
}

std::vector<Submission> submissions_of_gang(Database& database, const std::string& gang) {
  return join_sightings(
      unpack_each<Submission>(database.query("SELECT data FROM submissions WHERE gang = ?", gang)));
}

std::vector<Submission> submissions_waiting_in(Database& database, Span span) {
  return join_sightings(unpack_each<Submission>(database.query(
      "SELECT data FROM submissions WHERE wait_to >= ? AND wait_from < ?", span.from, span.to)));
}

std::vector<Submission> submissions_alive_in(Database& database, Span span) {
  std::vector<Submission> jobs = join_sightings(unpack_each<Submission>(database.query(
      R"(SELECT data FROM submissions WHERE wait_from <= ?2 AND max(wait_to, ifnull("end", 0)) >= ?1)",
      span.from, span.to)));
  std::erase_if(jobs, [&](const Submission& job) { return job.run && job.run->to <= span.from; });
  return jobs;
}

}  // namespace gputally
