// What people say of findings: acknowledged, snoozed or dismissed. The audit log keeps it.
#pragma once

#include <string>
#include <vector>

#include "diagnose/finding.h"
#include "features/operations.h"
#include "reclaim/audit_entry.h"
#include "store/forget.h"

namespace gputally {

// `entries` has the latest entry about each finding.
void apply_triage(std::vector<Finding>& findings, const std::vector<AuditEntry>& entries, Time now);

// "Snoozed by ada until 2026-03-02 10:00 UTC: waiting for a part."
std::string describe(const Triage& triage, const Zone& zone);

// The finding with that id, of those that the caller may see. Throws NotFound.
Finding finding_called(Snapshot& snapshot, const Call& call, const std::string& id);

// A finding's id depends on its job's names. This changes the audit log's entries about findings to
// the ids that those will have under `alias`.
Replacement renumber_findings(Snapshot& snapshot, const OwnersAndRates& terms,
                              const Aliases& alias);

Operations triage_operations();

}  // namespace gputally
