// The commands under `store`.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "app/config.h"
#include "store/upkeep.h"

namespace gputally {

// A store that cannot even be opened is damage too.
Examination check_store(const std::filesystem::path& folder);

// The copy appears whole or not at all. Its folder must be new, or empty.
void back_up(Store& store, const std::filesystem::path& folder);

void rebuild(Store& store, const Config& config);

// Leaves the store as it is. Returns what could not be saved.
std::vector<std::string> rebuild_into(Store& store, const Config& config,
                                      const std::filesystem::path& folder);

std::string render_table(const Examination& examination, bool colour);
std::string render_json(const Examination& examination);

}  // namespace gputally
