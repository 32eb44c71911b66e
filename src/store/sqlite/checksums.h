#pragma once

// Each row that cannot be derived again has a checksum of its values, since SQLite has none.

#include <string>
#include <string_view>

struct sqlite3;

namespace gputally {

// Adds two SQL functions. `checksum(VALUE, ...)` is part of the store's format. `verified(SUM,
// TRUE_SUM)` returns true if the two are equal, or else fails the statement as damaged.
void add_checksum_functions(sqlite3* connection);

// SQL for a table that has a column `checksum`.
struct CheckedTable {
  std::string name;
  std::string columns;  // The columns that the checksum covers, separated by commas.

  // An INSERT that binds the columns in `others`, and then `columns`. Unless it is empty, `others`
  // must end in a comma.
  [[nodiscard]] std::string insert(std::string_view others = {}) const;
  // A result column that fails on a damaged row. Do not use it in a WHERE clause: SQLite replaces
  // columns there with the constants of other conditions, so intact rows would fail too.
  [[nodiscard]] std::string verified() const;
  // A SQL condition.
  [[nodiscard]] std::string is_damaged() const;
};

}  // namespace gputally
