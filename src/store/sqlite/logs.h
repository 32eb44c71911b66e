#pragma once

// Each log has a small database of its own, beside the store's.

#include "store/logs.h"
#include "store/sqlite/checksums.h"
#include "store/sqlite/migration.h"

namespace gputally {

// Part of the store's format. Never change a released migration: add a new one.
std::span<const Migration> bill_migrations();
std::span<const Migration> audit_migrations();
std::span<const Migration> bench_migrations();

CheckedTable months_table();
CheckedTable charges_table();
CheckedTable entries_table();

class SqliteLogs : public Logs {
 public:
  explicit SqliteLogs(std::filesystem::path folder) : folder_(std::move(folder)) {}

  [[nodiscard]] std::unique_ptr<ClosedMonths> months(OpenMode mode) const override;
  [[nodiscard]] std::unique_ptr<AuditRows> audit(OpenMode mode) const override;
  [[nodiscard]] std::unique_ptr<BenchRows> bench(OpenMode mode) const override;

 protected:
  [[nodiscard]] virtual Database open(const std::string& name, OpenMode mode,
                                      std::span<const Migration> steps) const {
    return open_beside(folder_, name, mode, steps);
  }

 private:
  std::filesystem::path folder_;
};

}  // namespace gputally
