#pragma once

#include <functional>

#include "derive/state.h"

namespace gputally {

// Called with the share of the work that is done, from 0 to 1.
using ReportProgress = std::function<void(double)>;

// Derives again whatever the changed records affect, in one transaction. README.md in this folder
// lists the stages. The caller must hold the write lock. Returns false if all of that is the work
// of other servers.
bool derive_ledger(Store& store, const LedgerSettings& settings, const Thresholds& limits,
                   const ReportProgress& progress);

// Derives everything from the records alone. On failure, the ledger stays as it was.
void derive_afresh(Store& store, const LedgerSettings& settings, const Thresholds& limits,
                   const ReportProgress& progress);

}  // namespace gputally
