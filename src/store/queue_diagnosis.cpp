#include "store/queue_diagnosis.h"

#include "core/hash.h"
#include "diagnose/diagnose.h"
#include "store/archive.h"
#include "store/entry_columns.h"
#include "store/findings.h"
#include "store/node_reader.h"
#include "store/waits.h"

namespace gputally {
namespace {

struct Cluster {
  std::map<std::int64_t, Inventory> nodes;
  Historian historian;
  std::vector<ClockFit> fits;
  std::optional<Span> data;
};

std::map<std::string, Cluster> load_clusters(Database& db, const JobReader& reader, Waits& waits) {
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
    auto& [name, cluster] = *found;
    if (job.run && !job.snapshot) cluster.historian.add(job.queueing.submit, *job.run);
    waits.add(name, job);
  });
  return clusters;
}

// The whole days that the cluster has records for, if its queue has any cards to give.
Span days_of(const Cluster& cluster) {
  const bool has_cards = std::ranges::any_of(cluster.nodes, [](const auto& node) {
    return node.second.scheduled && !node.second.cards.empty();
  });
  if (!has_cards || !cluster.data) return {};
  return {floor_to(cluster.data->from, kDay), ceil_to(cluster.data->to, kDay)};
}

Spans known_or_reserved(const Cluster& cluster, Spans known) {
  for (const auto& [id, node] : cluster.nodes) {
    for (const Card& card : node.cards) {
      for (const Reservation& reservation : card.reservations) known.push_back(reservation.span);
    }
    known = unite(std::move(known));
  }
  return known;
}

// Stands for all that a day's judgement depends on.
std::int64_t fingerprint_day(Database& db, const Cluster& cluster, const Waits::Day& waiting,
                             const Spans& known, Span day) {
  std::string bytes;
  const auto add = [&](const auto&... values) { (pack_into(bytes, values), ...); };
  for (const auto& [number, wait] : waiting) add(wait.job);
  add(clip(known, day), cluster.data->within(day));
  for (const auto& [id, node] : cluster.nodes) {
    add(id, node.pool, node.scheduled);
    for (const Card& card : node.cards) {
      std::vector<Reservation> reservations;
      std::ranges::copy_if(card.reservations, std::back_inserter(reservations),
                           [&](const Reservation& one) { return one.span.overlaps(day); });
      add(card.index, card.model_at(day.to - Duration{1}), clip(card.installed, day), reservations);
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

void judge_days(Database& db, const std::string& name, const Cluster& cluster, Waits& waits,
                const Spans& known) {
  std::map<Time, std::int64_t> judged;
  for (Statement rows = db.query("SELECT day, fingerprint FROM vacancies WHERE cluster = ?", name);
       rows.next();)
    judged[rows.get<Time>(0)] = rows.get<std::int64_t>(1);
  const Spans explained = known_or_reserved(cluster, known);
  waits.for_each_day(name, days_of(cluster), [&](Span day, const Waits::Day& waiting) {
    if (waiting.empty() && touching(explained, day).empty()) return;
    const std::int64_t print = fingerprint_day(db, cluster, waiting, known, day);
    if (const auto before = judged.extract(day.from); before && before.mapped() == print) return;
    const auto [vacancies, notes] = judge_day(load_node_days(db, cluster, day.from),
                                              Waits::jobs_of(waiting), known, day, *cluster.data);
    db.run("INSERT OR REPLACE INTO vacancies VALUES (?, ?, ?, ?, ?, ?)", day.from, name, print,
           Blob{roll_up_vacancies(vacancies, day)}, Blob{pack(notes)}, Blob{pack(vacancies)});
  });
  for (const auto& [day, print] : judged)
    db.run("DELETE FROM vacancies WHERE day = ? AND cluster = ?", day, name);
}

NotesByDay notes_of(Database& db, const std::string& name) {
  return [&db, name](const std::function<void(const QueueNotes&)>& visit) {
    for (Statement rows =
             db.query("SELECT notes FROM vacancies WHERE cluster = ? ORDER BY day", name);
         rows.next();)
      visit(unpack<QueueNotes>(rows.get<Blob>(0).bytes));
  };
}

}  // namespace

std::set<std::string> diagnose_queues(Database& database, const JobReader& reader,
                                      const Thresholds& limits) {
  database.script("DELETE FROM vacancies WHERE cluster NOT IN (SELECT cluster FROM nodes)");
  std::set<std::string> changed;
  std::vector<Finding> findings;
  Waits waits;
  for (auto& [name, cluster] : load_clusters(database, reader, waits)) {
    History history = std::move(cluster.historian).history();
    history.lacks_jobs = shows_missing_jobs(cluster.fits);
    if (pack(history) != pack(load_history(database, name))) changed.insert(name);
    database.run("INSERT OR REPLACE INTO histories VALUES (?, ?)", name, Blob{pack(history)});
    // Cards that the missing jobs held would seem free.
    if (history.lacks_jobs) waits.forget(name);
    judge_days(database, name, cluster, waits,
               history.has_queue && !history.lacks_jobs ? history.jobs : Spans{});
    add_all(findings, diagnose_cluster(name, notes_of(database, name), cluster.fits, limits));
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
