#include "store/logs.h"

#include "store/clickhouse/logs.h"
#include "store/place.h"
#include "store/sqlite/logs.h"

namespace gputally {

std::vector<std::string> BenchRows::results_in(Span span) {
  std::vector<std::string> results;
  for (BenchRow& row : read(span)) results.push_back(std::move(row.json));
  return results;
}

std::unique_ptr<Logs> logs_at(const std::filesystem::path& place) {
  if (!is_on_cluster(place)) return std::make_unique<SqliteLogs>(place);
  return std::make_unique<ClickHouseLogs>(std::make_shared<Shards>(cluster_address(place)));
}

void copy_logs(const Logs& from, const Logs& to) {
  const std::unique_ptr<ClosedMonths> closed = from.months(OpenMode::kRead);
  for (const ClosedMonth& month : closed->all()) {
    const auto at = [&](ChargeLevel level) { return closed->charges_in(month.month, level); };
    to.months(OpenMode::kWrite)
        ->close(month, at(ChargeLevel::kLines), at(ChargeLevel::kItems), at(ChargeLevel::kDays));
  }
  std::vector<AuditEntry> entries;
  from.audit(OpenMode::kRead)->read({}, [&](AuditEntry entry) {
    // Two servers may have given the same number at once.
    if (!entries.empty()) entry.number = std::max(entry.number, entries.back().number + 1);
    entries.push_back(std::move(entry));
  });
  if (!entries.empty()) to.audit(OpenMode::kWrite)->add(entries);
  if (const auto results = from.bench(OpenMode::kRead)->read(kAllTime); !results.empty())
    to.bench(OpenMode::kWrite)->add(results);
}

}  // namespace gputally
