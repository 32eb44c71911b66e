#include "store/settle.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/hash.h"
#include "core/hostlist.h"
#include "core/memory.h"
#include "ledger/plan.h"
#include "ledger/post.h"
#include "store/archive.h"
#include "store/day_reader.h"
#include "store/depot.h"
#include "store/diagnoser.h"
#include "store/hostings.h"
#include "store/node_reader.h"
#include "store/records.h"
#include "store/rollup.h"

namespace gputally {
namespace {

bool derived_with(Database& database, const LedgerSettings& settings) {
  return database.value<std::string>("SELECT settings FROM derivation WHERE version = ?",
                                     kLedgerVersion) == pack(settings);
}

std::vector<std::string> kept_labels(Database& database) {
  return database.column<std::string>("SELECT key FROM kept_labels ORDER BY key");
}

class Settler {
 public:
  Settler(Database& database, const LedgerSettings& settings, const Thresholds& limits,
          const std::function<void(double)>& progress)
      : db_(database),
        settings_(settings),
        progress_(progress),
        diagnoser_(database, settings, limits) {}

  void settle() {
    if (!derived_with(db_, settings_)) start_over();
    keep_new_labels();
    return_freed_memory();
    trace_stale_days();
    // A node's count of cards bears on how the runs over several nodes are split.
    const Capacities before = capacities_of(load_hosts());
    update_facts();
    const Capacities capacities = capacities_of(load_hosts());
    mark_runs_on_resized_nodes(before, capacities);
    hostings_ = update_hostings(db_);
    merge_stale_runs(capacities);
    update_facts();
    return_freed_memory();
    settle_nodes();
    return_freed_memory();
    changed_days_.merge(
        diagnoser_.finish([&](std::size_t done, std::size_t all) { report(0.85, 1, done, all); }));
    return_freed_memory();
    for (const Time day : changed_days_) roll_up(db_, day);
    depot_of(db_).note_rollups(db_, changed_days_);
    db_.script("DELETE FROM stale_starts; DELETE FROM stale_days");
  }

 private:
  void report(double from, double to, std::size_t done, std::size_t total) const {
    if (progress_)
      progress_(from + (to - from) * static_cast<double>(done) /
                           static_cast<double>(std::max<std::size_t>(total, 1)));
  }

  void start_over() {
    db_.script(
        "DELETE FROM derivation; DELETE FROM runs; DELETE FROM traces; DELETE FROM host_facts;"
        "DELETE FROM nodes; DELETE FROM node_days; DELETE FROM job_rollup; DELETE FROM rollup;"
        "DELETE FROM rollup_hours; DELETE FROM long_rollup; DELETE FROM project_rollup;"
        "DELETE FROM hostings;"
        "INSERT OR IGNORE INTO stale_starts SELECT DISTINCT ifnull(start, 0) FROM jobs;"
        "INSERT OR IGNORE INTO stale_hosts SELECT id FROM hosts");
    depot_of(db_).for_each_hour(
        db_, std::nullopt, [&](std::int64_t host, Time hour) { mark_hour_stale(db_, host, hour); });
    diagnoser_.start_over();
    db_.run("INSERT INTO derivation VALUES (?, ?)", kLedgerVersion, Blob{pack(settings_)});
  }

  void keep_new_labels() {
    for (const std::string& key : settings_.label_keys) {
      if (!db_.column<int>("INSERT OR IGNORE INTO kept_labels VALUES (?) RETURNING 1", key).empty())
        db_.run(
            "INSERT OR IGNORE INTO stale_starts SELECT ifnull(start, 0) FROM jobs WHERE "
            "instr(labels, ?)",
            key);
    }
    labels_ = kept_labels(db_);
  }

  // Most labels differ for every job, and would leave the sums nothing to merge.
  std::vector<JobRecord> read_jobs(Statement& rows) const {
    std::vector<JobRecord> jobs = read_records<JobRecord>(rows);
    for (JobRecord& job : jobs) job.labels = only_labels(job.labels, labels_);
    return jobs;
  }

  void update_facts() {
    for (const std::int64_t host : db_.column<std::int64_t>(
             "SELECT host FROM stale_hosts UNION SELECT host FROM stale_days")) {
      stale_hosts_.insert(host);
      db_.run("INSERT OR REPLACE INTO host_facts VALUES (?, ?)", host,
              Blob{pack(facts_of(load_records({host})))});
    }
    db_.run("DELETE FROM stale_hosts");
  }

  void mark_runs_on_resized_nodes(Capacities before, Capacities after) {
    for (const Host& host : load_hosts()) {
      const std::string name = short_host_name(host.name);
      if (before[name] == after[name]) continue;
      db_.run("INSERT OR IGNORE INTO stale_starts SELECT start FROM runs WHERE host = ?", host.id);
    }
  }

  void merge_stale_runs(const Capacities& capacities) {
    const std::string mark_hosts =
        "INSERT OR IGNORE INTO stale_hosts SELECT host FROM runs WHERE start IN stale_starts";
    db_.run(mark_hosts);
    db_.run("DELETE FROM runs WHERE start IN stale_starts");
    Statement records = db_.query(select_records<JobRecord>("start = ?"));
    Statement insert = db_.query("INSERT INTO runs VALUES (?, ?, ?)");
    std::map<std::pair<std::string, std::string>, std::int64_t> hosts;
    for (Statement starts = db_.query("SELECT start FROM stale_starts"); starts.next();) {
      const auto start = starts.get<Time>(0);
      if (start == kDistantPast) {
        Statement waiting = db_.query(select_records<JobRecord>("start ISNULL"));
        diagnoser_.replace_submissions(start, pending_submissions(read_jobs(waiting)));
        continue;
      }
      std::vector<Run> merged = merge_runs(start, read_jobs(records.with(start)), capacities);
      move_to_hosts(merged, hostings_, capacities);
      diagnoser_.replace_submissions(start, submissions_of(merged));
      std::map<std::int64_t, std::vector<Run>> by_host;
      for (Run& run : merged) {
        std::int64_t& host = hosts[{run.cluster, run.node}];
        if (host == 0) host = host_id(db_, run.cluster, run.node);
        by_host[host].push_back(std::move(run));
      }
      for (const auto& [host, runs] : by_host) insert.with(start, host, Blob{pack(runs)}).next();
    }
    db_.run(mark_hosts);
  }

  void trace_stale_days() {
    const auto total = static_cast<std::size_t>(
        db_.value<std::int64_t>("SELECT count(*) FROM stale_days").value_or(0));
    std::size_t done = 0;
    for (Statement rows = db_.query("SELECT host, day FROM stale_days"); rows.next();
         report(0, 0.25, ++done, total)) {
      const auto host = rows.get<std::int64_t>(0);
      const auto day = rows.get<Time>(1);
      const std::vector<Trace> traces = trace_day(db_, host, {day, day + kDay}, settings_);
      db_.run("DELETE FROM traces WHERE host = ? AND day = ?", host, day);
      if (!traces.empty())
        db_.run("INSERT INTO traces VALUES (?, ?, ?)", host, day, Blob{pack(traces)});
    }
  }

  template <class T>
  void add_blobs(std::vector<T>& list, const std::string& sql, std::int64_t host) {
    for (Statement rows = db_.query(sql, host); rows.next();)
      std::ranges::move(unpack<std::vector<T>>(rows.get<Blob>(0).bytes), std::back_inserter(list));
  }

  template <class Record>
  void add_rows(std::vector<Record>& list, std::int64_t host) {
    Statement rows = db_.query(select_records<Record>("host = ?"), host);
    add_all(list, read_records<Record>(rows));
  }

  NodeRecords load_records(const std::vector<std::int64_t>& hosts) {
    NodeRecords records;
    for (const std::int64_t host : hosts) {
      add_blobs(records.runs, "SELECT data FROM runs WHERE host = ?", host);
      add_blobs(records.traces, "SELECT data FROM traces WHERE host = ?", host);
      add_rows(records.cards, host);
      add_rows(records.outages, host);
    }
    return records;
  }

  std::vector<Host> load_hosts() {
    std::vector<Host> hosts;
    for (Statement rows =
             db_.query("SELECT id, cluster, name, data FROM hosts JOIN host_facts ON host = id");
         rows.next();) {
      hosts.push_back({rows.get<std::int64_t>(0), rows.get<std::string>(1),
                       rows.get<std::string>(2), unpack<HostFacts>(rows.get<Blob>(3).bytes)});
    }
    return hosts;
  }

  void settle_nodes() {
    std::vector<Host> hosts = load_hosts();
    std::erase_if(hosts, [&](const Host& host) { return is_guest(host.name, hostings_); });
    const std::vector<Node> nodes = find_nodes(std::move(hosts), settings_);
    const auto ids = db_.column<std::int64_t>("SELECT id FROM nodes");
    std::set<std::int64_t> gone(ids.begin(), ids.end());
    std::size_t done = 0;
    for (const Node& node : nodes) {
      const std::string identity = pack(node);
      auto id = db_.value<std::int64_t>(
          "SELECT id FROM nodes WHERE cluster = ? AND name = ? AND identity = ?", node.cluster,
          node.name, Blob{identity});
      const auto is_stale = [&](std::int64_t host) { return stale_hosts_.contains(host); };
      if (!id || std::ranges::any_of(node.hosts, is_stale)) {
        const auto [planned, plan] = plan_again(node, identity);
        post_changed_days(planned, node, plan);
        id = planned;
      }
      gone.erase(*id);
      report(0.25, 0.85, ++done, nodes.size());
    }
    for (const std::int64_t id : gone) {
      for (const Time day : db_.column<Time>("SELECT day FROM node_days WHERE node = ?", id))
        delete_day(id, day);
      diagnoser_.forget_node(id);
      db_.run("DELETE FROM nodes WHERE id = ?", id);
    }
  }

  std::pair<std::int64_t, Plan> plan_again(const Node& node, const std::string& identity) {
    NodeRecords records = load_records(node.hosts);
    const std::vector<Trace> traces = records.traces;
    Plan plan = plan_node(node, std::move(records), settings_);
    db_.run(
        "INSERT INTO nodes (cluster, name, identity, inventory) VALUES (?1, ?2, ?3, ?4) "
        "ON CONFLICT (cluster, name) DO UPDATE SET identity = ?3, inventory = ?4",
        node.cluster, node.name, Blob{identity}, Blob{pack_inventory(plan.inventory)});
    const auto id = db_.value<std::int64_t>("SELECT id FROM nodes WHERE cluster = ? AND name = ?",
                                            node.cluster, node.name)
                        .value_or(0);
    diagnoser_.note_plan(id, plan, traces);
    return {id, std::move(plan)};
  }

  void post_changed_days(std::int64_t id, const Node& node, const Plan& plan) {
    std::vector<Time> sampled;
    std::vector<Time> stale;
    for (const std::int64_t host : node.hosts) {
      add_all(sampled, db_.column<Time>("SELECT day FROM traces WHERE host = ?", host));
      add_all(stale, db_.column<Time>("SELECT day FROM stale_days WHERE host = ?", host));
    }
    sort_unique(sampled);
    sort_unique(stale);
    std::map<Time, std::int64_t> posted;
    for (Statement rows = db_.query("SELECT day, fingerprint FROM node_days WHERE node = ?", id);
         rows.next();) {
      posted[rows.get<Time>(0)] = rows.get<std::int64_t>(1);
    }

    // A day's entries depend on its samples and its part of the plan, and on nothing else.
    for_each_day(plan, sampled, [&](Time day, const Plan& part) {
      const bool has_samples = std::ranges::binary_search(sampled, day);
      const std::string packed = pack(part);
      const std::int64_t print = fingerprint(has_samples ? packed + pack(node.hosts) : packed);
      const auto before = posted.extract(day);
      if (before && before.mapped() == print && !std::ranges::binary_search(stale, day)) return;
      const Span span{day, day + kDay};
      MeasuredDay measured = has_samples ? measure_day(db_, node.hosts, part, span, settings_)
                                         : MeasuredDay{read_meters(part, {})};
      diagnoser_.note_day(id, span, part, std::exchange(measured.profile, {}));
      save_day(id, day, print, packed, post_entries(part, measured.meters, span));
      changed_days_.insert(day);
    });
    for (const auto& [day, print] : posted) delete_day(id, day);
  }

  void save_day(std::int64_t node, Time day, std::int64_t print, const std::string& plan,
                const Page& page) {
    db_.run("INSERT OR REPLACE INTO node_days VALUES (?, ?, ?, ?, ?, ?)", node, day, print,
            Blob{pack(total_by_line(page, day))}, Blob{plan}, Blob{pack(page)});
  }

  void delete_day(std::int64_t node, Time day) {
    db_.run("DELETE FROM node_days WHERE node = ? AND day = ?", node, day);
    diagnoser_.forget_day(node, day);
    changed_days_.insert(day);
  }

  Database& db_;
  const LedgerSettings& settings_;
  const std::function<void(double)>& progress_;
  Diagnoser diagnoser_;
  Hostings hostings_;
  std::vector<std::string> labels_;
  std::set<std::int64_t> stale_hosts_;
  std::set<Time> changed_days_;
};

}  // namespace

bool is_settled(Database& database, const LedgerSettings& settings, const Thresholds& limits) {
  return derived_with(database, settings) && is_diagnosed(database, limits) &&
         std::ranges::includes(kept_labels(database), settings.label_keys) &&
         !database
              .value<bool>(
                  "SELECT 1 FROM stale_starts UNION ALL SELECT 1 FROM stale_hosts UNION ALL SELECT "
                  "1 FROM stale_days")
              .has_value();
}

bool has_other_settings(Database& database, const LedgerSettings& settings,
                        const Thresholds& limits) {
  return database
      .value<bool>(
          "SELECT settings != ? OR thresholds != ? FROM derivation, diagnosis WHERE version = ?",
          Blob{pack(settings)}, Blob{pack(limits)}, kLedgerVersion)
      .value_or(false);
}

bool is_readable(Database& database) {
  return database.value<int>("SELECT version FROM derivation").value_or(kLedgerVersion) ==
         kLedgerVersion;
}

void settle(Database& database, const LedgerSettings& settings, const Thresholds& limits,
            const std::function<void(double)>& progress) {
  if (is_settled(database, settings, limits)) return;
  Transaction transaction(database, Transaction::Mode::kWrite);
  Settler(database, settings, limits, progress).settle();
  transaction.commit();
}

void settle_afresh(Database& database, const LedgerSettings& settings, const Thresholds& limits,
                   const std::function<void(double)>& progress) {
  Transaction transaction(database, Transaction::Mode::kWrite);
  database.script("DELETE FROM derivation");
  Settler(database, settings, limits, progress).settle();
  transaction.commit();
}

}  // namespace gputally
