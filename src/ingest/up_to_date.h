#pragma once

#include <optional>
#include <string>

#include "config/config.h"
#include "derive/state.h"
#include "store/store.h"

namespace gputally {

// Brings a store's ledger up to date for a command. If a server has the store, the command asks
// that server to do the update, and changes nothing itself.

LedgerState state_of(Store& store, const Config& config);

// Derives the ledger in this process, with a progress bar, and waits a little for the clusters that
// other servers derive. Returns a warning if those are behind. The caller must hold the write lock.
std::optional<std::string> derive_store(Store& store, const Config& config);

// Returns whether other servers have brought all that is stored now into the ledger. Gives up at
// once if their rounds take too long for that.
bool await_other_servers(Store& store, Duration patience,
                         const std::function<void()>& meanwhile = {});

// Flushes the records that a server has acknowledged into the store. Returns a warning on failure.
std::optional<std::string> flush_live_records(Store& store);

// Flushes and derives, if that needs no long wait. Otherwise returns a warning that says what the
// books lack.
std::optional<std::string> bring_up_to_date(Store& store, const Config& config);

}  // namespace gputally
