#include "store/queue_diagnosis.h"

#include "core/hash.h"
#include "diagnose/diagnose.h"
#include "store/archive.h"
#include "store/entry_columns.h"
#include "store/findings.h"
#include "store/node_reader.h"

namespace gputally {
namespace {

// Packed, a job takes a fifth of the room, and only one day's are needed at a time.
struct Wait {
  Span span;
  std::string job;
};

std::vector<Submission> jobs_of(const std::vector<const Wait*>& waits) {
  std::vector<Submission> jobs;
  jobs.reserve(waits.size());
  for (const Wait* wait : waits) {
    std::string_view bytes = wait->job;
    unpack_from(bytes, jobs.emplace_back());
  }
  return jobs;
}

struct Cluster {
  std::map<std::int64_t, Inventory> nodes;
  std::vector<Wait> waits;
  std::vector<std::pair<std::optional<Time>, Span>> runs;
  std::vector<ClockFit> fits;
  std::optional<Span> data;
};

std::map<std::string, Cluster> load_clusters(Database& db, const JobReader& reader) {
  std::map<std::string, Cluster> clusters;
  for (Statement rows = db.query(
           "SELECT id, inventory, data FROM nodes LEFT JOIN clock_fits ON node = id ORDER BY name");
       rows.next();) {
    auto node = unpack_inventory(rows.get<Blob>(1).bytes);
    Cluster& cluster = clusters[node.cluster];
    if (const auto fit = rows.get<std::optional<std::string>>(2))
      cluster.fits.push_back(unpack<ClockFit>(*fit));
    if (node.data) extend(cluster.data, *node.data);
    cluster.nodes[rows.get<std::int64_t>(0)] = std::move(node);
  }
  for_each_submission(db, [&](const Submission& job) {
    const auto found = clusters.find(reader.cluster_called(job.cluster));
    if (found == clusters.end()) return;
    Cluster& cluster = found->second;
    if (job.run && !job.snapshot) cluster.runs.emplace_back(job.queueing.submit, *job.run);
    if (!job.wait.empty()) pack_into(cluster.waits.emplace_back(Wait{job.wait}).job, job);
  });
  return clusters;
}

// The days on which anything can be said of unallocated time, each with the jobs that waited.
std::map<Time, std::vector<const Wait*>> days_to_judge(const Cluster& cluster, const Spans& known) {
  std::map<Time, std::vector<const Wait*>> days;
  const bool has_cards = std::ranges::any_of(cluster.nodes, [](const auto& node) {
    return node.second.scheduled && !node.second.cards.empty();
  });
  if (!has_cards || !cluster.data) return days;
  const Span data{floor_to(cluster.data->from, kDay), ceil_to(cluster.data->to, kDay)};
  const auto for_each_day = [&](Span span, auto&& visit) {
    span = span.within(data);
    for (Time day = floor_to(span.from, kDay); !span.empty() && day < span.to; day += kDay)
      visit(days[day]);
  };
  Spans spans = known;
  for (const auto& [id, node] : cluster.nodes) {
    for (const Card& card : node.cards) {
      for (const Reservation& reservation : card.reservations) spans.push_back(reservation.span);
    }
  }
  for (const Span span : unite(std::move(spans))) for_each_day(span, [](const auto&) {});
  for (const Wait& wait : cluster.waits)
    for_each_day(wait.span, [&](auto& waits) { waits.push_back(&wait); });
  return days;
}

// Stands for all that a day's judgement depends on.
std::int64_t fingerprint_day(Database& db, const Cluster& cluster,
                             const std::vector<const Wait*>& waits, const Spans& known, Span day) {
  std::string bytes;
  const auto add = [&](const auto&... values) { (pack_into(bytes, values), ...); };
  for (const Wait* wait : waits) add(wait->job);
  add(clip(known, day), cluster.data->within(day));
  for (const auto& [id, node] : cluster.nodes) {
    add(id, node.pool, node.scheduled);
    for (const Card& card : node.cards) {
      add(card.index, card.model_at(day.to - Duration{1}), clip(card.installed, day),
          card.reservations);
      for (const Spans& outage : card.outages) add(clip(outage, day));
    }
  }
  for (Statement rows = db.query(
           "SELECT node, fingerprint FROM node_days WHERE day = ? ORDER BY node", day.from);
       rows.next();) {
    if (cluster.nodes.contains(rows.get<std::int64_t>(0)))
      add(rows.get<std::int64_t>(0), rows.get<std::int64_t>(1));
  }
  return fingerprint(bytes);
}

std::vector<NodeDay> load_node_days(Database& db, const Cluster& cluster, Time day) {
  std::vector<NodeDay> nodes;
  Statement plan = db.query("SELECT plan FROM node_days WHERE day = ? AND node = ?");
  for (const auto& [id, inventory] : cluster.nodes) {
    NodeDay& node = nodes.emplace_back(NodeDay{&inventory});
    for (plan.with(day, id); plan.next();)
      node.holdings = unpack<Plan>(plan.get<Blob>(0).bytes).holdings;
  }
  // Ids follow the order of imports, which must make no difference.
  std::ranges::sort(nodes, {},
                    [](const NodeDay& node) -> const std::string& { return node.inventory->node; });
  return nodes;
}

std::string roll_up_vacancies(const Vacancies& vacancies, Span day) {
  std::map<Line, Figures> sums;
  post_vacancies(vacancies, day, Grain::kWholeWindow, [&](const Page& card) {
    sums[rollup_line(card.lines.front())].add(card.entries.front().figures);
  });
  return pack_sums(sums, day.from);
}

QueueNotes judge_days(Database& db, const std::string& name, const Cluster& cluster,
                      const Spans& known) {
  std::map<Time, std::int64_t> judged;
  for (Statement rows = db.query("SELECT day, fingerprint FROM vacancies WHERE cluster = ?", name);
       rows.next();)
    judged[rows.get<Time>(0)] = rows.get<std::int64_t>(1);
  for (const auto& [from, waits] : days_to_judge(cluster, known)) {
    const Span day{from, from + kDay};
    const std::int64_t print = fingerprint_day(db, cluster, waits, known, day);
    if (const auto before = judged.extract(from); before && before.mapped() == print) continue;
    const auto [vacancies, notes] =
        judge_day(load_node_days(db, cluster, from), jobs_of(waits), known, day, *cluster.data);
    db.run("INSERT OR REPLACE INTO vacancies VALUES (?, ?, ?, ?, ?, ?)", from, name, print,
           Blob{roll_up_vacancies(vacancies, day)}, Blob{pack(notes)}, Blob{pack(vacancies)});
  }
  for (const auto& [day, print] : judged)
    db.run("DELETE FROM vacancies WHERE day = ? AND cluster = ?", day, name);

  QueueNotes all;
  for (Statement rows =
           db.query("SELECT notes FROM vacancies WHERE cluster = ? ORDER BY day", name);
       rows.next();) {
    const auto notes = unpack<QueueNotes>(rows.get<Blob>(0).bytes);
    add_all(all.blocked, notes.blocked);
    add_all(all.reserved, notes.reserved);
  }
  return all;
}

}  // namespace

std::set<std::string> diagnose_queues(Database& database, const JobReader& reader,
                                      const Thresholds& limits) {
  database.script("DELETE FROM vacancies WHERE cluster NOT IN (SELECT cluster FROM nodes)");
  std::set<std::string> changed;
  std::vector<Finding> findings;
  for (auto& [name, cluster] : load_clusters(database, reader)) {
    History history = history_of(cluster.runs);
    history.lacks_jobs = shows_missing_jobs(cluster.fits);
    if (pack(history) != pack(load_history(database, name))) changed.insert(name);
    database.run("INSERT OR REPLACE INTO histories VALUES (?, ?)", name, Blob{pack(history)});
    // Cards that the missing jobs held would seem free.
    if (history.lacks_jobs) cluster.waits.clear();
    const QueueNotes notes = judge_days(
        database, name, cluster, history.has_queue && !history.lacks_jobs ? history.jobs : Spans{});
    add_all(findings, diagnose_cluster(name, notes, cluster.fits, limits));
  }
  save_cluster_findings(database, std::move(findings));
  return changed;
}

History load_history(Database& database, const std::string& cluster) {
  const auto blob =
      database.value<std::string>("SELECT data FROM histories WHERE cluster = ?", cluster);
  return blob ? unpack<History>(*blob) : History{};
}

}  // namespace gputally
