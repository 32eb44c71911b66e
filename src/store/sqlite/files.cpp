#include "store/sqlite/files.h"

#include <fmt/format.h>

#include <array>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/private_files.h"
#include "base/spans.h"
#include "base/text.h"
#include "store/codec/block.h"
#include "store/inbox.h"
#include "store/sqlite/backend.h"
#include "store/sqlite/records.h"
#include "store/sqlite/samples.h"

namespace gputally {

namespace fs = std::filesystem;

namespace {

// A damaged page near a table's root can hide any number of rows.
constexpr std::int64_t kMostTries = 200'000;

void copy_file(Database& from, const fs::path& to) {
  make_file(to, kPrivate);
  from.run("VACUUM INTO ?", fs::absolute(to).string());
}

class Salvager {
 public:
  Salvager(Database& into, std::string table) : into_(into), table_(std::move(table)) {}

  // Returns whether every row was copied.
  bool run() {
    std::int64_t last = std::numeric_limits<std::int32_t>::max();
    attempt([&] {
      last = into_.value<std::int64_t>("SELECT max(rowid) FROM damaged." + table_).value_or(0);
    });
    return copy(-1, last);
  }

 private:
  static bool attempt(auto&& work) {
    try {
      work();
      return true;
    } catch (const DamagedStore&) {
      return false;
    }
  }

  bool copy(std::int64_t first, std::int64_t last) {
    if (++tries_ > kMostTries) return false;
    if (attempt([&] {
          into_.run(fmt::format("INSERT OR REPLACE INTO main.{0} SELECT * FROM damaged.{0} NOT "
                                "INDEXED WHERE rowid BETWEEN ? AND ?",
                                table_),
                    first, last);
        }))
      return true;
    if (first >= last) return false;
    const std::int64_t middle = first + (last - first) / 2;
    const bool has_earlier = copy(first, middle);
    return copy(middle + 1, last) && has_earlier;
  }

  Database& into_;
  std::string table_;
  std::int64_t tries_ = 0;
};

// `rows` has the row id, the data and the shared times.
std::int64_t drop_damaged_blocks(Database& database, const std::string& table, Statement rows) {
  std::vector<std::int64_t> damaged;
  while (rows.next()) {
    try {
      Columns columns;
      decode_block(rows.get<Blob>(1).bytes, columns, rows.get<Blob>(2).bytes);
    } catch (const DamagedStore&) {
      damaged.push_back(rows.get<std::int64_t>(0));
    }
  }
  for (const std::int64_t row : damaged)
    database.run("DELETE FROM " + table + " WHERE rowid = ?", row);
  return std::ssize(damaged);
}

}  // namespace

std::vector<fs::path> databases_beside(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const char* name : {"inbox.db", "bills.db", "audit.db", "bench.db"}) {
    if (std::error_code unknown; fs::exists(folder / name, unknown)) files.push_back(folder / name);
  }
  return files;
}

std::optional<std::string> scrub_file(Database& database) {
  database.script("VACUUM");
  if (database.value<int>("PRAGMA wal_checkpoint(TRUNCATE)") == 0) return std::nullopt;
  return "another program is reading the store, so its files may still hold the name; run this "
         "again";
}

void copy_inbox(const fs::path& from, const fs::path& to) {
  if (!Inbox::exists(from) || Inbox::exists(to)) return;
  Database database(fs::absolute(from / "inbox.db").string());
  // Copy under a temporary name, so that a killed copy leaves no partial inbox.db.
  const fs::path partial = to / "inbox.partial";
  fs::remove(partial);
  copy_file(database, partial);
  fs::rename(partial, to / "inbox.db");
}

void copy_files(Store& store, const fs::path& folder) {
  for (const fs::path& file : databases_beside(store.folder())) {
    Database database(fs::absolute(file).string());
    copy_file(database, folder / file.filename());
  }
  copy_file(connection_of(store), folder / "gputally.db");
}

std::vector<std::string> salvage_store(Store& store, const fs::path& folder) {
  std::vector<std::string> losses;
  for (const fs::path& file : databases_beside(store.folder())) {
    try {
      Database database(fs::absolute(file).string());
      copy_file(database, folder / file.filename());
    } catch (const DamagedStore&) {
      fs::remove(folder / file.filename());
      losses.push_back(file.filename().string() +
                       " is damaged, and was left out; take it from a backup");
    }
  }
  Store fresh(folder, Store::IfAbsent::kCreate);
  Database& database = connection_of(fresh);
  database.run("ATTACH ? AS damaged", fs::absolute(store.folder() / "gputally.db").string());
  std::vector<const char*> tables = {"blocks"};
  tables.insert(tables.end(), kUnderivedTables.begin(), kUnderivedTables.end());
  for (const char* table : tables) {
    if (!Salvager(database, table).run())
      losses.push_back(fmt::format("some rows of the table {} could not be read", table));
  }
  database.script("DETACH damaged");
  add_all(losses, drop_damaged_records(database));
  const auto drop_damaged = [&](const char* table, const char* noun, Statement rows) {
    if (const std::int64_t count = drop_damaged_blocks(database, table, std::move(rows)); count > 0)
      losses.push_back(count_of(count, noun) + " could not be read");
  };
  drop_damaged("blocks", "GPU-hour",
               database.query("SELECT own.rowid, own.data, times.data FROM blocks AS own LEFT JOIN "
                              "blocks AS times ON (times.host, times.hour, times.series, "
                              "times.import) = (own.host, own.hour, ?1, own.import) "
                              "WHERE own.series != ?1",
                              kSharedTimes));
  drop_damaged("signal_blocks", "signal-hour",
               database.query("SELECT rowid, data, '' FROM signal_blocks"));
  // Otherwise an input file whose rows were partly lost would be skipped as already imported.
  if (!losses.empty()) forget_how_imports_were_read(database);
  return losses;
}

}  // namespace gputally
