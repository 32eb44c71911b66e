#include "features/findings/triage.h"

#include <fmt/format.h>

#include <map>

#include "base/json.h"
#include "base/text.h"
#include "derive/stored_ledger.h"
#include "diagnose/ownership.h"
#include "features/findings/findings.h"
#include "features/reclaim/audit.h"
#include "features/values.h"
#include "store/audit_log.h"

namespace gputally {
namespace {

constexpr std::size_t kLongestNote = 500;
constexpr std::string_view kWrong = "wrong";

constexpr auto kFindingId =
    Parameter{"id", "", "The finding, as `findings` shows it"}.spelt("id").required();
constexpr Parameter kNote{"reason", "TEXT", "Why, for the next person who looks"};
constexpr auto kSnoozeFor = Parameter{"for", "LENGTH", "How long, such as 4h"}.required();
constexpr auto kIsWrong =
    a_switch("wrong", "The finding is mistaken. This counts against its rule's precision");

std::string subject_for(const std::string& id) { return "finding " + id; }

std::string evidence_for(const std::string& id, const std::string& rule) {
  return to_line({{"finding", id}, {"rule", rule}});
}

template <AuditEvent Event>
Act<AuditReport> prepare_triage(const Call& call) {
  const Arguments& arguments = call.arguments;
  AuditEntry entry{.time = call.now,
                   .event = Event,
                   .reason = std::string(arguments.is_on(kIsWrong) ? kWrong : ""),
                   .detail = to_utf8(trim(arguments.text(kNote))),
                   .by = call.caller.name};
  // People write `--reason wrong` for `--wrong`.
  if (Event == AuditEvent::kDismissed && lowercase(entry.detail) == kWrong) entry.reason = kWrong;
  const bool needs_reason =
      Event == AuditEvent::kSnoozed || (Event == AuditEvent::kDismissed && entry.reason.empty());
  if ((needs_reason && entry.detail.empty()) || entry.detail.size() > kLongestNote)
    throw UsageError("it needs a reason, of up to 500 bytes", "give one with --reason");
  if (const std::string length = arguments.text(kSnoozeFor); !length.empty()) {
    if (is_digit(length.back())) throw UsageError("--for has no unit", "write it as 4h or 2d");
    entry.until = ceil_to(call.now + *duration_flag("--for", length), kSecond);
  }
  return [&call, entry](OperationHost& host) mutable {
    static_cast<void>(host.catch_up());
    const Finding finding =
        finding_called(*host.store().snapshot(), call, call.arguments.text(kFindingId));
    // Otherwise a job's user could silence the operators' alert about the GPU under it.
    if (!call.caller.is_admin && (finding.severity == Severity::kFault || !finding.parts.empty()))
      throw Forbidden("this finding is about more than your own job", "ask an administrator");
    entry.subject = subject_for(finding.id);
    entry.cluster = finding.cluster;
    entry.holder = finding.holder;
    entry.evidence = evidence_for(finding.id, finding.rule);
    AuditLog log(host.store());
    log.add(entry);
    return AuditReport{call.config.zone, 1, {log.entries_of(entry.subject).back()}};
  };
}

struct RulePrecision {
  std::string rule;
  std::int64_t reviewed = 0;
  std::int64_t wrong = 0;
};

struct PrecisionReport {
  std::vector<RulePrecision> rules;
};

void add_rule_precision(Fields& out, const RulePrecision& one) {
  out.add("rule", one.rule, "rule");
  out.add("reviewed", one.reviewed, "reviewed", kAsCount);
  out.add("wrong", one.wrong, "wrong", kAsCount);
  out.add("precision",
          1 - static_cast<double>(one.wrong) /
                  static_cast<double>(std::max<std::int64_t>(one.reviewed, 1)),
          "precision", kAsPercent);
}

void add_fields(Fields& out, const PrecisionReport& precision, const View& /*view*/) {
  out.list("rules", precision.rules, add_rule_precision);
}

std::string render_csv(const PrecisionReport& precision, const View& /*view*/) {
  return csv_of(precision.rules, add_rule_precision);
}

std::string render_table(const PrecisionReport& precision, const View& view) {
  if (precision.rules.empty())
    return "No finding has been acknowledged, snoozed or dismissed yet.\n";
  Screen screen(view.colour);
  screen.add_with_header(table_of(precision.rules, add_rule_precision));
  screen.add("Only findings that someone acknowledged, snoozed or dismissed are counted.", kFaint);
  return screen.text();
}

Read<PrecisionReport> prepare_precision(const Call& call) {
  return [&call](Snapshot& snapshot) {
    std::map<std::string, RulePrecision> by_rule;
    for (const AuditEntry& entry : snapshot.triage()) {
      if (entry.event == AuditEvent::kReopened || !range_of(call.query).contains(entry.time))
        continue;
      const std::string rule = Json::parse(entry.evidence).at("rule");
      RulePrecision& sum = by_rule.try_emplace(rule, RulePrecision{rule}).first->second;
      ++sum.reviewed;
      sum.wrong += entry.reason == kWrong ? 1 : 0;
    }
    PrecisionReport precision;
    for (const auto& [rule, sum] : by_rule) precision.rules.push_back(sum);
    return precision;
  };
}

}  // namespace

void apply_triage(std::vector<Finding>& findings, const std::vector<AuditEntry>& entries,
                  Time now) {
  std::map<std::string_view, Triage> by_subject;
  for (const AuditEntry& entry : entries) {
    if (entry.event == AuditEvent::kReopened || entry.until.value_or(kDistantFuture) <= now)
      continue;
    const FindingStatus status = entry.event == AuditEvent::kAcknowledged
                                     ? FindingStatus::kAcknowledged
                                 : entry.event == AuditEvent::kSnoozed ? FindingStatus::kSnoozed
                                                                       : FindingStatus::kDismissed;
    by_subject[entry.subject] = {status, entry.by,
                                 entry.detail.empty() ? entry.reason : entry.detail, entry.until};
  }
  for (Finding& finding : findings) {
    if (const auto found = by_subject.find(subject_for(finding.id)); found != by_subject.end())
      finding.triage = found->second;
  }
}

std::string describe(const Triage& triage, const Zone& zone) {
  const std::string_view status = kStatusNames[static_cast<std::size_t>(triage.status)];
  return fmt::format(
      "{}{} by {}{}{}.", uppercase(status.substr(0, 1)), status.substr(1), triage.by,
      triage.until ? " until " + zone.format("%Y-%m-%d %H:%M %Z", *triage.until) : "",
      triage.reason.empty() ? "" : ": " + triage.reason);
}

Finding finding_called(Snapshot& snapshot, const Call& call, const std::string& id) {
  StoredLedger ledger(snapshot);
  const std::vector<Finding> found =
      select_findings(snapshot, ledger, call.config.ledger, {.query = call.query, .ids = {id}});
  if (found.empty())
    throw NotFound("there is no finding " + quote(id), "`gputally findings` shows each one's id");
  return found.front();
}

Replacement renumber_findings(Snapshot& snapshot, const OwnersAndRates& terms,
                              const Aliases& alias) {
  std::map<std::string, std::string> new_texts;
  const auto add = [&](std::vector<Finding> findings) {
    for (Finding& finding : findings) {
      const std::string before = id_of(finding);
      finding.holder = alias.in(finding.holder);
      const std::string after = id_of(finding);
      if (after == before) continue;
      new_texts[subject_for(before)] = subject_for(after);
      new_texts[evidence_for(before, finding.rule)] = evidence_for(after, finding.rule);
    }
  };
  snapshot.read_findings(kAllTime, add);
  StoredLedger ledger(snapshot);
  add(find_unanswered(ledger, {.terms = terms}));
  return [new_texts = std::move(new_texts)](std::string_view column, const std::string& text) {
    const auto found =
        is_one_of(column, {"subject", "evidence"}) ? new_texts.find(text) : new_texts.end();
    return found == new_texts.end() ? text : found->second;
  };
}

Operations triage_operations() {
  return {
      acting<AuditReport>(
          prepare_triage<AuditEvent::kAcknowledged>,
          {
              .command = "findings ack",
              .summary = "Say that you are looking into a finding",
              .help = "Example:\n  gputally findings ack 3f9a1c07b2e4 --reason \"ticket 812\"",
              .route = {"POST", "/api/v1/findings/ack", "acknowledge", "AuditLog"},
              .right = Right::kOwn,
              .parameters = {kFindingId, kNote, kRegister},
          }),
      acting<AuditReport>(prepare_triage<AuditEvent::kSnoozed>,
                          {
                              .command = "findings snooze",
                              .summary = "Stop a finding's alert for a time",
                              .help = "Example:\n  gputally findings snooze 3f9a1c07b2e4 --for 2d "
                                      "--reason \"a part is ordered\"",
                              .route = {"POST", "/api/v1/findings/snooze", "snooze", "AuditLog"},
                              .right = Right::kOwn,
                              .parameters = {kFindingId, kSnoozeFor, kNote, kRegister},
                          }),
      acting<AuditReport>(prepare_triage<AuditEvent::kDismissed>,
                          {
                              .command = "findings dismiss",
                              .summary = "Take a finding out of the lists and alerts",
                              .help = "The books keep its hours.\n\nExample:\n  gputally findings "
                                      "dismiss 3f9a1c07b2e4 --wrong --reason \"it was evaluating\"",
                              .route = {"POST", "/api/v1/findings/dismiss", "dismiss", "AuditLog"},
                              .right = Right::kOwn,
                              .parameters = {kFindingId, kIsWrong, kNote, kRegister},
                          }),
      acting<AuditReport>(prepare_triage<AuditEvent::kReopened>,
                          {
                              .command = "findings reopen",
                              .summary = "Undo an ack, a snooze or a dismissal",
                              .help = "Example:\n  gputally findings reopen 3f9a1c07b2e4",
                              .route = {"POST", "/api/v1/findings/reopen", "reopen", "AuditLog"},
                              .right = Right::kOwn,
                              .parameters = {kFindingId, kNote, kRegister},
                          }),
      reading<PrecisionReport>(
          prepare_precision,
          {
              .command = "findings precision",
              .summary = "Show how often people here called each rule wrong",
              .help = "Example:\n  gputally findings precision --last 90d",
              .route = {"GET", "/api/v1/findings/precision", "precision", "Precision"},
              .parameters = range_parameters("When they said so (default: all time)"),
              .keep = Keep::kNever,
          }),
  };
}

}  // namespace gputally
