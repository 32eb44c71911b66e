#include "store/sqlite/rows.h"
#include "store/tables.h"

namespace gputally {

NodeId NodeTables::save(const Node& node) {
  const NodeId id = db_.column<NodeId>(
                           "INSERT INTO nodes VALUES (NULL, ?1, ?2, ?3, x'') ON CONFLICT DO UPDATE "
                           "SET identity = "
                           "?3 RETURNING id",
                           node.cluster, node.name, Blob{pack(node)})
                        .at(0);
  note({Part::kNode, id});
  return id;
}

void NodeTables::erase(NodeId node) {
  note({Part::kNode, node});
  save_clock_fit(node, std::nullopt);
  db_.run("DELETE FROM nodes WHERE id = ?", node);
}

void NodeTables::save_inventory(NodeId node, Inventory inventory) {
  note({Part::kNode, node});
  db_.run("UPDATE nodes SET inventory = ? WHERE id = ?", Blob{pack_inventory(std::move(inventory))},
          node);
}

Inventory NodeTables::inventory_of(NodeId node) {
  return unpack_inventory(
      db_.value<std::string>("SELECT inventory FROM nodes WHERE id = ?", node).value_or(""));
}

void NodeTables::read_outlines(const VisitOutline& visit) {
  for (Statement rows = db_.query(
           "SELECT id, inventory, data FROM nodes LEFT JOIN clock_fits ON node = id ORDER BY name");
       rows.next();) {
    const auto fit = rows.get<std::optional<Blob>>(2);
    visit(rows.get<NodeId>(0), unpack_outline(rows.get<Blob>(1).bytes),
          fit ? std::optional{unpack<ClockFit>(fit->bytes)} : std::nullopt);
  }
}

void NodeTables::save_clock_fit(NodeId node, const std::optional<ClockFit>& fit) {
  db_.run("DELETE FROM clock_fits WHERE node = ?", node);
  if (fit) db_.run("INSERT INTO clock_fits VALUES (?, ?)", node, Blob{pack(*fit)});
}

std::optional<NodeTables::PeriodState> NodeTables::state_of(NodeId node, Time period) {
  Statement row =
      db_.query("SELECT reach, claimed_on, matched_on FROM periods WHERE node = ? AND period = ?",
                node, period);
  if (!row.next()) return std::nullopt;
  return PeriodState{row.get<Time>(0), row.get<std::int64_t>(1),
                     row.get<std::optional<std::int64_t>>(2)};
}

std::optional<Summary> NodeTables::summary_of(NodeId node, Time period) {
  return unpack_first<Summary>(
      db_.query("SELECT summary FROM periods WHERE node = ? AND period = ?", node, period));
}

std::optional<NodePlan> NodeTables::claims_of(NodeId node, Time period) {
  return unpack_first<NodePlan>(
      db_.query("SELECT claims FROM periods WHERE node = ? AND period = ?", node, period));
}

std::optional<NodePlan> NodeTables::matches_of(NodeId node, Time period) {
  return unpack_first<NodePlan>(db_.query(
      "SELECT ifnull(matches, claims) FROM periods WHERE node = ? AND period = ?", node, period));
}

void NodeTables::read_plans(NodeId node, Span span, Time matched_until,
                            const std::function<void(const NodePlan&)>& visit) {
  Statement rows = db_.query(
      "SELECT iif(period < ?, ifnull(matches, claims), claims) FROM periods WHERE node = ? AND "
      "period < ? AND reach > ? ORDER BY period",
      matched_until, node, span.to, span.from);
  while (rows.next()) visit(unpack<NodePlan>(rows.get<Blob>(0).bytes));
}

std::vector<std::optional<ClockFit>> NodeTables::period_clock_fits(NodeId node) {
  return unpack_each<std::optional<ClockFit>>(
      db_.query("SELECT clock_fit FROM periods WHERE node = ? AND clock_fit NOTNULL", node));
}

void NodeTables::save_claims(NodeId node, Time period, std::int64_t inputs, const Claims& claims) {
  db_.run(
      "INSERT INTO periods (node, period, reach, claimed_on, summary, claims) VALUES (?1, ?2, ?3, "
      "?4, ?5, ?6) ON CONFLICT DO UPDATE SET reach = ?3, claimed_on = ?4, summary = ?5, claims = "
      "?6",
      node, period, claims.reach, inputs, Blob{pack(claims.summary)}, Blob{pack(claims.plan)});
}

void NodeTables::save_matches(NodeId node, Time period, std::int64_t inputs,
                              const NodePlan* matches) {
  const std::string packed = matches != nullptr ? pack(*matches) : "";
  db_.run(
      "UPDATE periods SET matched_on = ?, matches = nullif(?, x'') WHERE node = ? AND period = ?",
      inputs, Blob{packed}, node, period);
}

void NodeTables::save_period_clock_fit(NodeId node, Time period,
                                       const std::optional<ClockFit>& fit) {
  db_.run("UPDATE periods SET clock_fit = ? WHERE node = ? AND period = ?", Blob{pack(fit)}, node,
          period);
}

bool NodeTables::erase_periods(NodeId node, Span periods) {
  return !db_.column<int>(
                 "DELETE FROM periods WHERE node = ? AND period >= ? AND period < ? RETURNING 1",
                 node, periods.from, periods.to)
              .empty();
}

}  // namespace gputally
