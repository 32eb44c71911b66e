#pragma once

#include "ledger/holding.h"

namespace gputally {

// Adds the holdings that the scheduler's runs state, on the cards that the runs or the exporter's
// labels name. Adds a card for any index that only a run knows.
void hold_by_scheduler(Plan& plan, const NodeRecords& records, const LedgerSettings& settings);

// Adds holdings for the jobs that the exporter's labels name and no run accounts for.
void hold_by_label(Plan& plan, const NodeRecords& records);

// Adds a holding for each process in no job, within `unscheduled`.
void hold_by_process(Plan& plan, const NodeRecords& records, const Spans& unscheduled);

// Adds nameless holdings wherever a card was awake with no known process, within `unscheduled`.
void hold_by_activity(Plan& plan, const NodeRecords& records, const Spans& unscheduled);

// Ends each open run at the next run of its job, or carries it on while its label lasts.
void settle_open_runs(NodeRecords& records);

}  // namespace gputally
