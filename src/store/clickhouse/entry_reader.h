#pragma once

#include "store/clickhouse/ledger_reader.h"

namespace gputally {

// A question to one of the tables of entries.
struct EntryQuery {
  std::string_view table;
  Span span;  // The days that touch it are read.
  Detail lines = Detail::kDays;
  bool by_quarter = false;      // Otherwise each line has one sum, dated within the span.
  std::string condition = "1";  // SQL.
};

// ClickHouse merges the lines and sums them.
void read_entry_pages(LedgerReader& ledger, const EntryQuery& query, const VisitPage& visit);

}  // namespace gputally
