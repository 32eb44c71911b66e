#include "store/bench_log.h"

#include <array>
#include <string_view>

#include "store/schema.h"
#include "store/sqlite.h"

namespace gputally {

namespace fs = std::filesystem;

namespace {

// Part of the store's format. A released step never changes: add another.
constexpr std::array kBenchMigrations = {
    Migration{"CREATE TABLE results (time INTEGER, device TEXT, json TEXT NOT NULL, PRIMARY KEY "
              "(time, device));"}};

Database open_log(const fs::path& folder, Transaction::Mode mode) {
  return open_beside(folder, bench_file(folder), mode, kBenchMigrations);
}

}  // namespace

fs::path bench_file(const fs::path& folder) { return folder / "bench.db"; }

void add_bench_result(const fs::path& folder, Time time, const std::string& device,
                      const std::string& json) {
  open_log(folder, Transaction::Mode::kWrite)
      .run("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", time, device, json);
}

std::vector<std::string> load_bench_results(const fs::path& folder, Span span) {
  return open_log(folder, Transaction::Mode::kRead)
      .column<std::string>(
          "SELECT json FROM results WHERE time >= ? AND time < ? ORDER BY time, device", span.from,
          span.to);
}

}  // namespace gputally
