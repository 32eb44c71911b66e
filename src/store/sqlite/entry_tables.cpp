#include "store/codec/entry_columns.h"
#include "store/sqlite/rows.h"
#include "store/tables.h"

namespace gputally {
namespace {

std::map<Time, std::int64_t> hashes_by_day(Statement rows) {
  std::map<Time, std::int64_t> hashes;
  while (rows.next()) hashes[rows.get<Time>(0)] = rows.get<std::int64_t>(1);
  return hashes;
}

}  // namespace

std::map<Time, std::int64_t> EntryTables::inputs_of(NodeId node, Span days) {
  return hashes_by_day(
      db_.query("SELECT day, fingerprint FROM node_days WHERE node = ? AND day >= ? AND day < ?",
                node, days.from, days.to));
}

std::optional<NodePlan> EntryTables::plan_of(NodeId node, Time day) {
  return unpack_first<NodePlan>(
      db_.query("SELECT plan FROM node_days WHERE day = ? AND node = ?", day, node));
}

std::optional<Packed<Page>> EntryTables::entries_of(NodeId node, Time day) {
  auto blob =
      db_.value<std::string>("SELECT entries FROM node_days WHERE day = ? AND node = ?", day, node);
  return blob ? std::optional{Packed<Page>{std::move(*blob)}} : std::nullopt;
}

void EntryTables::save_day(NodeId node, Time day, std::int64_t inputs, const NodePlan& plan,
                           const DayEntries& entries) {
  note({Part::kEntries, node, day});
  db_.run("INSERT OR REPLACE INTO node_days VALUES (?, ?, ?, ?, ?, ?)", node, day, inputs,
          Blob{entries.totals.blob}, Blob{pack(plan)}, Blob{entries.entries.blob});
}

void EntryTables::replace_entries(NodeId node, Time day, const DayEntries& entries) {
  note({Part::kEntries, node, day});
  // An UPDATE that made the row grow would leave its database page nearly empty.
  db_.run(
      "INSERT OR REPLACE INTO node_days SELECT node, day, fingerprint, ?, plan, ? FROM node_days "
      "WHERE day = ? AND node = ?",
      Blob{entries.totals.blob}, Blob{entries.entries.blob}, day, node);
}

void EntryTables::erase_day(NodeId node, Time day) {
  note({Part::kEntries, node, day});
  db_.run("DELETE FROM node_days WHERE node = ? AND day = ?", node, day);
}

void EntryTables::read_totals(Time day, const VisitPage& visit) {
  for (Statement rows = db_.query("SELECT totals FROM node_days WHERE day = ?", day); rows.next();)
    visit(unpack<Page>(rows.get<Blob>(0).bytes));
}

void EntryTables::save_rollups(Time day, const Rollups& rollups) {
  note({.kind = Part::kSums, .time = day});
  db_.run("INSERT OR REPLACE INTO job_rollup VALUES (?, ?)", day,
          Blob{pack_job_sums(rollups.by_job, day)});
  db_.run("INSERT OR REPLACE INTO job_hashes VALUES (?, ?)", day, Blob{pack(rollups.jobs)});
  db_.run("INSERT OR REPLACE INTO rollup VALUES (?, ?)", day,
          Blob{pack_sums(rollups.by_user, day)});
  db_.run("INSERT OR REPLACE INTO project_rollup VALUES (?, 1, ?)", day,
          Blob{pack_sums(rollups.by_project, day)});

  db_.run("DELETE FROM rollup_hours WHERE day = ?", day);
  Statement insert =
      db_.query("INSERT INTO rollup_hours VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (const auto& [line, figures] : rollups.for_sql_view) {
    const Holder& holder = line.holder;
    insert.with(day, line.place.cluster, holder.pool, line.place.gpu_model, holder.tenant,
                holder.project, holder.user, holder.job_class, holder.state,
                std::string(kGradeNames[static_cast<std::size_t>(line.grade)]));
    for (const Figure leaf : {Figure::kUnmeasured, Figure::kIdle, Figure::kProductive,
                              Figure::kUnderfilled, Figure::kUngraded})
      insert.bind(to_hours(figures[leaf]));
    insert.next();
  }
}

std::map<Time, std::int64_t> EntryTables::cluster_inputs_until(const std::string& cluster,
                                                               Time last_day) {
  return hashes_by_day(db_.query(
      "SELECT day, premises FROM vacancies WHERE cluster = ? AND day <= ?", cluster, last_day));
}

std::optional<std::int64_t> EntryTables::unallocated_inputs(const std::string& cluster, Time day) {
  return db_.value<std::int64_t>("SELECT fingerprint FROM vacancies WHERE day = ? AND cluster = ?",
                                 day, cluster);
}

void EntryTables::read_queue_notes(const std::string& cluster,
                                   const std::function<void(const QueueNotes&)>& visit) {
  for (Statement rows =
           db_.query("SELECT notes FROM vacancies WHERE cluster = ? ORDER BY day", cluster);
       rows.next();)
    visit(unpack<QueueNotes>(rows.get<Blob>(0).bytes));
}

void EntryTables::save_unallocated(const std::string& cluster, Time day,
                                   const UnallocatedDay& judged) {
  note({.kind = Part::kUnallocated, .time = day});
  db_.run("INSERT OR REPLACE INTO vacancies VALUES (?, ?, ?, ?, ?, ?, ?)", day, cluster,
          judged.all_inputs, Blob{pack_sums(judged.sums, day)}, Blob{pack(judged.notes)},
          Blob{pack(judged.causes)}, judged.cluster_inputs);
}

void EntryTables::erase_unallocated(const std::string& cluster, Span days) {
  for (const Time day : db_.column<Time>(
           "DELETE FROM vacancies WHERE day >= ? AND day < ? AND cluster = ? RETURNING day",
           days.from, days.to, cluster))
    note({.kind = Part::kUnallocated, .time = day});
}

void EntryTables::erase_unallocated_of_gone_clusters() {
  for (const Time day : db_.column<Time>(
           "DELETE FROM vacancies WHERE cluster NOT IN (SELECT cluster FROM nodes) RETURNING day"))
    note({.kind = Part::kUnallocated, .time = day});
}

std::optional<DayHeads::Head> DayHeads::find(Kind kind, std::int64_t owner, Time day) {
  Statement row =
      db_.query("SELECT inputs, data FROM day_heads WHERE day = ? AND kind = ? AND owner = ?", day,
                static_cast<int>(kind), owner);
  if (!row.next()) return std::nullopt;
  return Head{row.get<std::int64_t>(0), row.get<std::string>(1)};
}

void DayHeads::save(Kind kind, std::int64_t owner, Time day, const std::optional<Head>& head) {
  if (!head)
    return db_.run("DELETE FROM day_heads WHERE day = ? AND kind = ? AND owner = ?", day,
                   static_cast<int>(kind), owner);
  db_.run("INSERT OR REPLACE INTO day_heads VALUES (?, ?, ?, ?, ?)", day, static_cast<int>(kind),
          owner, head->inputs, Blob{head->blob});
}

void DayHeads::erase_before(Time day) { db_.run("DELETE FROM day_heads WHERE day < ?", day); }

}  // namespace gputally
