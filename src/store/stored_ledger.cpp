#include "store/stored_ledger.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "diagnose/vacancies.h"
#include "ledger/post.h"
#include "store/archive.h"
#include "store/attribution.h"
#include "store/rollup.h"
#include "store/samples.h"

namespace gputally {

StoredLedger::StoredLedger(Database& database)
    : database_(database), snapshot_(database, Transaction::Mode::kRead) {
  for (Statement rows = database.query("SELECT inventory FROM nodes ORDER BY cluster, name");
       rows.next();) {
    inventories_.push_back(unpack<Inventory>(rows.get<Blob>(0).bytes));
  }
}

void StoredLedger::read(Span span, Detail detail, const std::function<void(const Page&)>& visit) {
  const Span periods{ceil_to(span.from, kLongRollup), floor_to(span.to, kLongRollup)};
  if (detail == Detail::kRollup && !periods.empty()) {
    for (Statement rows = database_.query("SELECT data FROM long_rollup WHERE day >= ? AND day < ?",
                                          periods.from, periods.to);
         rows.next();)
      visit(unpack<Page>(rows.get<Blob>(0).bytes));
    for (const Span rest : subtract({span}, {periods})) read(rest, detail, visit);
    return;
  }
  constexpr std::array<std::string_view, 5> kSources = {
      "data FROM rollup", "data FROM job_rollup", "totals FROM node_days", "entries FROM node_days",
      "plan, identity, id FROM node_days JOIN nodes ON id = node"};
  const bool narrow = !job_.empty() && detail != Detail::kRollup;
  if (narrow) detail = std::max(detail, Detail::kDays);
  const std::string sql = "SELECT " + std::string(kSources[static_cast<std::size_t>(detail)]) +
                          " WHERE day >= ? AND day < ?" +
                          (narrow ? " AND node IN (SELECT node FROM stays WHERE job = ?)" : "");
  Statement rows = database_.query(sql, floor_to(span.from, kDay), span.to);
  if (narrow) rows.bind(job_);
  while (rows.next()) {
    const std::string_view blob = rows.get<Blob>(0).bytes;
    if (detail == Detail::kExact) {
      const auto node = unpack<Node>(rows.get<Blob>(1).bytes);
      Page page =
          post_entries(unpack<Plan>(blob), load_samples_around(database_, node.hosts, span), span);
      attribute_window(database_, rows.get<std::int64_t>(2), span, page);
      visit(page);
    } else {
      visit(unpack<Page>(blob));
    }
  }
}

void StoredLedger::read_vacancies(Span span, Detail detail,
                                  const std::function<void(const Page&)>& visit) {
  const std::string sql = std::string("SELECT ") + (detail <= Detail::kJobs ? "rollup" : "data") +
                          " FROM vacancies WHERE day >= ? AND day < ?";
  for (Statement rows = database_.query(sql, floor_to(span.from, kDay), span.to); rows.next();) {
    const std::string_view blob = rows.get<Blob>(0).bytes;
    if (detail <= Detail::kJobs) {
      visit(unpack<Page>(blob));
    } else {
      post_vacancies(unpack<Vacancies>(blob), span,
                     detail == Detail::kQuarters ? Grain::kQuarters : Grain::kWholeWindow, visit);
    }
  }
}

}  // namespace gputally
