#pragma once

#include "govern/reclaim.h"
#include "ledger/settings.h"
#include "store/audit_log.h"

namespace gputally {

// All that reclaim decides by, from the books and the log. It holds no transaction afterwards.
Survey take_survey(Database& database, AuditLog& log, const LedgerSettings& ledger,
                   const ReclaimSettings& settings, const Terms& terms, Time now);

}  // namespace gputally
