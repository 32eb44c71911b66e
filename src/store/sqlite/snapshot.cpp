#include "store/sqlite/snapshot.h"

#include "base/ordered_work.h"
#include "ledger/timeline.h"
#include "store/audit_log.h"
#include "store/codec/entry_columns.h"
#include "store/sqlite/rows.h"
#include "store/sqlite/samples.h"
#include "store/sqlite/signals.h"

namespace gputally {
namespace {

template <class T>
std::vector<T> select_nodes(Database& database, T (*unpack_node)(std::string_view)) {
  std::vector<T> nodes;
  nodes.reserve(database.value<std::int64_t>("SELECT count(*) FROM nodes").value_or(0));
  for (Statement rows = database.query("SELECT inventory FROM nodes ORDER BY cluster, name");
       rows.next();)
    nodes.push_back(unpack_node(rows.get<Blob>(0).bytes));
  return nodes;
}

void read_job_sums(std::string_view blob, const VisitPage& visit) {
  OrderedWork work;
  for (const std::string_view packed : pages_of_job_sums(blob))
    work.add(
        [packed] {
          auto page = unpack<Page>(packed);
          page.has_whole_jobs = true;
          return page;
        },
        visit);
  work.finish();
}

void read_sums(Database& database, Span span, Detail detail, const VisitPage& visit) {
  const std::string table = detail == Detail::kJobs     ? "job_rollup WHERE"
                            : detail == Detail::kRollup ? "rollup WHERE"
                                                        : "project_rollup WHERE days = 1 AND";
  for (Statement rows = database.query("SELECT data FROM " + table + " day >= ? AND day < ?",
                                       span.from, span.to);
       rows.next();) {
    if (detail == Detail::kJobs) {
      read_job_sums(rows.get<Blob>(0).bytes, visit);
    } else {
      visit(unpack<Page>(rows.get<Blob>(0).bytes));
    }
  }
}

}  // namespace

SqliteSnapshot::SqliteSnapshot(Database& database, const Logs& logs, Store::Bills bills)
    : db_(database), logs_(&logs) {
  // Open the bills first. A month that was closed on newer records than this snapshot's would seem
  // to need corrections.
  if (bills == Store::Bills::kWith) closed_months_ = logs.months(OpenMode::kRead);
  transaction_.emplace(db_, OpenMode::kRead);
  // Read now, because a transaction sees the database as of its first read.
  db_.run("SELECT version FROM derivation");
}

std::map<NodeId, Node> SqliteSnapshot::nodes() {
  std::map<NodeId, Node> all;
  for (Statement rows = db_.query("SELECT id, identity FROM nodes"); rows.next();)
    all[rows.get<NodeId>(0)] = unpack<Node>(rows.get<Blob>(1).bytes);
  return all;
}

std::map<HostId, std::string> SqliteSnapshot::host_names() {
  std::map<HostId, std::string> names;
  for (Statement rows = db_.query("SELECT id, name FROM hosts"); rows.next();)
    names[rows.get<HostId>(0)] = rows.get<std::string>(1);
  return names;
}

const std::vector<Outline>& SqliteSnapshot::outlines() {
  if (!outlines_) outlines_ = select_nodes(db_, unpack_outline);
  return *outlines_;
}

const std::vector<Inventory>& SqliteSnapshot::inventories() {
  if (!inventories_) inventories_ = select_nodes(db_, unpack_inventory);
  return *inventories_;
}

std::vector<Card> SqliteSnapshot::cards_of(NodeId node) {
  const auto blob = db_.value<std::string>("SELECT inventory FROM nodes WHERE id = ?", node);
  return blob ? unpack_cards(*blob) : std::vector<Card>{};
}

Statement SqliteSnapshot::select_node_days(const std::string& columns, Span span,
                                           const std::string& job) {
  Statement rows =
      db_.query("SELECT " + columns + " WHERE day >= ? AND day < ?" +
                    (job.empty() ? "" : " AND node IN (SELECT node FROM stays WHERE job = ?)"),
                floor_to(span.from, kDay), span.to);
  if (!job.empty()) rows.bind(job);
  return rows;
}

void SqliteSnapshot::read_entries(Span span, Detail detail, const std::string& job,
                                  const VisitPage& visit) {
  // One job's few nodes are quicker to read than the sums of all jobs.
  if (detail <= (job.empty() ? Detail::kJobs : Detail::kRollup))
    return read_sums(db_, span, detail, visit);
  for (Statement rows = select_node_days(
           detail == Detail::kQuarters ? "entries FROM node_days" : "totals FROM node_days", span,
           job);
       rows.next();)
    visit(unpack<Page>(rows.get<Blob>(0).bytes));
}

void SqliteSnapshot::read_plans(Span span, const std::string& job, const VisitPlan& visit) {
  for (Statement rows =
           select_node_days("id, identity, plan FROM node_days JOIN nodes ON id = node", span, job);
       rows.next();)
    visit(rows.get<NodeId>(0), unpack<Node>(rows.get<Blob>(1).bytes),
          unpack<NodePlan>(rows.get<Blob>(2).bytes));
}

void SqliteSnapshot::read_unallocated_sums(Span span, const VisitPage& visit) {
  for (Statement rows = select_node_days("rollup FROM vacancies", span, ""); rows.next();)
    visit(unpack<Page>(rows.get<Blob>(0).bytes));
}

void SqliteSnapshot::read_unallocated(Span span,
                                      const std::function<void(const UnallocatedCauses&)>& visit) {
  for (Statement rows = select_node_days("data FROM vacancies", span, ""); rows.next();)
    visit(unpack<UnallocatedCauses>(rows.get<Blob>(0).bytes));
}

std::map<Time, std::vector<JobHash>> SqliteSnapshot::job_hashes(Span span) {
  std::map<Time, std::vector<JobHash>> by_day;
  for (Statement rows = select_node_days("day, data FROM job_hashes", span, ""); rows.next();)
    by_day[rows.get<Time>(0)] = unpack<std::vector<JobHash>>(rows.get<Blob>(1).bytes);
  return by_day;
}

std::map<std::string, Spans> SqliteSnapshot::recorded_days(Span span) {
  std::map<std::string, Spans> days;
  for (Statement rows = db_.query("SELECT DISTINCT cluster, day FROM node_days JOIN nodes ON id = "
                                  "node WHERE day >= ? AND day < ? ORDER BY day",
                                  floor_to(span.from, kDay), span.to);
       rows.next();)
    append(days[rows.get<std::string>(0)], {rows.get<Time>(1), rows.get<Time>(1) + kDay});
  return days;
}

std::vector<StrayDay> SqliteSnapshot::stray_days() {
  std::vector<StrayDay> days;
  for (Statement rows = db_.query(
           "SELECT name, day FROM stray_traces JOIN hosts ON id = host ORDER BY day, name");
       rows.next();)
    days.push_back({rows.get<std::string>(0), rows.get<Time>(1)});
  return days;
}

EncodedSamples SqliteSnapshot::samples_near(std::span<const HostId> hosts, Span span) {
  const Span reach = span.widened(kLongestReach);
  return upstream_ != nullptr ? upstream_->samples_of(hosts, reach)
                              : load_samples(db_, hosts, reach);
}

Profile SqliteSnapshot::profile_of(NodeId node, Time day) {
  const auto blob = load_profile(db_, node, day);
  return blob ? unpack<Profile>(*blob) : Profile{};
}

std::vector<Time> SqliteSnapshot::profile_days(NodeId node, Span span) {
  return db_.column<Time>(
      "SELECT day FROM profiles WHERE node = ? AND day >= ? AND day < ? ORDER BY day", node,
      floor_to(span.from, kDay), span.to);
}

std::vector<SignalSeries> SqliteSnapshot::job_signals(const std::string& job, Span span) {
  return load_job_signals(db_, job, span);
}

std::vector<SignalSeries> SqliteSnapshot::node_signals(const std::string& short_node, Span span) {
  return load_node_signals(db_, short_node, span);
}

std::vector<std::string> SqliteSnapshot::node_signal_names(const std::string& short_node) {
  return db_.column<std::string>("SELECT name FROM signal_series WHERE job = '' AND short_node = ?",
                                 short_node);
}

ClosedMonths& SqliteSnapshot::closed_months() {
  check_invariant(closed_months_ != nullptr, "an operation that reads bills says so");
  return *closed_months_;
}

std::vector<AuditEntry> SqliteSnapshot::triage() {
  return AuditLog(*logs_, OpenMode::kRead).triage();
}

std::vector<std::string> SqliteSnapshot::bench_results(Span span) {
  return logs_->bench(OpenMode::kRead)->results_in(span);
}

}  // namespace gputally
