#pragma once

// `store forget` on ClickHouse. README.md in this folder says why a stop at any point is safe.

#include "store/clickhouse/shards.h"
#include "store/forget.h"

namespace gputally {

// See the same methods of Backend.
NamedRows replace_name(Shards& shards, const Aliases& alias, const Replacement& in_logs,
                       RemovalMode mode);
std::optional<std::string> scrub(Shards& shards);

}  // namespace gputally
