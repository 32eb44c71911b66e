#include "store/sqlite/rows.h"
#include "store/tables.h"

namespace gputally {

void DiagnosisTables::save_thresholds(const Thresholds& limits) {
  db_.script("DELETE FROM diagnosis");
  db_.run("INSERT INTO diagnosis VALUES (?)", Blob{pack(limits)});
}

void DiagnosisTables::save_profile(NodeId node, Time day, const Packed<Profile>& profile,
                                   const Profile& strays) {
  note({Part::kProfile, node, day});
  db_.run("INSERT OR REPLACE INTO profiles VALUES (?, ?, 0, ?, ?)", node, day,
          Blob{strays.empty() ? std::string() : pack(strays)}, Blob{profile.blob});
}

Packed<Profile> DiagnosisTables::profile_of(NodeId node, Time day) {
  return {load_profile(db_, node, day).value_or(pack(Profile{}))};
}

bool DiagnosisTables::erase_profile(NodeId node, Time day) {
  note({Part::kProfile, node, day});
  return !db_.column<Time>("DELETE FROM profiles WHERE node = ? AND day = ? RETURNING day", node,
                           day)
              .empty();
}

void DiagnosisTables::read_strays(NodeId node, const std::function<void(const Profile&)>& visit) {
  for (Statement rows = db_.query(
           "SELECT strays FROM profiles WHERE node = ? AND strays != x'' ORDER BY day", node);
       rows.next();)
    visit(unpack<Profile>(rows.get<Blob>(0).bytes));
}

std::optional<std::int64_t> DiagnosisTables::applied_attributions(NodeId node, Time day) {
  return db_.value<std::int64_t>("SELECT attributed FROM profiles WHERE node = ? AND day = ?", node,
                                 day);
}

void DiagnosisTables::save_applied_attributions(NodeId node, Time day, std::int64_t hash) {
  db_.run("UPDATE profiles SET attributed = ? WHERE node = ? AND day = ?", hash, node, day);
}

void DiagnosisTables::save_findings(const Subject& subject, const std::vector<Finding>& findings) {
  note({.kind = Part::kDiagnosis, .node = subject.node, .job = subject.job});
  db_.run("DELETE FROM findings WHERE job = ? AND node = ?", subject.job, subject.node);
  std::optional<Span> span;
  for (const Finding& finding : findings) extend(span, finding.span);
  if (span)
    db_.run("INSERT INTO findings VALUES (?, ?, ?, ?, ?)", subject.job, subject.node, span->from,
            span->to, Blob{pack(findings)});
}

void DiagnosisTables::save_clock_offsets(const std::vector<Finding>& findings) {
  save_findings({.node = kClockFindings}, findings);
}

std::vector<NodeId> DiagnosisTables::nodes_with_findings(Span span) {
  return db_.column<NodeId>(
      R"(SELECT node FROM findings WHERE job = '' AND node > 0 AND "to" >= ? AND "from" <= ?)",
      span.from, span.to);
}

void DiagnosisTables::erase_runs(const Subject& subject) {
  note({.kind = Part::kDiagnosis, .node = subject.node, .job = subject.job});
  db_.run("DELETE FROM usages WHERE job = ? AND node = ?", subject.job, subject.node);
  db_.run("DELETE FROM served_runs WHERE job = ? AND node = ?", subject.job, subject.node);
  db_.run("DELETE FROM conducts WHERE job = ? AND node = ?", subject.job, subject.node);
}

void DiagnosisTables::add_served_run(const ServedRun& run) {
  db_.run("INSERT INTO served_runs VALUES (?, ?, ?, ?, ?, ?, ?)", run.job, run.node, run.cluster,
          run.project, run.span.from, run.span.to, run.model);
}

void DiagnosisTables::add_usage(const Subject& subject, const Usage& usage, const Holder& holder) {
  std::string whose;
  pack_into(whose, holder);
  // SQLite stores a blank (NaN) as NULL.
  db_.run("INSERT INTO usages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", subject.job,
          subject.node, usage.cluster, usage.workload, usage.job_class, usage.span.from,
          usage.span.to, usage.busy, usage.sm_while_busy, static_cast<int>(usage.bound),
          usage.bound_hours, Blob{whose});
}

void DiagnosisTables::add_activity(const Subject& subject, Span run, const RunActivity& activity) {
  db_.run("INSERT INTO conducts VALUES (?, ?, ?, ?, ?)", subject.job, subject.node, run.from,
          run.to, Blob{pack(activity)});
}

}  // namespace gputally
