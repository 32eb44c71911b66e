#include "store/clickhouse/rows.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace gputally {

void BinaryRows::throw_bad_answer() {
  throw StoreError(
      "an answer from ClickHouse does not have the columns that were asked for",
      "check that the address is that of its HTTP port, and that no table was altered");
}

// Each item takes at least a byte, so no true length exceeds the rest of the answer.
std::size_t BinaryRows::length() {
  std::size_t length = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(take_bytes(1).front());
    length |= static_cast<std::size_t>(byte & 0x7f) << shift;
    if (byte < 0x80) break;
  }
  if (length > bytes_.size() - taken_) throw_bad_answer();
  return length;
}

std::string sql(std::string_view text) {
  std::string literal = "'";
  for (const char c : text) {
    literal += is_letter(c) || is_digit(c) || contains("_-./:", {&c, 1})
                   ? std::string(1, c)
                   : fmt::format("\\x{:02X}", static_cast<unsigned char>(c));
  }
  return literal + "'";
}

std::string is_within(std::string_view column, Span span) {
  return fmt::format("{0} >= {1} AND {0} < {2}", column, sql(span.from), sql(span.to));
}

}  // namespace gputally
