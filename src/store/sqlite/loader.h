#pragma once

#include <functional>
#include <optional>

#include "store/record_loader.h"
#include "store/sqlite/database.h"

namespace gputally {

// One transaction. It marks all that the records make stale. The caller must hold the write lock.
class SqliteLoader final : public RecordLoader {
 public:
  explicit SqliteLoader(Database& database)
      : database_(database), transaction_(database, OpenMode::kWrite) {}

  void add(const ImportEntry& import) override;
  void add(std::int64_t import, const JobRecord& job) override;
  void add(std::int64_t import, const CardRecord& card) override;
  void add(std::int64_t import, const OutageRecord& outage) override;
  void add(std::int64_t import, SignalSeries signal) override;
  void add(std::int64_t import, const Series& series, Columns columns) override;
  void keep(const Aliases& aliases, const std::vector<std::string>& labels) override;
  void commit() override;

 private:
  template <class Record>
  bool write(std::int64_t import, const Record& record, std::optional<std::int64_t> host);
  void add_to_host(std::int64_t import, const auto& record);

  Database& database_;
  Transaction transaction_;
  std::pair<std::int64_t, Time> last_marked_;  // A host and an hour.
};

// Gives `loader` the records of the database's complete imports, but not the imports' entries.
// `renumber` gives an import's id there, or nothing to leave the import out.
void copy_records(Database& database, RecordLoader& loader,
                  const std::function<std::optional<std::int64_t>(std::int64_t)>& renumber);

}  // namespace gputally
