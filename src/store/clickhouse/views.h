#pragma once

#include <map>

#include "store/clickhouse/shards.h"

namespace gputally {

// The views for users' own SQL: each one's query, by its name.
std::map<std::string_view, std::string> view_definitions(const Shards& shards);

}  // namespace gputally
