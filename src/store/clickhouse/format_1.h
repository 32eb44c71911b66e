#pragma once

// The reader of a store as release d681b69 wrote it, for `gputally store upgrade`. In that format,
// each of the store's SQLite databases is a chain of commits in the table `changes`, and the name
// of an empty table tells the last commit. Only the samples have a table of their own.

#include "model/records.h"
#include "store/clickhouse/client.h"
#include "store/sqlite/database.h"

namespace gputally {

// Moves the store to the current format, in the same database. If this is stopped, running it again
// finishes it. Returns false if there was nothing to do.
bool upgrade_store(const ClusterAddress& address);

// The old tables get this prefix first. That keeps the old release from writing any more.
constexpr std::string_view kSetAside = "format1_";

bool has_format_1_label(ClickHouse& server, const ClusterAddress& address);

// Throws if the server has tables of the old format.
void refuse_unfinished_upgrade(ClickHouse& server, const ClusterAddress& address);

// A parcel is a zstd frame with some rows of one table, to put or to delete. Those of tables that
// `is_wanted` refuses are skipped.
void apply_parcel(Database& database, std::string_view parcel,
                  const std::function<bool(const std::string& table)>& is_wanted);
// A key lists the fields that the series has, as in "node=2:n1,gpu=1:0,".
Series series_from(std::string_view key);

}  // namespace gputally
