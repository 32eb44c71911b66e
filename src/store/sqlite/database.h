#pragma once

// A thin layer over SQLite. Every failure is a StoreError.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/time.h"
#include "store/lock.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gputally {

struct Blob {
  std::string_view bytes;
};

// The numeric values are stored, so do not reorder them.
enum class ValueType : std::uint8_t { kNull, kInteger, kReal, kText, kBlob };

class Statement {
 public:
  explicit Statement(std::shared_ptr<sqlite3_stmt> statement) : statement_(std::move(statement)) {}

  // Starts the statement over, with these parameters.
  Statement& with(const auto&... values) {
    reset();
    (bind(values), ...);
    return *this;
  }
  void bind(std::int64_t value);
  void bind(int value) { bind(std::int64_t{value}); }
  void bind(bool value) { bind(std::int64_t{value ? 1 : 0}); }
  void bind(double value);
  void bind(Time value) { bind(value.time_since_epoch().count()); }
  void bind(const std::string& value);
  void bind(Blob value);
  template <class T>
  void bind(const std::optional<T>& value) {
    value ? bind(*value) : bind_null();
  }

  // Moves to the next row. Returns false after the last.
  bool next();

  [[nodiscard]] ValueType type_of(int column) const;
  void read(int column, std::int64_t& value) const;
  void read(int column, int& value) const { value = static_cast<int>(get<std::int64_t>(column)); }
  void read(int column, bool& value) const { value = get<std::int64_t>(column) != 0; }
  void read(int column, double& value) const;
  void read(int column, Time& value) const { value = Time{Duration{get<std::int64_t>(column)}}; }
  void read(int column, std::string& value) const { value = get<Blob>(column).bytes; }
  // The bytes are valid until the next row.
  void read(int column, Blob& value) const;
  template <class T>
  void read(int column, std::optional<T>& value) const {
    value = is_null(column) ? std::nullopt : std::optional{get<T>(column)};
  }
  template <class T>
  [[nodiscard]] T get(int column) const {
    T value{};
    read(column, value);
    return value;
  }

 private:
  void reset();
  void bind_null();
  void check(int status) const;
  [[nodiscard]] bool is_null(int column) const;

  std::shared_ptr<sqlite3_stmt> statement_;
  int bound_ = 0;
};

class Database {
 public:
  // An empty path gives a private, temporary database. A file that cannot be written is opened
  // read-only.
  explicit Database(const std::string& path);

  [[nodiscard]] bool is_writable() const { return !unwritable_; }
  // Throws StoreUnwritable if the database is read-only, as a write transaction does.
  void check_writable() const;
  void refuse_writes(const StoreUnwritable& why) { unwritable_ = why; }
  // For a read-only database. `change` works on a temporary copy, which all later reads use.
  void change_private_copy(const std::function<void()>& change);
  [[nodiscard]] bool is_private_copy() const { return is_private_copy_; }

  void script(const std::string& sql);
  Statement query(const std::string& sql, const auto&... values) {
    return prepare(sql).with(values...);
  }
  void run(const std::string& sql, const auto&... values) { query(sql, values...).next(); }
  // The first column of the first row, if there is one.
  template <class T>
  std::optional<T> value(const std::string& sql, const auto&... values) {
    Statement rows = query(sql, values...);
    return rows.next() ? rows.get<std::optional<T>>(0) : std::nullopt;
  }
  template <class T>
  std::vector<T> column(const std::string& sql, const auto&... values) {
    std::vector<T> all;
    for (Statement rows = query(sql, values...); rows.next();) all.push_back(rows.get<T>(0));
    return all;
  }
  [[nodiscard]] std::int64_t last_id() const;
  void roll_back() noexcept;
  void use_triggers(bool on) noexcept;

 private:
  struct Spares;

  void connect(const std::string& name, int flags);
  void connect_to_read(const std::string& path);
  [[nodiscard]] std::optional<StoreUnwritable> try_reading();
  Statement prepare(const std::string& sql);

  std::shared_ptr<sqlite3> connection_;
  std::shared_ptr<Spares> spares_;
  std::optional<StoreUnwritable> unwritable_;
  bool is_private_copy_ = false;
};

// Rolls back unless it is committed. A read transaction sees the store as of its first read.
class Transaction {
 public:
  Transaction(Database& database, OpenMode mode);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  void commit();

 private:
  Database& database_;
  bool committed_ = false;
};

}  // namespace gputally
