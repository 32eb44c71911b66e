#include "store/sqlite.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <sqlite3.h>

#include <unordered_map>

#include "core/error.h"
#include "store/folder_owner.h"

namespace gputally {
namespace {

constexpr int kBusyTimeoutMs = 60'000;

std::string remedy_for(int status) {
  switch (status) {
    case SQLITE_FULL:
    case SQLITE_IOERR:
      return "free some space on its disk, or in TMPDIR if a temporary file has filled that, and "
             "run "
             "this again; what was stored is safe";
    case SQLITE_BUSY:
      return "another program has held it for a minute; try again when that is done";
    default:
      return "check that you may write to it and its folder, or choose another with --store PATH";
  }
}

[[noreturn]] void fail(sqlite3* connection) {
  const char* const path = sqlite3_db_filename(connection, "main");
  const int status = sqlite3_errcode(connection);
  if (path == nullptr || *path == '\0') {
    throw StoreError(fmt::format("a temporary file: {}", sqlite3_errmsg(connection)),
                     "set TMPDIR to a folder with room, and run this again");
  }
  const std::string cause = fmt::format("{}: {}", path, sqlite3_errmsg(connection));
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB) throw DamagedStore(cause);
  throw StoreError(cause, remedy_for(status));
}

}  // namespace

// Statements that no one is using, by their text. Compiling one costs more than most take to run.
struct Database::Spares {
  using Compiled = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;
  std::unordered_map<std::string, Compiled> by_sql;
};

Statement Database::prepare(const std::string& sql) {
  Spares::Compiled& spare =
      spares_->by_sql.try_emplace(sql, nullptr, sqlite3_finalize).first->second;
  sqlite3_stmt* statement = spare.release();
  if (statement == nullptr &&
      sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK)
    fail(connection_.get());
  return Statement({statement, [keeps_spare = spares_, &spare](sqlite3_stmt* done) {
                      sqlite3_reset(done);
                      sqlite3_clear_bindings(done);
                      spare.reset(done);
                    }});
}

void Statement::check(int status) const {
  if (status != SQLITE_OK) fail(sqlite3_db_handle(statement_.get()));
}

void Statement::reset() {
  sqlite3_reset(statement_.get());
  bound_ = 0;
}

void Statement::bind(std::int64_t value) {
  check(sqlite3_bind_int64(statement_.get(), ++bound_, value));
}
void Statement::bind(double value) {
  check(sqlite3_bind_double(statement_.get(), ++bound_, value));
}
void Statement::bind_null() { check(sqlite3_bind_null(statement_.get(), ++bound_)); }

void Statement::bind(const std::string& value) {
  check(sqlite3_bind_text64(statement_.get(), ++bound_, value.data(), value.size(),
                            SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind(Blob value) {
  check(sqlite3_bind_blob64(statement_.get(), ++bound_, value.bytes.data(), value.bytes.size(),
                            SQLITE_TRANSIENT));
}

bool Statement::next() {
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) check(status);
  return status == SQLITE_ROW;
}

bool Statement::is_null(int column) const {
  return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL;
}
ValueType Statement::type_of(int column) const {
  switch (sqlite3_column_type(statement_.get(), column)) {
    case SQLITE_INTEGER: return ValueType::kInteger;
    case SQLITE_FLOAT: return ValueType::kReal;
    case SQLITE_TEXT: return ValueType::kText;
    case SQLITE_BLOB: return ValueType::kBlob;
    default: return ValueType::kNull;
  }
}

void Statement::read(int column, std::int64_t& value) const {
  value = sqlite3_column_int64(statement_.get(), column);
}
void Statement::read(int column, double& value) const {
  value = sqlite3_column_double(statement_.get(), column);
}

void Statement::read(int column, Blob& value) const {
  const auto* const bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  value.bytes = {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

Database::Database(const std::string& path) : spares_(std::make_shared<Spares>()) {
  if (!path.empty()) make_for_folders_owner(path);
  sqlite3* connection = nullptr;
  const int status =
      sqlite3_open_v2(path.c_str(), &connection,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection, sqlite3_close_v2);
  if (status != SQLITE_OK)
    throw StoreError(fmt::format("{}: {}", path, sqlite3_errstr(status)), remedy_for(status));
  sqlite3_busy_timeout(connection, kBusyTimeoutMs);
}

void Database::script(const std::string& sql) {
  if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    fail(connection_.get());
}

std::int64_t Database::last_id() const { return sqlite3_last_insert_rowid(connection_.get()); }

void Database::roll_back() noexcept {
  sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

bool Database::in_transaction() const { return sqlite3_get_autocommit(connection_.get()) == 0; }

bool Database::begin_if_free() {
  constexpr int kMomentMs = 50;
  sqlite3_busy_timeout(connection_.get(), kMomentMs);
  const int status = sqlite3_exec(connection_.get(), "BEGIN IMMEDIATE", nullptr, nullptr, nullptr);
  sqlite3_busy_timeout(connection_.get(), kBusyTimeoutMs);
  if (status != SQLITE_OK && status != SQLITE_BUSY) fail(connection_.get());
  return status == SQLITE_OK;
}

void Database::use_triggers(bool on) noexcept {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_ENABLE_TRIGGER, on ? 1 : 0, nullptr);
}

Database open_scratch(const std::string& tables) {
  Database scratch("");
  // Nothing is ever committed, which would write out what still fits in memory.
  scratch.script("PRAGMA journal_mode = OFF; PRAGMA cache_size = -128; BEGIN;" + tables);
  return scratch;
}

Transaction::Transaction(Database& database, Mode mode) : database_(database) {
  if (mode == Mode::kWrite && database.replication() != nullptr)
    turn_ = database.replication()->take_turn(database, IfTaken::kWait);
  database.script(mode == Mode::kWrite ? "BEGIN IMMEDIATE" : "BEGIN");
}

Transaction::~Transaction() {
  if (committed_) return;
  database_.roll_back();
  if (turn_) database_.replication()->discard();
}

void Transaction::commit() {
  if (turn_) database_.replication()->publish(database_);
  database_.script("COMMIT");
  committed_ = true;
  turn_.reset();
}

}  // namespace gputally
