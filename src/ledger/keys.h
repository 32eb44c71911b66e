#pragma once

#include "core/zone.h"
#include "ledger/entries.h"

namespace gputally {

// Something to group or filter by.
struct Key {
  std::string_view name;
  std::string (*value)(const Line&) = nullptr;  // Absent for a period of time.
  std::optional<Period> period;
  bool of_holder = false;  // Time that no job holds has no value for it.
  bool in_rollup = true;
};

std::span<const Key> all_keys();
// Throws UsageError for a name that is no key.
const Key& key_named(std::string_view name);

}  // namespace gputally
