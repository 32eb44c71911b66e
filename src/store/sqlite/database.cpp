#include "store/sqlite/database.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <sqlite3.h>

#include <filesystem>
#include <unordered_map>

#include "base/error.h"
#include "store/permissions.h"
#include "store/sqlite/checksums.h"

namespace gputally {
namespace {

constexpr int kBusyTimeoutMs = 60'000;
constexpr int kLongestLog = 64 << 20;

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

std::string file_address(const std::string& path) {
  std::string address = "file://";
  for (const char c : path)
    address += c == '%' || c == '?' || c == '#' ? fmt::format("%{:x}", int{c}) : std::string{c};
  return address;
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
  if (status == SQLITE_FULL || status == SQLITE_IOERR || status == SQLITE_READONLY ||
      status == SQLITE_CANTOPEN)
    throw StoreUnwritable(cause, remedy_for(status));
  throw StoreError(cause, remedy_for(status));
}

}  // namespace

// Unused prepared statements, by their SQL. Compiling a statement usually costs more than running
// it.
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

Database::Database(const std::string& path) {
  if (!path.empty()) make_database_file(path);
  connect(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  if (path.empty()) return;
  unwritable_ = try_reading();
  if (unwritable_) {
    connect_to_read(path);
  } else if (sqlite3_db_readonly(connection_.get(), "main") == 1) {
    unwritable_.emplace(path + ": you may only read it", remedy_for(SQLITE_READONLY));
  }
}

void Database::connect(const std::string& name, int flags) {
  // SQLite would otherwise take a lock for every allocation.
  [[maybe_unused]] static const int kConfigured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  spares_ = std::make_shared<Spares>();
  connection_.reset();
  sqlite3* connection = nullptr;
  const int status =
      sqlite3_open_v2(name.c_str(), &connection, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection, sqlite3_close_v2);
  if (status != SQLITE_OK)
    throw StoreError(fmt::format("{}: {}", name, sqlite3_errstr(status)), remedy_for(status));
  sqlite3_busy_timeout(connection, kBusyTimeoutMs);
  add_checksum_functions(connection);
  // Keep the -wal and -shm files, because a user with read-only access cannot create them.
  int keep = 1;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_PERSIST_WAL, &keep);
}

// Even a read can need to write, because SQLite must allocate the write-ahead log's index.
std::optional<StoreUnwritable> Database::try_reading() {
  try {
    // With a size limit, SQLite truncates the log when the last connection closes.
    script(fmt::format("PRAGMA schema_version; PRAGMA journal_size_limit = {}", kLongestLog));
  } catch (const StoreUnwritable& error) {
    return error;
  }
  return std::nullopt;
}

void Database::connect_to_read(const std::string& path) {
  const std::string address = file_address(path);
  // readonly_shm keeps the write-ahead log's index in memory.
  connect(address + "?readonly_shm=1", SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
  if (!try_reading()) return;
  // No log file means no writer now. But a writer may start, and nothing would then protect a long
  // read.
  const auto has_log = [&] {
    std::error_code unknown;
    return std::filesystem::exists(path + "-wal", unknown) ||
           std::filesystem::exists(path + "-journal", unknown);
  };
  if (has_log()) check_writable();
  connect(address + "?immutable=1", SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
  change_private_copy([] {});
  if (has_log()) throw StoreError(path + ": it changed while it was read", "run this again");
}

void Database::check_writable() const {
  if (unwritable_) throw StoreUnwritable(*unwritable_);
}

void Database::change_private_copy(const std::function<void()>& change) {
  if (!is_private_copy_) {
    const std::shared_ptr<sqlite3> original = connection_;
    connect("", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    sqlite3_backup* const copy =
        sqlite3_backup_init(connection_.get(), "main", original.get(), "main");
    if (copy != nullptr) sqlite3_backup_step(copy, -1);
    if (copy == nullptr || sqlite3_backup_finish(copy) != SQLITE_OK) fail(connection_.get());
    is_private_copy_ = true;
  }
  auto why = std::exchange(unwritable_, std::nullopt);
  try {
    change();
  } catch (...) {
    unwritable_ = std::move(why);
    throw;
  }
  unwritable_ = std::move(why);
}

void Database::script(const std::string& sql) {
  if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    fail(connection_.get());
}

std::int64_t Database::last_id() const { return sqlite3_last_insert_rowid(connection_.get()); }

void Database::roll_back() noexcept {
  sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

void Database::use_triggers(bool on) noexcept {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_ENABLE_TRIGGER, on ? 1 : 0, nullptr);
}

Transaction::Transaction(Database& database, OpenMode mode) : database_(database) {
  if (mode == OpenMode::kWrite) database.check_writable();
  database.script(mode == OpenMode::kWrite ? "BEGIN IMMEDIATE" : "BEGIN");
}

Transaction::~Transaction() {
  if (!committed_) database_.roll_back();
}

void Transaction::commit() {
  database_.script("COMMIT");
  committed_ = true;
}

}  // namespace gputally
