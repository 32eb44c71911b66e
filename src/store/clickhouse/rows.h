#pragma once

// Rows in ClickHouse's RowBinary format. A row is a struct with a `kTable`, and a `columns`
// function that names its fields. That one list gives the table's definition, its inserts and its
// selects.

#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "store/codec/archive.h"

namespace gputally {

static_assert(std::endian::native == std::endian::little, "RowBinary is little-endian");

// A column that has an enum by its name.
template <class Enum, std::size_t Count>
struct Named {
  Enum& value;
  const std::array<std::string_view, Count>& names;
};
template <class Enum, std::size_t Count>
Named(Enum&, const std::array<std::string_view, Count>&) -> Named<Enum, Count>;

template <class T>
concept IsNamed = requires(T field) { field.names; };
template <class T>
concept IsPacked = requires(T field) { field.blob; };
template <class T>
concept IsText = std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>;

template <class T>
std::string sql_type() {
  if constexpr (IsText<T> || IsNamed<T> || IsPacked<T>) {
    return "String";
  } else if constexpr (IsOptional<T>) {
    return "Nullable(" + sql_type<typename T::value_type>() + ")";
  } else if constexpr (std::ranges::range<T>) {
    return "Array(" + sql_type<typename T::value_type>() + ")";
  } else if constexpr (std::is_same_v<T, __int128_t>) {
    return "Decimal(38, 0)";
  } else if constexpr (std::is_floating_point_v<T>) {
    return "Float64";
  } else {
    return (std::is_unsigned_v<T> ? "UInt" : "Int") + std::to_string(8 * sizeof(T));
  }
}

template <class T>
void put_field(std::string& out, const T& field) {
  if constexpr (IsText<T>) {
    put_unsigned(out, field.size());
    out += field;
  } else if constexpr (IsNamed<T>) {
    put_field(out, field.names[static_cast<std::size_t>(field.value)]);
  } else if constexpr (IsPacked<T>) {
    put_field(out, field.blob);
  } else if constexpr (IsOptional<T>) {
    out += field ? '\0' : '\1';
    if (field) put_field(out, *field);
  } else if constexpr (std::ranges::range<T>) {
    put_unsigned(out, field.size());
    for (const auto& item : field) put_field(out, item);
  } else {
    const auto bytes = std::bit_cast<std::array<char, sizeof field>>(field);
    out.append(bytes.data(), bytes.size());
  }
}

template <class Row>
void put_row(std::string& out, const Row& row) {
  Row::columns(row, [&](std::string_view, const auto& field) { put_field(out, field); });
}

struct TableColumn {
  std::string name;
  std::string type;
};

template <class Row>
std::vector<TableColumn> columns_of() {
  std::vector<TableColumn> all;
  const Row row{};
  Row::columns(row, [&]<class FieldType>(std::string_view name, const FieldType&) {
    all.push_back({std::string(name), sql_type<FieldType>()});
  });
  return all;
}

// The quoted names, separated by commas.
template <class Row>
const std::string& column_list() {
  static const std::string kList = [] {
    std::string list;
    for (const TableColumn& column : columns_of<Row>())
      list += (list.empty() ? "`" : ", `") + column.name + "`";
    return list;
  }();
  return kList;
}

// A query's answer. It does not say its types, so the reader must know each column's width.
class BinaryRows {
 public:
  explicit BinaryRows(std::string bytes) : bytes_(std::move(bytes)) {}

  [[nodiscard]] bool has_more() const { return taken_ < bytes_.size(); }

  template <class T>
  void read(T&& field) {  // NOLINT(cppcoreguidelines-missing-std-forward): a Named is a temporary.
    using FieldType = std::remove_cvref_t<T>;
    if constexpr (IsText<FieldType>) {
      field = take_bytes(length());
    } else if constexpr (IsNamed<FieldType>) {
      const auto* const name = std::ranges::find(field.names, take<std::string_view>());
      if (name == field.names.end()) throw_bad_answer();
      field.value =
          static_cast<std::remove_cvref_t<decltype(field.value)>>(name - field.names.begin());
    } else if constexpr (IsPacked<FieldType>) {
      read(field.blob);
    } else if constexpr (IsOptional<FieldType>) {
      field = take<bool>() ? FieldType{} : FieldType{take<typename FieldType::value_type>()};
    } else if constexpr (std::ranges::range<FieldType>) {
      field.resize(length());
      for (auto& item : field) read(item);
    } else if constexpr (std::is_same_v<FieldType, bool>) {
      field = take_bytes(1).front() != 0;
    } else {
      std::memcpy(static_cast<void*>(&field), take_bytes(sizeof field).data(), sizeof field);
    }
  }

  template <class T>
  T take() {
    T field{};
    read(field);
    return field;
  }

  template <class Row>
  void read_row(Row& row) {
    Row::columns(row, [this](std::string_view, auto&& field) { this->read(field); });
  }

  template <class Row>
  std::vector<Row> rest() {
    std::vector<Row> rows;
    while (has_more()) read_row(rows.emplace_back());
    return rows;
  }

  // The answer must have one column.
  template <class T>
  std::vector<T> column() {
    std::vector<T> all;
    while (has_more()) all.push_back(take<T>());
    return all;
  }

 private:
  [[noreturn]] static void throw_bad_answer();
  std::size_t length();
  std::string_view take_bytes(std::size_t count) {
    if (count > bytes_.size() - taken_) throw_bad_answer();
    taken_ += count;
    return std::string_view(bytes_).substr(taken_ - count, count);
  }

  std::string bytes_;
  std::size_t taken_ = 0;
};

// Literals for a query. Any text is safe.
std::string sql(std::string_view text);
inline std::string sql(std::int64_t number) { return std::to_string(number); }
inline std::string sql(Time time) { return sql(time.time_since_epoch().count()); }

// The condition that a column has one of the values.
std::string is_among(std::string_view column, const std::ranges::range auto& values) {
  std::string list;
  for (const auto& value : values) (list += list.empty() ? "" : ",") += sql(value);
  return list.empty() ? "0" : std::string(column) + " IN (" + list + ")";
}

// The same as several conditions, since ClickHouse limits a query to 256 KiB. Two of them fit one.
std::vector<std::string> among_in_parts(std::string_view column,
                                        const std::ranges::range auto& values) {
  constexpr std::size_t kLongestList = 100'000;
  std::vector<std::string> parts;
  for (const auto& value : values) {
    if (parts.empty() || parts.back().size() > kLongestList) {
      parts.push_back(std::string(column) + " IN (" + sql(value) + ")");
    } else {
      parts.back().insert(parts.back().size() - 1, "," + sql(value));
    }
  }
  return parts;
}

std::string is_within(std::string_view column, Span span);

}  // namespace gputally
