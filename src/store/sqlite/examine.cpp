#include <fmt/format.h>

#include <array>

#include "base/text.h"
#include "store/codec/binary.h"
#include "store/codec/block.h"
#include "store/sqlite/backend.h"
#include "store/sqlite/files.h"
#include "store/sqlite/records.h"
#include "store/sqlite/samples.h"

namespace gputally {

namespace {

// The blobs of the ledger that are not entries or sums. Each has a checksum.
constexpr auto kDerivedBlobs = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"derivation", "settings"}, {"diagnosis", "thresholds"}, {"runs", "data"},
     {"traces", "data"},         {"stray_traces", "data"},    {"host_facts", "data"},
     {"nodes", "identity"},      {"nodes", "inventory"},      {"node_days", "plan"},
     {"submissions", "data"},    {"stays", "data"},           {"stays", "attributions"},
     {"profiles", "strays"},     {"clock_fits", "data"},      {"histories", "data"},
     {"vacancies", "rollup"},    {"vacancies", "notes"},      {"vacancies", "data"},
     {"findings", "data"},       {"conducts", "data"},        {"hostings", "data"},
     {"gists", "data"},          {"history_days", "data"},    {"periods", "summary"},
     {"periods", "clock_fit"},   {"periods", "claims"},       {"periods", "matches"},
     {"day_heads", "data"},      {"job_hashes", "data"},      {"profiles", "data"}});

class FileExaminer {
 public:
  FileExaminer(Database& database, Examination& found) : db_(database), found_(found) {}

  void check_main(bool with_ledger) {
    const Transaction snapshot(db_, OpenMode::kRead);
    check_file(db_, kMain);
    found_.attempt(Part::kFile, kMain, "its samples", [&] { check_blocks(); });
    found_.attempt(Part::kFile, kMain, "its records", [&] { check_rows(); });
    if (with_ledger) found_.attempt(Part::kLedger, kMain, "the ledger", [&] { check_blobs(); });
  }

  void check_beside(const std::filesystem::path& folder) {
    for (const std::filesystem::path& file : databases_beside(folder)) {
      const std::string name = file.filename().string();
      found_.attempt(Part::kFile, name, "its pages", [&] {
        Database database(std::filesystem::absolute(file).string());
        check_file(database, name);
      });
    }
    found_.attempt(Part::kRecords, "audit.db", "the log", [&] {
      check_audit_log(open_beside(folder, "audit", OpenMode::kRead, audit_migrations()));
    });
  }

 private:
  using Part = Damage::Part;
  static constexpr const char* kMain = "gputally.db";

  void check_file(Database& database, const std::string& name) {
    ++found_.files;
    found_.attempt(Part::kFile, name, "its pages", [&] {
      const auto faults = database.column<std::string>("PRAGMA integrity_check(1)");
      if (faults != std::vector<std::string>{"ok"}) throw StoreError(join(faults, "; "));
    });
  }

  void check_block(std::string_view data, const std::string& what, Time hour, std::int64_t import,
                   std::string_view shared_times = {}) {
    ++found_.blocks;
    try {
      Columns columns;
      decode_block(data, columns, shared_times);
    } catch (const StoreError&) {
      found_.damage.push_back(
          {Part::kRecords, kMain,
           fmt::format("the {} at {}, from {}, cannot be read", what, format_time(hour),
                       db_.value<std::string>("SELECT name FROM imports WHERE id = ?", import)
                           .value_or(""))});
    }
  }

  void check_blocks() {
    for_each_block(db_, [&](const StoredBlock& block) {
      check_block(block.data, "samples of " + block.series.node, block.hour, block.import,
                  block.shared_times);
    });
    for (Statement rows = db_.query("SELECT data, name, hour, import FROM signal_blocks LEFT JOIN "
                                    "signal_series ON id = series");
         rows.next();)
      check_block(rows.get<Blob>(0).bytes, "signal " + rows.get<std::string>(1), rows.get<Time>(2),
                  rows.get<std::int64_t>(3));
  }

  void check_rows() {
    for (const auto& [table, noun] : record_tables()) {
      const bool of_import = table->name != Series::kTable;
      for (Statement rows = db_.query(
               fmt::format("SELECT node, {} FROM {} WHERE {}",
                           of_import ? "(SELECT name FROM imports WHERE id = import)" : "source",
                           table->name, table->is_damaged()));
           rows.next();)
        found_.damage.push_back(
            {Part::kRecords, kMain,
             fmt::format("the {} of node {}, from {}, does not match its checksum", noun,
                         quote(rows.get<std::string>(0)), rows.get<std::string>(1))});
    }
    for (const std::string& name : db_.column<std::string>(
             fmt::format("SELECT name FROM imports WHERE complete IS NOT {}", kIsTrulyComplete)))
      found_.damage.push_back(
          {Part::kRecords, kMain, "the entry of the import " + name + " is damaged"});
  }

  void check_audit_log(Database log) {
    for (const std::int64_t number : log.column<std::int64_t>("SELECT number FROM entries WHERE " +
                                                              entries_table().is_damaged()))
      found_.damage.push_back({Part::kRecords, "audit.db",
                               fmt::format("entry {} does not match its checksum", number)});
  }

  void check_blobs() {
    for (const auto& [table, column] : kDerivedBlobs) {
      for (Statement rows =
               db_.query(fmt::format("SELECT {0} FROM {1} WHERE {0} != x''", column, table));
           rows.next();)
        decompress(rows.get<Blob>(0).bytes);
    }
  }

  Database& db_;
  Examination& found_;
};

}  // namespace

void SqliteBackend::examine(Examination& found, bool with_ledger) {
  FileExaminer examiner(database_, found);
  examiner.check_main(with_ledger);
  examiner.check_beside(folder_);
}

}  // namespace gputally
