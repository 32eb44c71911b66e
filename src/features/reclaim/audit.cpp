#include "features/reclaim/audit.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "derive/job_reader.h"
#include "derive/stored_ledger.h"
#include "features/reclaim/filter.h"
#include "features/reclaim/survey.h"
#include "features/values.h"
#include "render/screen.h"
#include "store/snapshot.h"

namespace gputally {
namespace {

constexpr std::size_t kLongestReason = 500;

Time end_of(const ExemptionText& text, const Zone& zone, Time now) {
  if (text.until.empty() == text.length.empty())
    throw UsageError("an exemption needs one end", "give --until 2026-03-05 or --for 3d");
  if (!text.length.empty() && is_digit(text.length.back()))
    throw UsageError("--for has no unit", "write it as 3d or 12h");
  const Time end = text.until.empty() ? ceil_to(now + *duration_flag("--for", text.length), kSecond)
                                      : *end_flag("--until", text.until, zone);
  if (end <= now)
    throw UsageError("the exemption would have ended already", "give a time in the future");
  return end;
}

// The jobs that an exemption may be meant for, by cluster and holder, each with its evidence.
using Candidates = std::map<std::pair<std::string, Holder>, std::string>;

// A job id may be reused, or exist in another namespace too, so each candidate includes its owners.
Candidates jobs_called(const std::string& job, const std::vector<Filter>& where, Snapshot& snapshot,
                       const Config& config, const ReclaimSettings& settings, Time now) {
  AuditLog none("", OpenMode::kRead);
  const OwnersAndRates terms = config.terms();
  Candidates found;
  const auto consider = [&](const ReclaimUnit& unit, const Holder& holder) {
    if (holder.job != job || !passes(where, keys_of(unit))) return;
    found.try_emplace({unit.cluster, {holder.job, holder.tenant, holder.project, holder.user}},
                      to_line(Json{{"keys", keys_for_log(unit)}}));
  };
  for (const ReclaimUnit& unit :
       take_survey(snapshot, none, config.ledger, settings, terms, now).units) {
    consider(unit, unit.holder);
    for (const HeldRun& run : unit.runs) consider(unit, run.record.holder);
  }
  const JobReader reader(snapshot, config.ledger);
  for (Submission& waiting : waiting_at(now, snapshot.submissions_named(job), settings.fresh)) {
    const std::string cluster = reader.cluster_called(waiting.cluster);
    terms.assign(cluster, waiting.holder, now);
    consider({.cluster = cluster, .holder = waiting.holder, .runs = {{waiting}}}, waiting.holder);
  }
  if (found.empty())
    throw NotFound("no job " + quote(job) + " is running or waiting",
                   "a job that has just been submitted shows within a minute; for an array, name a "
                   "task such as 9_1, or give --where workload=NAME");
  return found;
}

// Finds the job in the audit log and not in the books, because it may have ended since.
Candidates exempt_jobs_called(const std::string& job, const std::vector<Filter>& where,
                              const std::vector<AuditEntry>& exemptions) {
  Candidates found;
  for (const AuditEntry& one : exemptions) {
    if (one.holder.job == job && passes(where, keys_of(one)))
      found.try_emplace({one.cluster, one.holder}, one.evidence);
  }
  if (found.empty())
    throw NotFound("job " + quote(job) + " has no exemption of its own",
                   "reclaim lists the exemptions");
  return found;
}

void name_job(AuditEntry& entry, const Candidates& candidates) {
  const auto& [job, evidence] = *candidates.begin();
  if (candidates.size() > 1)
    throw UsageError("several jobs are called " + quote(job.second.job),
                     "pick one with --where project=NAME, user=NAME or cluster=NAME");
  std::tie(entry.cluster, entry.holder) = job;
  entry.evidence = evidence;
}

void name_scope(AuditEntry& entry, const std::vector<Filter>& where) {
  Holder& holder = entry.holder;
  const std::map<std::string_view, std::string*> fields = {{"cluster", &entry.cluster},
                                                           {"tenant", &holder.tenant},
                                                           {"project", &holder.project},
                                                           {"user", &holder.user},
                                                           {"workload", &holder.workload}};
  for (const Filter& filter : where) {
    if (filter.grant != 0) continue;
    const auto field = fields.find(filter.key->name);
    if (field == fields.end() || !field->second->empty() || filter.value.empty())
      throw UsageError("an exemption is for one cluster, tenant, project, user or workload",
                       "give each of them at most once in --where");
    *field->second = filter.value;
  }
  // Outside the teams that a person leads, they exempt only their own jobs.
  if (!is_granted_whole(where, holder)) {
    const std::string& own = std::ranges::find_if(where, [](const Filter& filter) {
                               return filter.grant != 0 && filter.key->name == "user";
                             })->value;
    if (!is_one_of(holder.user, {"", own}))
      throw Forbidden("you may not exempt the jobs of " + quote(holder.user),
                      "add --where project=NAME for a project that you lead");
    holder.user = own;
  }
  if (where.empty())
    throw UsageError("it names nothing to exempt", "give a job, or --where project=NAME");
}

// A forgotten name is an alias in the records, but not in what the register calls a team.
bool is_in_books(Snapshot& snapshot, const Config& config, std::vector<Filter> where,
                 const Aliases& aliases, Time now) {
  StoredLedger ledger(snapshot);
  const Time end = ceil_to(now, kDay);
  const auto has_hours = [&] {
    return make_books(ledger, {end - 90 * kDay, end, {}, where, {}, config.terms()})
               .totals.figures.allocated() > 0;
  };
  if (has_hours()) return true;
  for (Filter& filter : where) filter.value = aliases.in_column(filter.key->name, filter.value);
  return !aliases.all().empty() && has_hours();
}

AuditReport added(AuditLog& log, const AuditEntry& entry, const Zone& zone) {
  log.add(entry);
  return {zone, 1, {log.entries_of(entry.subject).back()}};
}

}  // namespace

AuditReport exempt(Store& store, const Config& config, const ReclaimSettings& settings,
                   const ExemptionText& text, std::vector<Filter> where, const std::string& by,
                   bool administrator) {
  AuditEntry entry{.time = clock_now(),
                   .event = text.revoke ? AuditEvent::kUnexempted : AuditEvent::kExempted,
                   .detail = to_utf8(trim(text.reason)),
                   .by = by};
  if (!text.revoke) {
    if (entry.detail.empty() || entry.detail.size() > kLongestReason)
      throw UsageError("an exemption needs a reason, of up to 500 bytes", "give one with --reason");
    entry.until = end_of(text, config.zone, entry.time);
    if (!administrator && *entry.until > entry.time + settings.longest_exemption + kDay)
      throw UsageError("the exemption is for over " + format_length(settings.longest_exemption),
                       "ask for less, or ask an administrator");
  }
  AuditLog log(store);
  for (Filter& filter : where) {
    if (filter.key->name == "user") filter.value = log.aliases().of_user(filter.value);
  }
  if (const std::string job = to_utf8(text.job); job.empty()) {
    name_scope(entry, where);
    entry.holder = log.aliases().in(entry.holder);
  } else {
    name_job(entry, text.revoke
                        ? exempt_jobs_called(job, where, log.exemptions_at(entry.time))
                        : jobs_called(job, where, *store.snapshot(), config, settings, entry.time));
  }
  const Holder& holder = entry.holder;
  entry.subject = to_line(
      Json{entry.cluster, holder.tenant, holder.project, holder.user, holder.workload, holder.job});

  if (text.revoke &&
      std::ranges::count(log.exemptions_at(entry.time), entry.subject, &AuditEntry::subject) == 0)
    throw NotFound(scope_of(entry) + " has no exemption of its own",
                   "reclaim lists the exemptions");
  AuditReport report = added(log, entry, config.zone);
  if (text.job.empty() && !text.revoke &&
      !is_in_books(*store.snapshot(), config, where, log.aliases(), entry.time))
    report.warnings.push_back("the books have no job of " + scope_of(entry) +
                              " in the last 90 days; check its spelling");
  return report;
}

AuditReport resume_reclaim(Store& store, const Config& config, const std::string& by) {
  AuditLog log(store);
  if (!log.tripped()) throw Error("the breaker has not tripped", "there is nothing to resume");
  return added(log,
               {.time = clock_now(),
                .event = AuditEvent::kResumed,
                .detail = "The breaker is closed again.",
                .by = by},
               config.zone);
}

AuditReport read_audit_log(const std::filesystem::path& place, const Query& query, Paging paging) {
  AuditReport report{query.zone};
  AuditLog(place, OpenMode::kRead)
      .for_each_in({query.from.value_or(kDistantPast), query.to.value_or(kDistantFuture)},
                   [&](AuditEntry entry) {
                     if (!query.where.empty() && !passes(query.where, keys_of(entry))) return;
                     if (report.count++ >= paging.offset && report.entries.size() < paging.most)
                       report.entries.push_back(std::move(entry));
                   });
  return report;
}

std::string scope_of(const AuditEntry& entry) {
  const Holder& holder = entry.holder;
  if (entry.event >= AuditEvent::kAcknowledged && entry.event <= AuditEvent::kNodeUndrained)
    return entry.subject;
  if (!holder.job.empty())
    return "job " + holder.job + (holder.project.empty() ? "" : " of " + holder.project);
  std::vector<std::string> parts;
  for (const auto& [key, value] : {std::pair{"cluster", entry.cluster},
                                   {"tenant", holder.tenant},
                                   {"project", holder.project},
                                   {"user", holder.user},
                                   {"workload", holder.workload}}) {
    if (!value.empty()) parts.push_back(key + (" " + value));
  }
  return join(parts, ", ");
}

void add_audit_entry(Fields& out, const AuditEntry& entry) {
  const bool of_job = entry.event < AuditEvent::kExempted;
  out.include("AuditEntry", [&] {
    out.add({{"number", entry.number},
             {"time", entry.time},
             {"event", choice(entry.event, kEventNames)},
             {"id", or_null(of_job ? entry.subject : "")}});
    add_holder(out, entry.cluster, entry.holder);
    out.add({{"reason", or_null(entry.reason)},
             {"detail", entry.detail},
             {"until", entry.until},
             {"by", or_null(entry.by)},
             {"evidence", stored_object(entry.evidence)}});
  });
}

std::string render_table(const AuditReport& report, const View& view) {
  if (report.entries.empty()) return "The log has no such entries.\n";
  TextTable table("lllll");
  table.add({"time", "event", "of", "by", "detail"});
  for (const AuditEntry& entry : report.entries | std::views::reverse)
    table.add(
        {report.zone.format("%Y-%m-%d %H:%M:%S", entry.time), std::string(name_of(entry.event)),
         printable(scope_of(entry)), printable(entry.by),
         printable(entry.detail) +
             (entry.until ? " (until " + report.zone.format("%Y-%m-%d %H:%M %Z", *entry.until) + ")"
                          : "")});
  Screen screen(view.colour);
  screen.add_with_header(table);
  if (report.entries.size() < report.count)
    screen.add(
        fmt::format("and {} earlier; --top 0 shows all", report.count - report.entries.size()),
        kFaint);
  return screen.text();
}

void add_fields(Fields& out, const AuditReport& report, const View& /*view*/) {
  out.add("count", report.count);
  out.list("entries", report.entries, add_audit_entry);
}

std::string render_csv(const AuditReport& report, const View& /*view*/) {
  return csv_of(report.entries, [](Fields& out, const AuditEntry& entry) {
    add_audit_entry(out, entry);
    out.add("evidence", entry.evidence);  // One cell, since its fields vary.
  });
}

}  // namespace gputally
