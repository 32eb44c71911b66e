// Adds users' entries to the audit log, and reads the log.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/live_config.h"
#include "features/query.h"
#include "features/view.h"
#include "reclaim/audit_entry.h"
#include "render/paging.h"
#include "render/text.h"
#include "store/store.h"

namespace gputally {

// An exemption as the user typed it.
struct ExemptionText {
  std::string job;  // Empty for all jobs that pass the filters.
  std::string reason;
  std::string until;
  std::string length;
  bool revoke = false;
};

struct AuditReport {
  Zone zone;
  std::size_t count = 0;
  std::vector<AuditEntry> entries;  // One page of the entries, the latest first.
  std::vector<std::string> warnings;
};

// These return the entry that they add. The books must be up to date. Only an administrator may
// exceed the longest allowed exemption.
AuditReport exempt(Store& store, const Config& config, const ReclaimSettings& settings,
                   const ExemptionText& text, std::vector<Filter> where, const std::string& by,
                   bool administrator);
AuditReport resume_reclaim(Store& store, const Config& config, const std::string& by);

AuditReport read_audit_log(const std::filesystem::path& place, const Query& query, Paging paging);

// The API's type AuditEntry.
void add_audit_entry(Fields& out, const AuditEntry& entry);
// "job 41 of vision".
std::string scope_of(const AuditEntry& entry);

std::string render_table(const AuditReport& report, const View& view);
void add_fields(Fields& out, const AuditReport& report, const View& view);
std::string render_csv(const AuditReport& report, const View& view);

}  // namespace gputally
