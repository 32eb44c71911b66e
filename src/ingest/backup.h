#pragma once

#include <filesystem>

#include "config/config.h"
#include "store/store.h"

namespace gputally {

// The copy appears whole or not at all. `place` must be new or empty.
void copy_to(Store& store, const Config& config, const std::filesystem::path& place);

// Moves a store of an earlier format over, and derives its ledger. Returns whether it had to move.
bool upgrade(const Config& config);

// Derives the ledger again from the records.
void rebuild(Store& store, const Config& config);
// Makes a new store from the readable records. Returns messages on what was lost.
std::vector<std::string> rebuild_into(Store& store, const Config& config,
                                      const std::filesystem::path& place);

}  // namespace gputally
