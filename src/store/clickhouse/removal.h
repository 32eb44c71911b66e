#pragma once

// The deletions of records: `store remove`, `--replace`, and what a killed import left.

#include "store/clickhouse/record_rows.h"
#include "store/clickhouse/shards.h"
#include "store/removal.h"

namespace gputally {

// Also waits for updates, which ClickHouse makes in the background too.
void await_erasures(Shards& shards);

// The changes that would remove these imports.
std::vector<ChangeRow> removals_of(Shards& shards, const std::vector<std::int64_t>& imports);

// Deletes the rows of the imports that were removed, or were begun over a day ago and not finished.
void erase_unused_imports(Shards& shards);

RecordCounts remove_imports(Shards& shards, const std::vector<std::int64_t>& ids, RemovalMode mode);
RecordCounts remove_live(Shards& shards, const LiveSelection& selection, RemovalMode mode);
std::vector<std::string> known_sources(Shards& shards);

}  // namespace gputally
