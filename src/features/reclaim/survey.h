#pragma once

#include "ledger/settings.h"
#include "reclaim/decide.h"
#include "store/audit_log.h"
#include "store/snapshot.h"

namespace gputally {

// Gathers all inputs of reclaim's decisions from the books and the log. For an earlier time `at`,
// takes from the log only the exemptions that were in force then.
Survey take_survey(Snapshot& snapshot, AuditLog& log, const LedgerSettings& ledger,
                   const ReclaimSettings& settings, const OwnersAndRates& terms,
                   std::optional<Time> at);

}  // namespace gputally
