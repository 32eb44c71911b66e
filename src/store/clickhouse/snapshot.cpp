#include "store/clickhouse/snapshot.h"

#include <fmt/core.h>

#include "store/audit_log.h"
#include "store/clickhouse/entry_reader.h"
#include "store/sqlite/rows.h"

namespace gputally {

ClickHouseSnapshot::ClickHouseSnapshot(Shards& shards, const Logs& logs, Store::Bills bills)
    : shards_(shards),
      logs_(logs),
      closed_months_(bills == Store::Bills::kWith ? logs.months(OpenMode::kRead) : nullptr),
      ledger_(shards) {}

RecordReader& ClickHouseSnapshot::records() {
  return records_ ? *records_ : records_.emplace(shards_);
}

const std::vector<Node>& ClickHouseSnapshot::node_list() {
  if (nodes_) return *nodes_;
  std::vector<Node> nodes;
  ledger_.query(NodeRow::kTable, "identity, host_clusters, host_names", "1", "",
                [&](BinaryRows& row) {
                  Node& node = nodes.emplace_back(row.take<Packed<Node>>().unpacked());
                  const auto clusters = row.take<std::vector<std::string>>();
                  const auto names = row.take<std::vector<std::string>>();
                  for (std::size_t at = 0; at < node.hosts.size(); ++at) {
                    hosts_.emplace_back(clusters.at(at), names.at(at));
                    node.hosts[at] = std::ssize(hosts_);
                  }
                });
  std::ranges::sort(nodes, {}, [](const Node& node) { return std::tie(node.cluster, node.name); });
  return nodes_.emplace(std::move(nodes));
}

NodeId ClickHouseSnapshot::id_of(const std::string& cluster, const std::string& node) {
  const std::vector<Node>& all = node_list();
  const auto found =
      std::ranges::lower_bound(all, std::tie(cluster, node), {},
                               [](const Node& one) { return std::tie(one.cluster, one.name); });
  if (found == all.end() || found->cluster != cluster || found->name != node)
    throw DamagedStore("the ledger has rows of a node that it lacks");
  return found - all.begin() + 1;
}

std::string ClickHouseSnapshot::is_node(NodeId node) {
  const Node& one = node_list().at(static_cast<std::size_t>(node - 1));
  return fmt::format("cluster = {} AND node = {}", sql(one.cluster), sql(one.name));
}

std::string ClickHouseSnapshot::is_node_of_job(const std::string& job) {
  if (job.empty()) return "1";
  const auto parts = among_in_parts(
      "node", ledger_.distinct<std::string>(PlacementRow::kTable, "node", "job = " + sql(job)));
  return parts.empty() ? "node != node" : parts.size() == 1 ? parts.front() : "1";
}

std::string ClickHouseSnapshot::is_detail(std::string_view kind, Span span) {
  std::string condition =
      fmt::format("kind = '{}' AND `to` > {} AND `from` < {}", kind, sql(span.from), sql(span.to));
  // The table is in order of `to`, so this spares reading the later days.
  if (kind == DetailRow::kPlan || kind == DetailRow::kProfile || kind == DetailRow::kUnallocated)
    condition += " AND `to` <= " + sql(ceil_to(span.to, kDay));
  return condition;
}

std::map<NodeId, Node> ClickHouseSnapshot::nodes() {
  std::map<NodeId, Node> all;
  for (const Node& node : node_list()) all.emplace_hint(all.end(), std::ssize(all) + 1, node);
  return all;
}

std::map<HostId, std::string> ClickHouseSnapshot::host_names() {
  node_list();
  std::map<HostId, std::string> names;
  for (const auto& [cluster, name] : hosts_)
    names.emplace_hint(names.end(), std::ssize(names) + 1, name);
  return names;
}

const std::vector<Outline>& ClickHouseSnapshot::outlines() {
  if (outlines_) return *outlines_;
  std::vector<Outline> all;
  ledger_.query(NodeRow::kTable, "outline", "1", "",
                [&](BinaryRows& row) { all.push_back(row.take<Packed<Outline>>().unpacked()); });
  std::ranges::sort(all, {}, [](const Outline& one) { return std::tie(one.cluster, one.node); });
  return outlines_.emplace(std::move(all));
}

const std::vector<Inventory>& ClickHouseSnapshot::inventories() {
  if (inventories_) return *inventories_;
  std::vector<Inventory> all;
  ledger_.query(NodeRow::kTable, "inventory", "1", "", [&](BinaryRows& row) {
    all.push_back(unpack_inventory(row.take<std::string_view>()));
  });
  std::ranges::sort(all, {}, [](const Inventory& one) { return std::tie(one.cluster, one.node); });
  return inventories_.emplace(std::move(all));
}

std::vector<Card> ClickHouseSnapshot::cards_of(NodeId node) {
  return unpack_cards(rows_of(node, "1", node_rows_).at(0).inventory);
}

void ClickHouseSnapshot::read_entries(Span span, Detail detail, const std::string& job,
                                      const VisitPage& visit) {
  // One job's few nodes are quicker to read than the sums of all jobs.
  if (detail <= (job.empty() ? Detail::kJobs : Detail::kRollup))
    return read_entry_pages(
        ledger_, {detail == Detail::kJobs ? EntryRow::kByJob : EntryRow::kByUser, span, detail},
        visit);
  read_entry_pages(
      ledger_,
      {EntryRow::kTable, span, Detail::kDays, detail == Detail::kQuarters, is_node_of_job(job)},
      visit);
}

void ClickHouseSnapshot::read_quarters(Span span, Detail lines, const std::string& job,
                                       const VisitPage& visit) {
  read_entry_pages(ledger_,
                   {EntryRow::kTable, span, lines, true,
                    fmt::format("`from` < {} AND `from` + quarters * {} > {} AND {}", sql(span.to),
                                kQuarter.count(), sql(span.from), is_node_of_job(job))},
                   visit);
}

void ClickHouseSnapshot::read_plans(Span span, const std::string& job, const VisitPlan& visit) {
  std::vector<DetailRow> plans =
      ledger_.select<DetailRow>(is_detail(DetailRow::kPlan, span) + " AND " + is_node_of_job(job));
  std::ranges::sort(plans, {},
                    [](const DetailRow& row) { return std::tie(row.span, row.cluster, row.node); });
  for (const DetailRow& row : plans) {
    const NodeId id = id_of(row.cluster, row.node);
    visit(id, node_list()[static_cast<std::size_t>(id - 1)], unpack<NodePlan>(row.data));
  }
}

void ClickHouseSnapshot::read_unallocated_sums(Span span, const VisitPage& visit) {
  read_entry_pages(ledger_, {EntryRow::kUnallocated, span, Detail::kRollup}, visit);
}

void ClickHouseSnapshot::read_unallocated(
    Span span, const std::function<void(const UnallocatedCauses&)>& visit) {
  std::vector<DetailRow> days = ledger_.select<DetailRow>(is_detail(DetailRow::kUnallocated, span));
  std::ranges::sort(days, {}, [](const DetailRow& row) { return std::tie(row.span, row.cluster); });
  for (const DetailRow& row : days) visit(unpack<UnallocatedCauses>(row.data));
}

std::map<Time, std::vector<JobHash>> ClickHouseSnapshot::job_hashes(Span span) {
  std::map<Time, std::vector<JobHash>> by_day;
  ledger_.query(EntryRow::kByJob, "DISTINCT day, job",
                is_within("day", {floor_to(span.from, kDay), span.to}), "", [&](BinaryRows& row) {
                  std::vector<JobHash>& hashes = by_day[row.take<Time>()];
                  hashes.push_back(hash_of_job(row.take<std::string_view>()));
                });
  for (auto& [day, hashes] : by_day) sort_unique(hashes);
  return by_day;
}

std::map<std::string, Spans> ClickHouseSnapshot::recorded_days(Span span) {
  std::map<std::string, Spans> days;
  ledger_.query(DetailRow::kTable, "DISTINCT cluster, `from`, `to`",
                is_detail(DetailRow::kPlan, span), "", [&](BinaryRows& row) {
                  Spans& own = days[row.take<std::string>()];
                  own.push_back({row.take<Time>(), row.take<Time>()});
                });
  for (auto& [cluster, own] : days) own = unite(std::move(own));
  return days;
}

std::vector<StrayDay> ClickHouseSnapshot::stray_days() {
  std::vector<StrayDay> days;
  for (const DetailRow& row : ledger_.select<DetailRow>(is_detail(DetailRow::kStrayDay, kAllTime)))
    days.push_back({row.node, row.span.from});
  std::ranges::sort(days, {}, [](const StrayDay& one) { return std::tie(one.day, one.node); });
  return days;
}

EncodedSamples ClickHouseSnapshot::samples_near(std::span<const HostId> hosts, Span span) {
  EncodedSamples samples;
  for (const HostId host : hosts) {
    const auto& [cluster, name] = hosts_.at(static_cast<std::size_t>(host - 1));
    records().add_samples_near(samples, cluster, name, span);
  }
  return samples;
}

Profile ClickHouseSnapshot::profile_of(NodeId node, Time day) {
  const auto& rows = rows_of(node, is_detail(DetailRow::kProfile, {day, day + kDay}), details_);
  return rows.empty() ? Profile{} : unpack<Profile>(rows.front().data);
}

std::vector<Time> ClickHouseSnapshot::profile_days(NodeId node, Span span) {
  return ledger_.distinct<Time>(DetailRow::kTable, "`from`",
                                is_detail(DetailRow::kProfile, span) + " AND " + is_node(node));
}

std::vector<SignalSeries> ClickHouseSnapshot::job_signals(const std::string& job, Span span) {
  return records().signals(fmt::format("job = {} AND {}", sql(job), is_within("time", span)));
}

std::vector<SignalSeries> ClickHouseSnapshot::node_signals(const std::string& short_node,
                                                           Span span) {
  return records().signals(
      fmt::format("job = '' AND short_node = {} AND {}", sql(short_node), is_within("time", span)));
}

std::vector<std::string> ClickHouseSnapshot::node_signal_names(const std::string& short_node) {
  return shards_.gather<std::string>(
      fmt::format("SELECT DISTINCT name FROM {} WHERE job = '' AND short_node = {}",
                  shards_.table(SignalRow::kTable), sql(short_node)));
}

ClosedMonths& ClickHouseSnapshot::closed_months() {
  check_invariant(closed_months_ != nullptr, "an operation that reads bills says so");
  return *closed_months_;
}

std::vector<AuditEntry> ClickHouseSnapshot::triage() {
  return AuditLog(logs_, OpenMode::kRead).triage();
}

std::vector<std::string> ClickHouseSnapshot::bench_results(Span span) {
  return logs_.bench(OpenMode::kRead)->results_in(span);
}

}  // namespace gputally
