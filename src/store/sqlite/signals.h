#pragma once

// The store's signals, as blocks.

#include <functional>

#include "model/records.h"
#include "model/signals.h"
#include "store/sqlite/database.h"

namespace gputally {

// Writes one block for each hour.
void write_signal(Database& database, std::int64_t import, SignalSeries signal, bool marks_stale);

// Marks all that is derived from an import's signals as stale.
void mark_signals_stale(Database& database, std::int64_t import);

// These two return only series with a point in the span. A node's signals are those that name no
// job.
std::vector<SignalSeries> load_job_signals(Database& database, const std::string& job, Span span);
std::vector<SignalSeries> load_node_signals(Database& database, const std::string& short_node,
                                            Span span);

// Visits an hour of one series at a time.
void copy_signals(Database& database,
                  const std::function<void(std::int64_t import, SignalSeries)>& visit);
void dump_signals(Database& database, const std::function<void(const SignalRecord&)>& visit);

}  // namespace gputally
