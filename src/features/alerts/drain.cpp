#include <fmt/format.h>

#include <algorithm>

#include "base/hostlist.h"
#include "base/json.h"
#include "base/text.h"
#include "derive/job_reader.h"
#include "derive/stored_ledger.h"
#include "features/findings/findings.h"
#include "features/findings/triage.h"
#include "features/operations.h"
#include "model/schedulers.h"
#include "sources/kubernetes/node_control.h"
#include "sources/slurm/node_control.h"
#include "store/audit_log.h"

namespace gputally {
namespace {

constexpr std::string_view kOurDrain = "gputally: ";
constexpr std::size_t kLongestDrainReason = 200;

constexpr auto kDrainedNode = Parameter{"node", "", "The node"}.spelt("node").required();
constexpr Parameter kBecauseOf{"finding", "ID",
                               "The finding to give as the reason (default: its latest fault)"};
constexpr Parameter kDrainReason{"reason", "TEXT", "Or a reason of your own"};
constexpr auto kUndoDrain = a_switch("undo", "Give the node back to its scheduler");
constexpr auto kReallyDrain =
    a_switch("yes", "Do it. Without this, it only shows what would happen");
constexpr auto kInSlurm =
    a_switch("slurm", "Drain it in Slurm (default: the scheduler that the settings follow)");
constexpr auto kInKubernetes = a_switch("kubernetes", "Cordon it in Kubernetes");

struct Drain {
  bool done = false;
  bool undoes = false;
  std::string scheduler;
  NodeSight node;
  std::string reason;
  std::string finding;
  std::vector<std::string> jobs;
};

std::string verb_of(const Drain& drain) {
  return std::string(drain.undoes ? "un" : "") + (drain.scheduler == kSlurm ? "drain" : "cordon");
}

// Returns the scheduler that has the node.
std::unique_ptr<NodeControl> find_node(Drain& drain, const Call& call, const std::string& name,
                                       bool is_server) {
  const Arguments& arguments = call.arguments;
  const bool is_chosen = arguments.is_on(kInSlurm) || arguments.is_on(kInKubernetes);
  // A server acts only through the schedulers that it follows.
  const auto is_asked = [&](const Parameter& flag, bool follows) {
    return is_chosen ? arguments.is_on(flag) && (follows || !is_server) : follows;
  };
  std::map<std::string, std::unique_ptr<NodeControl>> asked;
  if (is_asked(kInSlurm, call.live.slurm.follow)) asked[kSlurm] = slurm_nodes(call.live.slurm);
  if (is_asked(kInKubernetes, call.live.kubernetes.follow))
    asked[kKubernetes] = kubernetes_nodes(call.live.kubernetes);
  if (asked.empty())
    throw UsageError("there is no scheduler to ask",
                     is_server ? "the server must follow the node's scheduler"
                               : "add --slurm or --kubernetes, or ask a server with --server");
  for (const auto& [scheduler, control] : asked) {
    const std::optional<NodeSight> node = control->look_at(name);
    if (node && !drain.scheduler.empty())
      throw UsageError("both schedulers have a node " + quote(name), "add --slurm or --kubernetes");
    if (node) std::tie(drain.scheduler, drain.node) = std::tie(scheduler, *node);
  }
  if (drain.scheduler.empty())
    throw NotFound("the scheduler has no node " + quote(name),
                   "give one node, as the scheduler names it");
  return std::move(asked[drain.scheduler]);
}

// Sets the finding, the reason and the jobs, and returns the cluster's name in the books.
std::string consult_books(Drain& drain, Snapshot& snapshot, const Call& call) {
  const std::string cluster =
      JobReader(snapshot, call.config.ledger).cluster_called(drain.node.cluster);
  const auto is_here = [&](const std::string& in_cluster, const std::string& node) {
    return (cluster.empty() || in_cluster == cluster) &&
           short_host_name(node) == short_host_name(drain.node.name);
  };
  const auto is_of_node = [&](const Finding& finding) {
    return std::ranges::any_of(
        finding.cards, [&](const DeviceName& card) { return is_here(finding.cluster, card.node); });
  };
  for (const auto& [id, node] : snapshot.nodes()) {
    if (is_here(node.cluster, node.name))
      add_all(drain.jobs, snapshot.jobs_on(id, {call.now - kSilentAfter, kDistantFuture}));
  }
  std::erase(drain.jobs, "");
  StoredLedger ledger(snapshot);
  Query recent = call.query;
  recent.from = call.now - kDay;
  std::vector<Finding> causes;
  if (call.arguments.has(kBecauseOf)) {
    causes = {finding_called(snapshot, call, call.arguments.text(kBecauseOf))};
    if (!is_of_node(causes.front()))
      throw UsageError("that finding is not about the scheduler's node " + quote(drain.node.name),
                       "check the node, and its cluster");
  } else if (drain.reason.empty() && !drain.undoes) {
    causes = select_stored_findings(snapshot, ledger,
                                    {recent, {}, {"fault"}, {"open", "acknowledged", "snoozed"}});
    std::erase_if(causes, std::not_fn(is_of_node));
    if (causes.empty())
      throw UsageError("the node has had no fault in the last day", "give --reason, or --finding");
  }
  if (causes.empty()) return cluster;
  const Finding& cause = *std::ranges::max_element(
      causes, {}, [](const Finding& one) { return std::pair{one.rule == "xid", one.span.to}; });
  drain.finding = cause.id;
  drain.reason = fmt::format(
      "{} (finding {}): {}", cause.rule, cause.id,
      drain.reason.empty() ? before(cause.evidence, ". ") : std::string_view(drain.reason));
  return cluster;
}

Drain drain_node(OperationHost& host, const Call& call) {
  const Arguments& arguments = call.arguments;
  Drain drain{.done = arguments.is_on(kReallyDrain),
              .undoes = arguments.is_on(kUndoDrain),
              .reason = to_utf8(trim(arguments.text(kDrainReason)))};
  const std::unique_ptr<NodeControl> control =
      find_node(drain, call, to_utf8(arguments.text(kDrainedNode)), host.is_server());
  const NodeSight& node = drain.node;
  const std::string why = node.reason.empty() ? "" : ": " + node.reason;
  if (node.is_drained != drain.undoes)
    throw UsageError(drain.undoes ? node.name + " is in service"
                                  : node.name + " is out of service already" + why,
                     "there is nothing to do");
  if (drain.undoes && !node.reason.starts_with(kOurDrain))
    throw UsageError(fmt::format("someone else took {} out of service{}", node.name, why),
                     "give it back with the scheduler's own command");
  static_cast<void>(host.catch_up());
  const std::string cluster = consult_books(drain, *host.store().snapshot(), call);
  drain.reason = drain.undoes ? node.reason
                              : std::string(kOurDrain) +
                                    printable(to_utf8(drain.reason.substr(0, kLongestDrainReason)));
  if (!drain.done) return drain;

  // Opening the log first shows that it can be written.
  AuditLog log(host.store());
  drain.undoes ? control->undrain(node) : control->drain(node, drain.reason);
  log.add({.time = clock_now(),
           .event = drain.undoes ? AuditEvent::kNodeUndrained : AuditEvent::kNodeDrained,
           .subject = "node " + node.name,
           .cluster = cluster,
           .detail = drain.reason,
           .by = call.caller.name,
           .evidence = to_line({{"node", node.name},
                                {"scheduler", drain.scheduler},
                                {"finding", or_null(drain.finding).value},
                                {"keys", {{"node", Json::array({node.name})}}}})});
  return drain;
}

void add_fields(Fields& out, const Drain& drain, const View& /*view*/) {
  out.add({{"done", drain.done},
           {"action", verb_of(drain)},
           {"scheduler", drain.scheduler},
           {"node", drain.node.name},
           {"reason", drain.reason},
           {"finding", or_null(drain.finding)},
           {"jobs", drain.jobs}});
}

std::string render_table(const Drain& drain, const View& /*view*/) {
  Screen screen(false);
  screen.add_paragraph("", drain.done
                               ? fmt::format("{} is {}ed.", drain.node.name, verb_of(drain))
                               : fmt::format("This would {} {}.", verb_of(drain), drain.node.name));
  screen.add_paragraph(drain.undoes ? "  It was out for: " : "  Reason: ", drain.reason);
  if (!drain.undoes)
    screen.add_paragraph(
        "  ", "No new job starts there." +
                  (drain.jobs.empty() ? "" : " These go on running: " + some_of(drain.jobs) + "."));
  if (!drain.done) screen.add("Nothing was changed. To do it, add --yes.");
  return screen.text();
}

Act<Drain> prepare_drain(const Call& call) {
  return [&call](OperationHost& host) { return drain_node(host, call); };
}

}  // namespace

Operations drain_operations() {
  return {acting<Drain>(
      prepare_drain,
      {
          .command = "drain",
          .summary = "Keep new jobs off a node, in Slurm or Kubernetes",
          .help = R"(The jobs that run there go on. gputally never drains a node by itself.

Examples:
  gputally drain gpu01 --slurm
  gputally drain gpu01 --slurm --yes
  gputally drain gpu01 --slurm --undo --yes)",
          .route = {"POST", "/api/v1/drain", "drain", "Drain"},
          .right = Right::kAdmin,
          .parameters = {kDrainedNode, kBecauseOf, kDrainReason, kUndoDrain, kReallyDrain, kInSlurm,
                         kInKubernetes},
      })};
}

}  // namespace gputally
