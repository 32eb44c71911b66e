// `store forget` in a folder.

#include <fmt/format.h>

#include "base/text.h"
#include "store/sqlite/backend.h"
#include "store/sqlite/files.h"
#include "store/sqlite/records.h"

namespace gputally {
namespace {

class Renamer {
 public:
  Renamer(Database& database, RemovalMode mode)
      : db_(database),
        changes_(mode == RemovalMode::kRemove),
        transaction_(database, changes_ ? OpenMode::kWrite : OpenMode::kRead) {
    // The triggers are what makes the bills and the log write-once.
    db_.use_triggers(false);
  }
  ~Renamer() { db_.use_triggers(true); }
  Renamer(const Renamer&) = delete;
  Renamer& operator=(const Renamer&) = delete;

  // A damaged row stops it, because a new checksum would hide the damage.
  void rename(const CheckedTable& table, const Replacement& replace) {
    for (const std::int64_t row : rename(table.name, table.verified(), "1", replace))
      db_.run(fmt::format("UPDATE {} SET checksum = checksum({}) WHERE rowid = ?", table.name,
                          table.columns),
              row);
  }

  // Returns the rows that it changed.
  std::vector<std::int64_t> rename(const std::string& table, const std::string& check,
                                   std::string_view condition, const Replacement& replace) {
    const auto columns =
        db_.column<std::string>("SELECT name FROM pragma_table_info(?) WHERE type = 'TEXT'", table);
    std::vector<std::tuple<std::int64_t, std::string_view, std::string>> edits;
    for (Statement rows = db_.query(fmt::format(R"(SELECT rowid, {}, "{}" FROM {} WHERE {})", check,
                                                join(columns, R"(", ")"), table, condition));
         rows.next();) {
      int place = 2;
      for (const std::string& column : columns) {
        const auto text = rows.get<std::string>(place++);
        if (std::string changed = replace(column, text); changed != text)
          edits.emplace_back(rows.get<std::int64_t>(0), column, std::move(changed));
      }
    }
    std::vector<std::int64_t> changed;
    for (const auto& [row, column, text] : edits) {
      if (changes_)
        db_.run(fmt::format(R"(UPDATE {} SET "{}" = ? WHERE rowid = ?)", table, column), text, row);
      changed.push_back(row);
    }
    sort_unique(changed);
    count_ += std::ssize(changed);
    return changes_ ? changed : std::vector<std::int64_t>{};
  }

  // Returns the number of rows that have the name.
  std::int64_t finish() {
    if (changes_) transaction_.commit();
    return count_;
  }

 private:
  Database& db_;
  bool changes_;
  Transaction transaction_;
  std::int64_t count_ = 0;
};

std::int64_t rename_records(Database& database, const Aliases& alias, RemovalMode mode) {
  const Replacement replace = [&](std::string_view column, const std::string& text) {
    return alias.in_column(column, text);
  };
  Renamer renamer(database, mode);
  for (const auto& [table, noun] : record_tables()) renamer.rename(*table, replace);
  renamer.rename("signal_series", "1", "1", replace);
  renamer.rename("imports", "1", "id > 0 AND pulled_from ISNULL",
                 [&](std::string_view column, const std::string& text) {
                   return column == "name" ? alias.in_text(text) : text;
                 });
  if (mode == RemovalMode::kRemove) {
    alias.save(database);
    // No release has this version, so the next derivation starts by emptying its tables.
    database.run("UPDATE derivation SET version = 0");
  }
  return renamer.finish();
}

}  // namespace

bool SqliteBackend::has_user(const std::string& name) {
  return database_
      .value<bool>(
          "SELECT 1 FROM jobs WHERE user = ?1 UNION ALL SELECT 1 FROM series WHERE user = ?1", name)
      .has_value();
}

NamedRows SqliteBackend::replace_name(const Aliases& alias, const Replacement& in_logs,
                                      RemovalMode mode) {
  const OpenMode open = mode == RemovalMode::kRemove ? OpenMode::kWrite : OpenMode::kRead;
  // Take the bills' lock first, so that no month is closed between the two changes.
  Database bills = open_beside(folder_, "bills", open, bill_migrations());
  Renamer in_bills(bills, mode);
  in_bills.rename(months_table(), in_logs);
  in_bills.rename(charges_table(), in_logs);
  Database audit = open_beside(folder_, "audit", open, audit_migrations());
  Renamer in_audit(audit, mode);
  in_audit.rename(entries_table(), in_logs);
  return {rename_records(database_, alias, mode), in_bills.finish(), in_audit.finish()};
}

std::optional<std::string> SqliteBackend::scrub() { return scrub_file(database_); }

}  // namespace gputally
