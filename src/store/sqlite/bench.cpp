#include <array>

#include "store/sqlite/logs.h"

namespace gputally {
namespace {

constexpr std::array kBenchMigrations = {
    Migration{1,
              "CREATE TABLE results (time INTEGER, device TEXT, json TEXT NOT NULL, PRIMARY KEY "
              "(time, device));"}};

class SqliteBench final : public BenchRows {
 public:
  explicit SqliteBench(Database database) : database_(std::move(database)) {}

  void add(std::span<const BenchRow> rows) override {
    Transaction transaction(database_, OpenMode::kWrite);
    for (const auto& [time, device, json] : rows)
      database_.run("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", time, device, json);
    transaction.commit();
  }

  std::vector<BenchRow> read(Span span) override {
    std::vector<BenchRow> all;
    for (Statement rows = database_.query(
             "SELECT * FROM results WHERE time >= ? AND time < ? ORDER BY time, device", span.from,
             span.to);
         rows.next();)
      all.push_back({rows.get<Time>(0), rows.get<std::string>(1), rows.get<std::string>(2)});
    return all;
  }

  std::int64_t version() override {
    return database_.value<std::int64_t>("SELECT max(rowid) FROM results").value_or(0);
  }

 private:
  Database database_;
};

}  // namespace

std::span<const Migration> bench_migrations() { return kBenchMigrations; }

std::unique_ptr<BenchRows> SqliteLogs::bench(OpenMode mode) const {
  return std::make_unique<SqliteBench>(open("bench", mode, kBenchMigrations));
}

}  // namespace gputally
