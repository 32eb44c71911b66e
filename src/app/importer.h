#pragma once

#include <optional>
#include <string>

#include "app/config.h"
#include "store/store.h"

namespace gputally {

struct ImportRequest {
  std::vector<std::string> inputs;  // Files, folders, "-", Prometheus URLs and "slurm:".
  ReadOptions options;
  std::optional<Time> from;  // Of what servers are asked for.
  std::optional<Time> to;
  bool replace = false;
  bool defer = false;  // Leaves the ledger, and retention, to a later command.
  bool quiet = false;  // Says nothing of what went well.
  Time now;
};

struct ImportResult {
  std::vector<std::string> warnings;  // Already printed.
  int failures = 0;
};

// Stores each input whole or not at all, going on after one fails, and brings the ledger up to
// date.
ImportResult import_inputs(Store& store, const Config& config, const ImportRequest& request);

// Brings the ledger up to date, with a progress bar. The caller must hold the write lock.
void settle_store(Store& store, const Config& config);

// Moves what a server has acknowledged into the store. Returns a warning if it cannot.
std::optional<std::string> seal_live_records(Store& store);

// Does both, if it can be done without waiting. Otherwise returns a warning that it was not.
std::optional<std::string> bring_up_to_date(Store& store, const Config& config);

}  // namespace gputally
