#include "store/forget.h"

#include <fmt/format.h>

#include <optional>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "store/sqlite/backend.h"
#include "store/sqlite/files.h"
#include "store/sqlite/records.h"

namespace gputally {
namespace {

using Replacement = std::function<std::string(std::string_view column, const std::string& text)>;

// Only values change, since a person may be called "user" or "job".
void replace_in(Json& json, const Aliases& alias, std::string_view key) {
  if (json.is_string() && !is_one_of(key, {"cluster", "node", "pool"}))
    json = alias.in_column(key == "user" ? key : "detail", json.get<std::string>());
  if (!json.is_structured()) return;
  for (const auto& item : json.items()) replace_in(item.value(), alias, item.key());
}

// An audit entry's subject or evidence, which may be JSON.
std::string in_document(const std::string& text, const Aliases& alias) {
  constexpr std::array kExemptionScope = {"cluster", "tenant",   "project",
                                          "user",    "workload", "job"};
  const Json before = Json::parse(text, nullptr, false);
  if (!before.is_structured()) return alias.in_text(text);
  Json after = before;
  if (after.is_array() && after.size() == kExemptionScope.size()) {
    for (std::size_t at = 0; at < after.size(); ++at)
      replace_in(after[at], alias, kExemptionScope[at]);
  } else {
    replace_in(after, alias, "");
  }
  return after == before ? text : to_line(after);
}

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

Aliases alias_for(Store& store, const std::string& name) {
  if (store.is_shared())
    throw Error("a name cannot be replaced in a store on ClickHouse",
                "copy it to a folder with `gputally store backup`, forget the name there, and copy "
                "it back to a new database");
  return {connection_of(store), name};
}

NamedRows replace_name(Store& store, const Aliases& alias,
                       const std::function<std::string(const std::string&)>& in_terms,
                       RemovalMode mode) {
  const OpenMode open = mode == RemovalMode::kRemove ? OpenMode::kWrite : OpenMode::kRead;
  const Replacement replace = [&](std::string_view column, const std::string& text) {
    if (column == "terms") return in_terms(text);
    return is_one_of(column, {"subject", "evidence"}) ? in_document(text, alias)
                                                      : alias.in_column(column, text);
  };
  // Take the bills' lock first, so that no month is closed between the two changes.
  Database bills = open_beside(store.folder(), "bills", open, bill_migrations());
  Renamer in_bills(bills, mode);
  in_bills.rename(months_table(), replace);
  in_bills.rename(charges_table(), replace);
  Database audit = open_beside(store.folder(), "audit", open, audit_migrations());
  Renamer in_audit(audit, mode);
  in_audit.rename(entries_table(), replace);
  return {rename_records(connection_of(store), alias, mode), in_bills.finish(), in_audit.finish()};
}

bool scrub_files(Store& store) {
  const auto scrub = [](Database& database) {
    database.script("VACUUM");
    return database.value<int>("PRAGMA wal_checkpoint(TRUNCATE)") == 0;
  };
  const Lock lock = store.lock();
  bool is_clean = scrub(connection_of(store));
  for (const std::filesystem::path& file : databases_beside(store.folder())) {
    Database database((store.folder() / file.filename()).string());
    is_clean &= scrub(database);
  }
  return is_clean;
}

}  // namespace gputally
