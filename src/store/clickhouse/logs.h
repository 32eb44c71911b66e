#pragma once

#include "store/clickhouse/log_rows.h"
#include "store/clickhouse/shards.h"
#include "store/logs.h"

namespace gputally {

// The first shard has these tables.
class ClickHouseLogs final : public Logs {
 public:
  explicit ClickHouseLogs(std::shared_ptr<Shards> shards) : shards_(std::move(shards)) {}

  [[nodiscard]] std::unique_ptr<ClosedMonths> months(OpenMode mode) const override;
  [[nodiscard]] std::unique_ptr<AuditRows> audit(OpenMode mode) const override;
  [[nodiscard]] std::unique_ptr<BenchRows> bench(OpenMode mode) const override;

 private:
  std::shared_ptr<Shards> shards_;
};

// The closes that count, in order. Of those at one position, that is the first stored.
std::vector<CloseRow> first_closes(Shards& shards);

}  // namespace gputally
