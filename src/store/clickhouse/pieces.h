#pragma once

// Turns the parts of a workspace's ledger into rows of ClickHouse's tables.

#include <map>

#include "store/clickhouse/ledger_rows.h"
#include "store/sqlite/database.h"
#include "store/upstream.h"

namespace gputally {

// Rows that are replaced together. A large part has several pieces, so that a small change to it
// sends few rows.
struct LedgerPiece {
  const std::string* columns = nullptr;
  Time day;                       // Set only in the tables of entries.
  std::vector<std::string> rows;  // Without their RowVersion.
};

// By table and slot. The slot of a piece of DailyHoursRow is the fingerprint of its cluster.
using Pieces = std::map<std::pair<std::string_view, std::int64_t>, LedgerPiece>;

// Empty if the part no longer exists.
Pieces pieces_of(Database& workspace, const LedgerPart& part);

// A SQL query for the kind, node, time and job of every part that a workspace has.
std::string select_every_part();

}  // namespace gputally
