#include "store/forget.h"

#include <fmt/format.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "config/register_rename.h"
#include "derive/job_reader.h"
#include "features/bill/frozen_rates.h"
#include "features/findings/triage.h"
#include "features/store/operations.h"
#include "ingest/up_to_date.h"
#include "render/text.h"
#include "store/audit_log.h"
#include "store/snapshot.h"

namespace gputally {
namespace {

constexpr auto kPerson = Parameter{"user", "NAME", "The person, as the scheduler names them"};
constexpr auto kReallyForget =
    a_switch("yes", "Replace the name. Without it, this only shows what would change");

struct Forgetting {
  bool done = false;
  std::string alias;
  NamedRows rows;
  std::vector<std::string> warnings;
};

// Whether a job is treated otherwise under its new names. Both holders have their teams.
using Differs = std::function<bool(const std::string& cluster, const Holder&, const Holder&)>;

// The first job for which `differs` holds, or empty if there is none.
std::string first_moved_job(Snapshot& snapshot, const Config& config, const Aliases& alias,
                            const OwnersAndRates& before, const OwnersAndRates& after, Span span,
                            const Differs& differs) {
  std::string moved;
  const auto compare = [&](const std::string& cluster, const Holder& holder, Span ran) {
    Holder renamed = alias.in(holder);
    if (!moved.empty() || renamed == holder) return;
    for (const Time time : {ran.from, ran.to}) {
      std::array teams = {holder, renamed};
      before.assign(cluster, teams[0], time);
      after.assign(cluster, teams[1], time);
      if (differs(cluster, teams[0], teams[1])) moved = holder.job;
    }
  };
  const JobReader reader(snapshot, config.ledger);
  for (const Submission& job : snapshot.submissions_alive_in(span))
    compare(reader.cluster_called(job.cluster), job.holder, job.run.value_or(job.wait));
  for (const RunActivity& run : snapshot.activities_in(span))
    compare(run.cluster, run.holder, run.span);
  return moved;
}

// The registers choose a job's team by its names, and no team's totals may change.
void check_teams_stay(Store& store, const Config& config, const Aliases& alias,
                      const std::string& new_name,
                      const std::function<std::string(const std::string&)>& in_terms) {
  const std::unique_ptr<Snapshot> snapshot = store.snapshot(Store::Bills::kWith);
  const Differs team = [&](const std::string& /*cluster*/, const Holder& was, const Holder& is) {
    return alias.in(was) != alias.in(is);
  };
  if (const std::string job =
          first_moved_job(*snapshot, config, alias, config.terms(), config.terms(), kAllTime, team);
      !job.empty())
    throw Error(fmt::format("under the name {}, the register would give job {} to another team",
                            new_name, quote(job)),
                fmt::format("in {}, copy each rule or entry that has the name, with {} in its "
                            "place; take the old ones out afterwards",
                            config.register_file.string(), quote(new_name)));
  for (const ClosedMonth& month : snapshot->closed_months().all()) {
    if (const std::string job =
            first_moved_job(*snapshot, config, alias, thaw_terms(month.terms, config).terms,
                            thaw_terms(in_terms(month.terms), config).terms, month.span, team);
        !job.empty())
      throw Error(fmt::format("under the name {}, the register that {} was closed with would give "
                              "job {} to another team",
                              new_name, month.month, quote(job)),
                  "one of its patterns matches a part of the name, so the name cannot be replaced");
  }
}

// A policy that spares a job must go on sparing it.
void check_policies_stay(Store& store, const Call& call, const Aliases& alias,
                         const std::string& new_name) {
  const ReclaimSettings& reclaim = call.live.reclaim;
  if (reclaim.policies.empty()) return;
  const OwnersAndRates terms = call.config.terms();
  const std::string job = first_moved_job(
      *store.snapshot(), call.config, alias, terms, terms, kAllTime,
      [&](const std::string& cluster, const Holder& was, const Holder& is) {
        return &reclaim.policy_for(cluster, was) != &reclaim.policy_for(cluster, is);
      });
  if (!job.empty())
    throw Error(fmt::format("under the name {}, job {} would fall under another reclaim policy",
                            new_name, quote(job)),
                fmt::format("in [[reclaim.policies]], copy each value that has the name, with {} "
                            "in its place; take the old ones out afterwards",
                            quote(new_name)));
}

Forgetting forget(Store& store, const Call& call, const std::string& name) {
  const Config& config = call.config;
  Forgetting result{.done = call.arguments.is_on(kReallyForget)};
  const auto update = [&] {
    if (const auto outdated = bring_up_to_date(store, config))
      throw Error(*outdated, "run this again when that is over");
  };
  update();
  {
    const Lock lock = result.done ? store.lock() : nullptr;
    const Aliases alias = alias_for(store, name);
    result.alias = alias.of_user(name);
    const auto in_terms = [&](const std::string& terms) {
      return with_register_edited(terms, [&](const std::string& text) {
        return rename_in_register(text, name, [&](std::string_view key, const std::string& value) {
          return alias.in_column(key, value);
        });
      });
    };
    if (!is_forgotten(store, name)) {
      check_teams_stay(store, config, alias, result.alias, in_terms);
      check_policies_stay(store, call, alias, result.alias);
    }
    const Replacement in_triage = renumber_findings(*store.snapshot(), config.terms(), alias);
    const Replacement first = [&](std::string_view column, const std::string& text) {
      return column == "terms" ? in_terms(text) : in_triage(column, text);
    };
    result.rows = replace_name(store, alias, first,
                               result.done ? RemovalMode::kRemove : RemovalMode::kCountOnly);
    if (config.owners && alias.in_text(config.owners->source()) != config.owners->source())
      result.warnings.push_back(fmt::format("{} has the name too, and only you can take it out",
                                            config.register_file.string()));
    if (!result.done) return result;
    AuditLog(store).add({.time = clock_now(),
                         .event = AuditEvent::kUserForgotten,
                         .holder = {.user = result.alias},
                         .detail = fmt::format("A person's name was replaced by {}.", result.alias),
                         .by = call.caller.name});
  }
  update();
  if (auto left = scrub_store(store)) result.warnings.push_back(std::move(*left));
  return result;
}

void add_fields(Fields& out, const Forgetting& result, const View& /*view*/) {
  out.add({{"forgotten", result.done},
           {"alias", result.alias},
           {"records", result.rows.records},
           {"bill_rows", result.rows.bills},
           {"audit_entries", result.rows.audit}});
}

std::string render_table(const Forgetting& result, const View& /*view*/) {
  Screen screen(false);
  screen.add(
      fmt::format("The name {} {} in:", result.done ? "is now" : "would become", result.alias));
  screen.add("  " + count_of(result.rows.records, "record"));
  screen.add("  " + count_of(result.rows.bills, "row") + " of closed months");
  screen.add("  " + count_of(result.rows.audit, "row") + " of the audit log");
  screen.add("  everything that is imported or collected later");
  screen.add(result.done ? "Backups, exports and the files that were imported still have it."
                         : "Nothing was changed. To replace it for good, add --yes.");
  return screen.text();
}

Act<Forgetting> prepare_forgetting(const Call& call) {
  std::string name = to_utf8(call.arguments.text(kPerson));
  if (name.empty() || name == kUnknownName || name.starts_with(kAliasPrefix))
    throw UsageError("--user needs a person's name", "`gputally report --by user` lists them");
  return [&call, name = std::move(name)](OperationHost& host) {
    return forget(host.store(), call, name);
  };
}

}  // namespace

Operation forget_operation() {
  return acting<Forgetting>(
      prepare_forgetting,
      {
          .command = "store forget",
          .summary = "Replace a person's name everywhere, and keep the totals",
          .help = R"(It cannot be undone. It also changes closed months and the audit log.

Examples:
  gputally store forget --user alice
  gputally store forget --user alice --yes)",
          .parameters = Parameters{kPerson, kReallyForget},
      });
}

}  // namespace gputally
