#include "store/clickhouse/pieces.h"

#include <fmt/core.h>

#include "store/codec/entry_columns.h"
#include "store/sqlite/rows.h"

namespace gputally {
namespace {

class PieceMaker {
 public:
  PieceMaker(Database& database, const LedgerPart& part) : db_(database), part_(part) {}

  Pieces make() && {
    using Kind = LedgerPart::Kind;
    if (Statement row = db_.query("SELECT cluster, name FROM nodes WHERE id = ?", part_.node);
        row.next())
      std::tie(cluster_, node_) = std::pair{row.get<std::string>(0), row.get<std::string>(1)};
    switch (part_.kind) {
      case Kind::kClusters: add_clusters(); break;
      case Kind::kNode: add_node(); break;
      case Kind::kEntries: add_entries(); break;
      case Kind::kProfile: add_profile(); break;
      case Kind::kSums: add_sums(); break;
      case Kind::kUnallocated: add_unallocated(); break;
      case Kind::kRuns: add_runs(); break;
      case Kind::kPlacements: add_placements(); break;
      case Kind::kDiagnosis: add_diagnosis(); break;
    }
    return std::move(pieces_);
  }

 private:
  template <class Row>
  LedgerPiece& add(const Row& row, std::int64_t slot = 0, std::string_view table = Row::kTable) {
    LedgerPiece& piece = pieces_[{table, slot}];
    piece.columns = &column_list<Versioned<Row>>();
    put_row(piece.rows.emplace_back(), row);
    return piece;
  }

  void add_detail(std::string_view kind, std::string cluster, Span span, std::string data) {
    add(DetailRow{std::string(kind), std::move(cluster), node_, part_.job, span, std::move(data)});
  }

  void add_page(std::string_view table, std::string_view blob, auto&& slot_of) {
    const auto page = unpack<Page>(blob);
    for (const Entry& entry : page.entries) {
      const EntryRow row{part_.time, page.lines.at(entry.line), entry};
      add(row, slot_of(row), table).day = part_.time;
    }
  }

  [[nodiscard]] Span day() const { return {part_.time, part_.time + kDay}; }

  Statement of_subject(const std::string& columns, std::string_view table) {
    return db_.query(fmt::format("SELECT {} FROM {} WHERE job = ? AND node = ?", columns, table),
                     part_.job, part_.node);
  }

  void add_clusters() {
    for (Statement rows = db_.query("SELECT cluster, data FROM histories"); rows.next();)
      add_detail(DetailRow::kCoverage, rows.get<std::string>(0), {}, rows.get<std::string>(1));
    for (Statement rows =
             db_.query("SELECT cluster, name, day FROM stray_traces JOIN hosts ON id = host");
         rows.next();)
      add(DetailRow{std::string(DetailRow::kStrayDay),
                    rows.get<std::string>(0),
                    rows.get<std::string>(1),
                    "",
                    {rows.get<Time>(2), rows.get<Time>(2) + kDay}},
          1);
  }

  void add_node() {
    Statement stored = db_.query("SELECT identity, inventory FROM nodes WHERE id = ?", part_.node);
    if (!stored.next()) return;
    NodeRow row{.cluster = cluster_,
                .node = node_,
                .identity = {stored.get<std::string>(0)},
                .inventory = stored.get<std::string>(1)};
    row.outline = Packed<Outline>::of(unpack_outline(row.inventory));
    for (const HostId id : row.identity.unpacked().hosts) {
      Statement host = db_.query("SELECT cluster, name FROM hosts WHERE id = ?", id);
      host.next();
      row.host_clusters.push_back(host.get<std::string>(0));
      row.host_names.push_back(host.get<std::string>(1));
    }
    add(row);
  }

  void add_entries() {
    Statement row = db_.query("SELECT plan, entries FROM node_days WHERE day = ? AND node = ?",
                              part_.time, part_.node);
    if (!row.next()) return;
    add_detail(DetailRow::kPlan, cluster_, day(), row.get<std::string>(0));
    add_page(EntryRow::kTable, row.get<Blob>(1).bytes,
             [](const EntryRow& one) { return (one.entry.from - one.day) / kHour; });
  }

  void add_profile() {
    if (auto blob = load_profile(db_, part_.node, part_.time))
      add_detail(DetailRow::kProfile, cluster_, day(), std::move(*blob));
  }

  void add_sums() {
    constexpr JobHash kSlots = 16'384;
    const auto blob_in = [&](const std::string& table) {
      return db_.value<std::string>("SELECT data FROM " + table + " WHERE day = ?", part_.time);
    };
    if (const auto by_job = blob_in("job_rollup")) {
      for (const std::string_view page : pages_of_job_sums(*by_job))
        add_page(EntryRow::kByJob, page,
                 [](const EntryRow& one) { return hash_of_job(one.line.holder.job) % kSlots; });
    }
    if (const auto by_user = blob_in("rollup"))
      add_page(EntryRow::kByUser, *by_user, [](const EntryRow&) { return 0; });
    for (Statement rows = db_.query("SELECT * FROM rollup_hours WHERE day = ?", part_.time);
         rows.next();) {
      DailyHoursRow row{part_.time};
      int column = 1;
      for (std::string& key : row.keys) rows.read(column++, key);
      for (double& hours : row.hours) rows.read(column++, hours);
      add(row, fingerprint(row.keys.front()));
    }
  }

  void add_unallocated() {
    for (Statement rows =
             db_.query("SELECT cluster, rollup, data FROM vacancies WHERE day = ?", part_.time);
         rows.next();) {
      add_page(EntryRow::kUnallocated, rows.get<Blob>(1).bytes, [](const EntryRow&) { return 0; });
      add_detail(DetailRow::kUnallocated, rows.get<std::string>(0), day(),
                 rows.get<std::string>(2));
    }
  }

  void add_runs() {
    for (const Submission& job : unpack_each<Submission>(db_.query(
             "SELECT data FROM submissions WHERE start = ? ORDER BY rowid", part_.time))) {
      RunRow row{.job = job, .last_seen = std::max(job.wait.to, job.run.value_or(Span{}).to)};
      if (job.run) std::tie(row.start, row.end) = Span::fields(*job.run);
      add(row);
    }
  }

  void add_placements() {
    Statement row = of_subject(R"("from", "to", data, attributions)", "stays");
    if (!row.next()) return;
    const Span extent{row.get<Time>(0), row.get<Time>(1)};
    for (const JobPlacement& placement : unpack<std::vector<JobPlacement>>(row.get<Blob>(2).bytes))
      add(PlacementRow{cluster_, node_, placement, extent});
    if (auto blob = row.get<std::optional<std::string>>(3))
      add_detail(DetailRow::kAttributions, cluster_, extent, std::move(*blob));
  }

  void add_diagnosis() {
    for (const Finding& finding : unpack_lists<Finding>(of_subject("data", "findings"))) {
      FindingRow row{finding};
      std::apply([&](const auto&... fields) { (pack_into(row.details, fields), ...); },
                 FindingRow::details_of(finding));
      add(row);
    }
    for (Statement rows = of_subject(kUsageColumns, "usages"); rows.next();)
      add(UsageRow{usage_in(rows), holder_in(rows, kHolderOfUsage)});
    for (Statement rows = of_subject(R"("from", "to", data)", "conducts"); rows.next();)
      add_detail(DetailRow::kActivity, unpack<RunActivity>(rows.get<Blob>(2).bytes).cluster,
                 {rows.get<Time>(0), rows.get<Time>(1)}, rows.get<std::string>(2));
    for (Statement rows = of_subject(R"(cluster, project, "from", "to", model)", "served_runs");
         rows.next();)
      add(ServedRunRow{{part_.job,
                        0,
                        rows.get<std::string>(0),
                        rows.get<std::string>(1),
                        {rows.get<Time>(2), rows.get<Time>(3)},
                        rows.get<std::string>(4)},
                       part_.node > 0 ? std::optional{node_} : std::nullopt});
  }

  Database& db_;
  const LedgerPart& part_;
  std::string cluster_;  // These two are of the part's node, if it has one.
  std::string node_;
  Pieces pieces_;
};

}  // namespace

Pieces pieces_of(Database& workspace, const LedgerPart& part) {
  return PieceMaker(workspace, part).make();
}

std::string select_every_part() {
  using Kind = LedgerPart::Kind;
  std::string query;
  for (const auto& [kind, rest] : {std::pair{Kind::kClusters, "0, 0, ''"},
                                   {Kind::kNode, "id, 0, '' FROM nodes"},
                                   {Kind::kEntries, "node, day, '' FROM node_days"},
                                   {Kind::kProfile, "node, day, '' FROM profiles"},
                                   {Kind::kSums, "0, day, '' FROM rollup"},
                                   {Kind::kUnallocated, "0, day, '' FROM vacancies"},
                                   {Kind::kRuns, "0, start, '' FROM submissions"},
                                   {Kind::kPlacements, "node, 0, job FROM stays"},
                                   {Kind::kDiagnosis, "node, 0, job FROM findings"},
                                   {Kind::kDiagnosis, "node, 0, job FROM usages"},
                                   {Kind::kDiagnosis, "node, 0, job FROM conducts"},
                                   {Kind::kDiagnosis, "node, 0, job FROM served_runs"}})
    query += fmt::format("{}SELECT {}, {}", query.empty() ? "" : " UNION ALL ",
                         static_cast<int>(kind), rest);
  return query;
}

}  // namespace gputally
