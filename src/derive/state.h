#pragma once

#include "diagnose/thresholds.h"
#include "ledger/settings.h"
#include "store/store.h"

namespace gputally {

// Raise this when the same records would give a different ledger, or when the ledger's blobs change
// format. Every store then derives its ledger again.
constexpr int kLedgerVersion = 21;

// The state of a store's ledger when this object was created.
struct LedgerState {
  LedgerState(Store& store, const LedgerSettings& settings, const Thresholds& limits);

  bool exists = false;       // Derived by this ledger version, however long ago.
  bool is_readable = false;  // `exists`, or nothing was ever derived.
  bool has_these_settings = false;
  bool has_these_thresholds = false;
  bool lacks_labels = false;  // The register needs labels that the ledger does not keep.
  bool is_current = false;    // Includes every record, under these settings.

  [[nodiscard]] bool has_other_settings() const {
    return exists && !(has_these_settings && has_these_thresholds);
  }
};

// Throws if a later release has derived the ledger, because the two releases would keep undoing
// each other's work.
void check_ledger_version(Store& store);

}  // namespace gputally
