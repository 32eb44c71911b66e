#include "store/sqlite/checksums.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "base/hash.h"
#include "base/text.h"
#include "store/codec/binary.h"

namespace gputally {
namespace {

// NULL and empty text add nothing, so that a new column changes no checksum.
void checksum(sqlite3_context* context, int count, sqlite3_value** values) {
  thread_local std::string bytes;
  bytes.clear();
  for (int at = 0; at < count; ++at) {
    sqlite3_value* const value = values[at];
    const int type = sqlite3_value_type(value);
    const bool is_number = type == SQLITE_INTEGER || type == SQLITE_FLOAT;
    if (!is_number && sqlite3_value_bytes(value) == 0) continue;
    put_unsigned(bytes, static_cast<unsigned>(at));
    put_unsigned(bytes, static_cast<unsigned>(type));
    if (type == SQLITE_INTEGER) {
      put_signed(bytes, sqlite3_value_int64(value));
    } else if (type == SQLITE_FLOAT) {
      // Adding 0.0 turns -0.0 into 0.0, because SQLite may return -0.0 as 0.0.
      put_unsigned(bytes, std::bit_cast<std::uint64_t>(sqlite3_value_double(value) + 0.0));
    } else {
      const auto* const text = static_cast<const char*>(sqlite3_value_blob(value));
      const auto size = static_cast<std::size_t>(sqlite3_value_bytes(value));
      put_unsigned(bytes, size);
      bytes.append(text, size);
    }
  }
  sqlite3_result_int(context, static_cast<std::int32_t>(fingerprint(bytes)));
}

void verified(sqlite3_context* context, int /*count*/, sqlite3_value** values) {
  if (sqlite3_value_int64(values[0]) == sqlite3_value_int64(values[1]))
    return sqlite3_result_int(context, 1);
  sqlite3_result_error(context, "a record does not match its checksum", -1);
  sqlite3_result_error_code(context, SQLITE_CORRUPT);
}

std::string parameters(std::ptrdiff_t first, std::ptrdiff_t last) {
  std::vector<std::string> all;
  for (std::ptrdiff_t number = first; number <= last; ++number)
    all.push_back(fmt::format("?{}", number));
  return join(all, ", ");
}

}  // namespace

void add_checksum_functions(sqlite3* connection) {
  constexpr int kFlags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
  sqlite3_create_function(connection, "checksum", -1, kFlags, nullptr, checksum, nullptr, nullptr);
  sqlite3_create_function(connection, "verified", 2, kFlags, nullptr, verified, nullptr, nullptr);
}

std::string CheckedTable::insert(std::string_view others) const {
  const std::ptrdiff_t first = std::ranges::count(others, ',') + 1;
  const std::ptrdiff_t last = first + std::ranges::count(columns, ',');
  return fmt::format("INSERT INTO {} ({} {}, checksum) VALUES ({}, checksum({}))", name, others,
                     columns, parameters(1, last), parameters(first, last));
}

std::string CheckedTable::verified() const {
  return fmt::format("verified(checksum, checksum({}))", columns);
}

std::string CheckedTable::is_damaged() const {
  return fmt::format("checksum IS NOT checksum({})", columns);
}

}  // namespace gputally
