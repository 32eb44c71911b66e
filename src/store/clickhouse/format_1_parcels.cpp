#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "store/clickhouse/format_1.h"

namespace gputally {
namespace {

// `pattern` has {0} for each name.
std::string list_of(const std::vector<std::string>& names, std::string_view pattern,
                    std::string_view between = ", ") {
  std::vector<std::string> parts;
  parts.reserve(names.size());
  for (const std::string& name : names) parts.push_back(fmt::format(fmt::runtime(pattern), name));
  return join(parts, between);
}

std::string take_name(std::string_view& in) {
  const std::string_view name = take_counted(in);
  if (!std::ranges::all_of(name, [](char c) { return is_letter(c) || is_digit(c) || c == '_'; }))
    throw_damaged_blob();
  return std::string(name);
}

void bind_value(Statement& statement, std::string_view& in) {
  switch (static_cast<ValueType>(take_unsigned(in))) {
    case ValueType::kNull: return statement.bind(std::optional<int>{});
    case ValueType::kInteger: return statement.bind(static_cast<std::int64_t>(take_signed(in)));
    case ValueType::kReal:
      return statement.bind(std::bit_cast<double>(static_cast<std::uint64_t>(take_unsigned(in))));
    case ValueType::kText: return statement.bind(std::string(take_counted(in)));
    case ValueType::kBlob: return statement.bind(Blob{take_counted(in)});
  }
  throw_damaged_blob();
}

}  // namespace

void apply_parcel(Database& database, std::string_view parcel,
                  const std::function<bool(const std::string& table)>& is_wanted) {
  const std::string bytes = decompress(parcel);
  std::string_view in = bytes;
  const bool puts = take_unsigned(in) == 0;
  const std::string table = take_name(in);
  if (!is_wanted(table)) return;
  std::vector<std::string> columns;
  for (auto count = take_unsigned(in); count > 0; --count) columns.push_back(take_name(in));
  if (columns.empty()) throw_damaged_blob();
  Statement statement =
      database.query(puts ? fmt::format("INSERT OR REPLACE INTO main.{} ({}) VALUES ({})", table,
                                        list_of(columns, R"("{0}")"), list_of(columns, "?"))
                          : fmt::format("DELETE FROM main.{} WHERE {}", table,
                                        list_of(columns, R"("{0}" = ?)", " AND ")));
  while (!in.empty()) {
    statement.with();
    for (std::size_t column = 0; column < columns.size(); ++column) bind_value(statement, in);
    statement.next();
  }
}

Series series_from(std::string_view key) {
  Series series;
  Series::columns(series, [&]<class Field>(std::string_view name, Field& field) {
    if (before(key, "=") != name) return;
    const auto size = to_integer(before(after(key, "="), ":"));
    if (!size) throw_damaged_blob();
    key = after(key, ":");
    const std::string_view text = take_bytes(key, static_cast<std::size_t>(*size));
    take_bytes(key, 1);
    if constexpr (std::is_same_v<Field, std::string>) {
      field = text;
    } else {
      field = static_cast<int>(to_integer(text).value_or(0));
    }
  });
  if (!key.empty()) throw_damaged_blob();
  return series;
}

}  // namespace gputally
