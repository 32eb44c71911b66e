#include "app/findings.h"

#include <vector>

#include "app/bench.h"
#include "app/caveats.h"
#include "app/importer.h"
#include "app/report.h"
#include "diagnose/diagnose.h"
#include "store/findings.h"
#include "store/stored_ledger.h"

namespace gputally {
namespace {

bool passes(const std::vector<Filter>& where, const Finding& finding) {
  const bool held = finding.holder != Holder{};
  Line line{.place = {.cluster = finding.cluster},
            .tenure = held ? Tenure::kHeld : Tenure::kUnheld,
            .holder = finding.holder,
            .grade = finding.grade};
  if (finding.cards.empty()) return passes(where, line);
  return std::ranges::any_of(finding.cards, [&](const DeviceName& card) {
    line.place = {finding.cluster, card.node, card.gpu, card.gpu_model};
    return passes(where, line);
  });
}

bool is_among(std::string_view name, const std::vector<std::string>& choices) {
  return choices.empty() || std::ranges::count(choices, name) > 0;
}

}  // namespace

std::vector<Finding> select_findings(Database& database, const FindingsQuery& request,
                                     const std::filesystem::path& folder) {
  const Query& query = request.query;
  const Span range{query.from.value_or(kDistantPast), query.to.value_or(kDistantFuture)};
  std::vector<Finding> findings = load_findings(database, range);
  doubt_shifted(findings);
  if (is_among(kSlowCard, request.rules)) add_all(findings, bench_findings(folder, range));
  std::erase_if(findings, [&](const Finding& finding) {
    return !is_among(finding.rule, request.rules) ||
           !is_among(name_of(finding.severity), request.severities) ||
           !passes(query.where, finding);
  });
  std::ranges::sort(findings, [](const Finding& a, const Finding& b) {
    return std::tie(b.lost, a.severity, b.affected, a.span, a.rule, a.cluster, a.holder, a.cards) <
           std::tie(a.lost, b.severity, a.affected, b.span, b.rule, b.cluster, b.holder, b.cards);
  });
  return findings;
}

FindingsReport make_findings(Store& store, const Config& config, const FindingsQuery& request,
                             Time now) {
  FindingsReport report{.rate = config.rate, .zone = request.query.zone};
  if (const auto outdated = bring_up_to_date(store, config)) report.warnings.push_back(*outdated);
  StoredLedger ledger(store.database());
  report.findings = select_findings(store.database(), request, store.folder());

  // What makes the books doubtful may be why a finding is missing.
  Report whole{.query = request.query, .made_at = now};
  whole.query.by.clear();
  whole.books = make_books(ledger, whole.query);
  add_all(report.warnings, caveats_of(whole, ledger));
  return report;
}

std::string owner_of(const Holder& holder) {
  const std::string& team = holder.project.empty() ? holder.tenant : holder.project;
  return holder.user.empty() || team.empty() ? holder.user + team : holder.user + " in " + team;
}

std::string first_node(const Finding& finding) {
  return finding.cards.empty() ? "" : finding.cards.front().node;
}

std::vector<int> gpus_on_first_node(const Finding& finding) {
  std::vector<int> gpus;
  for (const DeviceName& card : finding.cards) {
    if (card.gpu && card.node == finding.cards.front().node) gpus.push_back(*card.gpu);
  }
  sort_unique(gpus);
  return gpus;
}

std::vector<std::string> card_names(const Finding& finding) {
  std::vector<std::string> names;
  for (const DeviceName& card : finding.cards) names.push_back(card.gpu ? card.text() : card.node);
  return names;
}

}  // namespace gputally
