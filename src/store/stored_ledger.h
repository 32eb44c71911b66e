#pragma once

#include "ledger/tally.h"
#include "store/sqlite.h"

namespace gputally {

// The ledger as it stands when this is made, whatever other processes write meanwhile.
class StoredLedger final : public Ledger {
 public:
  explicit StoredLedger(Database& database);

  const std::vector<Inventory>& inventories() override { return inventories_; }
  void read(Span span, Detail detail, const std::function<void(const Page&)>& visit) override;
  void read_vacancies(Span span, Detail detail,
                      const std::function<void(const Page&)>& visit) override;

 private:
  Database& database_;
  Transaction snapshot_;
  std::vector<Inventory> inventories_;
};

}  // namespace gputally
