// The audit log. Entries are only ever added.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "store/aliases.h"
#include "store/logs.h"

namespace gputally {

class Store;

class AuditLog {
 public:
  // For reading, `place` may be empty, or may have no audit log yet.
  AuditLog(const std::filesystem::path& place, OpenMode mode) : AuditLog(*logs_at(place), mode) {}
  AuditLog(const Logs& logs, OpenMode mode) : rows_(logs.audit(mode)) {}
  // With the aliases of people who have been forgotten, which new entries get for what was typed.
  explicit AuditLog(Store& store, OpenMode mode = OpenMode::kWrite);

  [[nodiscard]] const Aliases& aliases() const { return aliases_; }

  // The entry is stored when this returns.
  void add(AuditEntry entry);

  // The next four return entries in the order in which they were added.
  std::vector<AuditEntry> entries_of(const std::string& subject);
  // The `releasing` entries with no outcome yet: no later entry says whether the GPUs came free.
  std::vector<AuditEntry> unconfirmed();
  std::vector<AuditEntry> exemptions_at(Time now);
  // The exemptions that were in force at an earlier time.
  std::vector<AuditEntry> exemptions_as_of(Time time);

  // Visits the latest entry first.
  void for_each_in(Span span, const std::function<void(AuditEntry)>& visit);

  // The latest entry that a person made about each finding, and a number that changes with them.
  std::vector<AuditEntry> triage();
  std::int64_t triage_version();

  std::int64_t releases_since(Time time);
  std::optional<AuditEntry> tripped();

 private:
  std::vector<AuditEntry> entries(const AuditFilter& filter);
  std::vector<AuditEntry> last_of_each_subject(const AuditFilter& filter);
  std::vector<AuditEntry> exemptions(Time given_before, Time time);

  std::unique_ptr<AuditRows> rows_;
  Aliases aliases_{std::vector<Aliases::Alias>{}};
};

}  // namespace gputally
