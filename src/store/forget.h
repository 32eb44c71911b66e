// Replaces a person's name in all that a store keeps. Nothing else may change a closed month or
// the audit log.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "store/aliases.h"
#include "store/removal.h"
#include "store/store.h"

namespace gputally {

// How many rows have the name.
struct NamedRows {
  std::int64_t records = 0;
  std::int64_t bills = 0;
  std::int64_t audit = 0;
};

// Gives a column's new text.
using Replacement = std::function<std::string(std::string_view column, const std::string& text)>;

// The alias that the person has, or would get.
Aliases alias_for(Store& store, const std::string& name);
// Also true if an earlier attempt was stopped half-way.
bool is_forgotten(Store& store, const std::string& name);

// `first` changes what the store cannot read in the logs, such as the column "terms", which has a
// closed month's register. The ledger must be derived again afterwards. If this is stopped
// half-way, running it again finishes it. The caller must hold the write lock, unless it only
// counts.
NamedRows replace_name(Store& store, const Aliases& alias, const Replacement& first,
                       RemovalMode mode);

// Clears away what was replaced, such as the free space of files. The ledger must have been derived
// again. Returns a warning if some of it may be left.
std::optional<std::string> scrub_store(Store& store);

}  // namespace gputally
