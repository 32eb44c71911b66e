// Each month's charges: frozen if the month is closed, and otherwise from the current books.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "derive/stored_ledger.h"
#include "features/bill/bill.h"
#include "features/bill/frozen_rates.h"
#include "store/logs.h"
#include "store/snapshot.h"

namespace gputally {

struct MonthCharges {
  BilledMonth month;
  Currency currency;
  Charges lines;
  Charges items;  // Filled only at the level kItems.
  Charges days;   // Filled only at the level kDays. A month that was closed without them has none.
};

class Biller {
 public:
  Biller(Snapshot& snapshot, ClosedMonths& closed, const Config& config);

  // The months that have charges in the range, or that the range names. An open end reaches as far
  // as the data.
  std::vector<MonthCharges> months_in(std::optional<Time> from, std::optional<Time> to,
                                      ChargeLevel level);

  // Throws if the month cannot be closed. Otherwise adds the warnings that closing would give, and
  // returns a description of the days that have no records. `behind` says what the books lack.
  std::vector<std::string> check_closing(std::chrono::year_month month, Time now,
                                         const std::optional<std::string>& behind);
  void close(std::chrono::year_month month, const std::string& who, Time now);

  [[nodiscard]] Ledger& ledger() { return ledger_; }

  std::vector<std::string> warnings;

 private:
  [[nodiscard]] const ClosedMonth* closed(std::chrono::year_month month) const;
  [[nodiscard]] Span span_of(std::chrono::year_month month) const;
  [[nodiscard]] bool takes_corrections(std::chrono::year_month month) const;
  Charges items_in(Span span, OwnersAndRates terms);
  MonthCharges charges_for(std::chrono::year_month month, Span part, ChargeLevel level);
  void add_corrections(MonthCharges& charges, ChargeLevel level);
  void note_unused_rates(const MonthCharges& charges, Span span);
  [[nodiscard]] OwnersAndRates with_later_rates(OwnersAndRates terms,
                                                const ClosedMonth& month) const;

  Snapshot& snapshot_;
  const Config& config_;

  ClosedMonths& closed_;
  StoredLedger ledger_;
  Span data_;
};

}  // namespace gputally
