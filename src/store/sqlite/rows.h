#pragma once

#include <optional>
#include <vector>

#include "diagnose/placements.h"
#include "ledger/inventory.h"
#include "ledger/outline.h"
#include "store/codec/archive.h"
#include "store/snapshot.h"
#include "store/sqlite/database.h"

namespace gputally {

// How derived values are encoded in rows. Shared by the snapshot and the tables.

// These unpack the first column.
template <class T>
std::optional<T> unpack_first(Statement rows) {
  const auto blob = rows.next() ? rows.get<std::optional<Blob>>(0) : std::nullopt;
  return blob ? std::optional{unpack<T>(blob->bytes)} : std::nullopt;
}

template <class T>
std::vector<T> unpack_each(Statement rows) {
  std::vector<T> all;
  while (rows.next()) all.push_back(unpack<T>(rows.get<Blob>(0).bytes));
  return all;
}

// Each row holds a list. Returns the lists joined together.
template <class T>
std::vector<T> unpack_lists(Statement rows) {
  std::vector<T> all;
  while (rows.next())
    std::ranges::move(unpack<std::vector<T>>(rows.get<Blob>(0).bytes), std::back_inserter(all));
  return all;
}

// One blob has a node's outline, its inventory and its GPUs' addresses, in that order, so that each
// reader can stop at what it needs.
std::string pack_inventory(Inventory inventory);
Outline unpack_outline(std::string_view blob);
// Without addresses and UUIDs, which are half of the blob.
Inventory unpack_inventory(std::string_view blob);
std::vector<Card> unpack_cards(std::string_view blob);

std::optional<std::string> load_profile(Database& database, NodeId node, Time day);

// A holder is packed without compression, since it is too small to gain from it.
Holder holder_in(const Statement& row, int column);

constexpr const char* kUsageColumns =
    R"(job, cluster, workload, class, "from", "to", busy, sm_while_busy, bound, bound_hours, holder)";
Usage usage_in(const Statement& row);
constexpr int kHolderOfUsage = 10;

// Selects some columns of the rows of `stays` that a subject has.
Statement select_stays(Database& database, const std::string& columns, const Subject& subject);

// The placements that overlap a span, in order. Reads only the node's jobs that ended by `end`.
std::vector<JobPlacement> select_placements(Database& database, NodeId node, Span span, Time end);

// A SQL condition for submissions that waited or ran between ?1 and ?2. The expression must match
// the table's index.
constexpr const char* kIsAlive = R"(max(wait_to, ifnull("end", 0)) >= ?1 AND wait_from <= ?2)";

// A special node id in the table `findings`, for findings of clock offsets. Every report reads
// those.
constexpr NodeId kClockFindings = -1;

}  // namespace gputally
