#include "store/audit_log.h"

#include <algorithm>
#include <set>

#include "store/backend.h"

namespace gputally {
namespace {

AuditFilter triage_filter() {
  return {.events = {AuditEvent::kAcknowledged, AuditEvent::kSnoozed, AuditEvent::kDismissed,
                     AuditEvent::kReopened}};
}

}  // namespace

AuditLog::AuditLog(Store& store, OpenMode mode) : AuditLog(store.place(), mode) {
  aliases_ = backend_of(store).aliases();
}

void AuditLog::add(AuditEntry entry) {
  entry.number = 0;
  entry.by = aliases_.in_column("by", entry.by);
  entry.detail = aliases_.in_text(entry.detail);
  rows_->add({&entry, 1});
}

std::vector<AuditEntry> AuditLog::entries(const AuditFilter& filter) {
  std::vector<AuditEntry> all;
  rows_->read(filter, [&](AuditEntry entry) { all.push_back(std::move(entry)); });
  return all;
}

std::vector<AuditEntry> AuditLog::last_of_each_subject(const AuditFilter& filter) {
  std::vector<AuditEntry> last;
  std::set<std::string> subjects;
  rows_->read({filter.subject, filter.events, filter.span, true}, [&](AuditEntry entry) {
    if (subjects.insert(entry.subject).second) last.push_back(std::move(entry));
  });
  std::ranges::reverse(last);
  return last;
}

std::vector<AuditEntry> AuditLog::entries_of(const std::string& subject) {
  return entries({.subject = subject});
}

std::vector<AuditEntry> AuditLog::unconfirmed() {
  std::vector<AuditEntry> open;
  rows_->read({.events = {AuditEvent::kReleasing, AuditEvent::kFreed, AuditEvent::kNotFreed,
                          AuditEvent::kFailed, AuditEvent::kPartlyReleased}},
              [&](AuditEntry entry) {
                if (entry.event == AuditEvent::kReleasing) return open.push_back(std::move(entry));
                std::erase_if(open,
                              [&](const AuditEntry& act) { return act.subject == entry.subject; });
              });
  return open;
}

std::vector<AuditEntry> AuditLog::exemptions(Time given_before, Time time) {
  std::vector<AuditEntry> last =
      last_of_each_subject({.events = {AuditEvent::kExempted, AuditEvent::kUnexempted},
                            .span = {kDistantPast, given_before}});
  std::erase_if(last, [&](const AuditEntry& entry) {
    return entry.event != AuditEvent::kExempted || entry.until <= time;
  });
  return last;
}

// An exemption that was just added on another machine must count in the last check before a
// release, even if that machine's clock is ahead.
std::vector<AuditEntry> AuditLog::exemptions_at(Time now) {
  return exemptions(kDistantFuture, now);
}

// Users give times in whole seconds, so include exemptions that were added during that second.
std::vector<AuditEntry> AuditLog::exemptions_as_of(Time time) {
  return exemptions(time + kSecond, time);
}

void AuditLog::for_each_in(Span span, const std::function<void(AuditEntry)>& visit) {
  rows_->read({.span = span, .latest_first = true}, visit);
}

std::vector<AuditEntry> AuditLog::triage() { return last_of_each_subject(triage_filter()); }

std::int64_t AuditLog::triage_version() { return rows_->count(triage_filter()); }

std::int64_t AuditLog::releases_since(Time time) {
  return rows_->count({.events = {AuditEvent::kReleasing}, .span = {time, kDistantFuture}});
}

std::optional<AuditEntry> AuditLog::tripped() {
  const auto all = entries({.events = {AuditEvent::kTripped, AuditEvent::kResumed}});
  return !all.empty() && all.back().event == AuditEvent::kTripped ? std::optional{all.back()}
                                                                  : std::nullopt;
}

}  // namespace gputally
