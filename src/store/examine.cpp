#include "store/examine.h"

#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "store/backend.h"
#include "store/codec/binary.h"
#include "store/inbox.h"
#include "store/snapshot.h"

namespace gputally {
namespace {

std::map<Line, Figures> sums_of(Snapshot& snapshot, Detail detail, Span span,
                                Line (*line_of)(Line)) {
  std::map<Line, Figures> sums;
  snapshot.read_entries(span, detail, "", [&](const Page& page) {
    for (const Entry& entry : page.entries)
      sums[line_of(page.lines.at(entry.line))].add(entry.figures, entry.quarters);
  });
  std::erase_if(sums, [](const auto& sum) { return sum.second == Figures{}; });
  return sums;
}

// Each sum that a report reads must equal the sum of the entries behind it.
void check_sums(Snapshot& snapshot, Examination& found) {
  std::set<Time> days;
  for (const auto& [day, jobs] : snapshot.job_hashes(kAllTime)) days.insert(day);
  for (const auto& [cluster, spans] : snapshot.recorded_days(kAllTime)) {
    for (const Span span : spans) {
      for (Time day = span.from; day < span.to; day += kDay) days.insert(day);
    }
  }
  for (const Time day : days) {
    const auto expect = [&](Detail finer, Detail coarser, Line (*line_of)(Line)) {
      const Span span{day, day + kDay};
      if (sums_of(snapshot, finer, span, line_of) != sums_of(snapshot, coarser, span, line_of))
        throw StoreError("its sums from " + format_time(day) + " are not those of its entries");
    };
    expect(Detail::kQuarters, Detail::kDays, [](Line line) { return line; });
    expect(Detail::kDays, Detail::kJobs, job_line);
    expect(Detail::kJobs, Detail::kRollup, rollup_line);
    expect(Detail::kRollup, Detail::kProjects, project_line);
    ++found.days;
  }
}

void check_inbox(const std::filesystem::path& folder) {
  Inbox inbox(folder);
  if (const std::int64_t count = inbox.count(Inbox::Kind::kDamaged); count > 0)
    throw StoreError(count_of(count, "write") + " could not be read, and were set aside");
  for (const Inbox::Kind kind : {Inbox::Kind::kBatch, Inbox::Kind::kSeries, Inbox::Kind::kSent}) {
    for (auto some = inbox.read(kind, 0); !some.empty(); some = inbox.read(kind, some.back().id)) {
      for (const Inbox::Entry& entry : some) decompress(entry.blob);
    }
  }
}

void check_bills(ClosedMonths& bills) {
  for (const ClosedMonth& month : bills.all()) {
    Cents difference = 0;
    for (const Charge& line : bills.charges_in(month.month, ChargeLevel::kLines))
      difference += line.kind == ChargeKind::kAllocated ? line.had.cents : 0;
    for (const Charge& item : bills.charges_in(month.month, ChargeLevel::kItems))
      difference -= item.had.cents;
    if (difference != 0)
      throw StoreError("the items of " + month.month + " do not sum to its lines");
  }
}

Examination examine(Store& store, int ledger_version) {
  using Part = Damage::Part;
  Backend& backend = backend_of(store);
  const auto named = [&](const char* file, const char* table) {
    return store.is_shared() ? table : file;
  };
  Examination found;
  bool with_ledger = false;
  const auto in_ledger = [&](const std::function<void()>& check) {
    found.attempt(Part::kLedger, named("gputally.db", "ledger_entries"), "the ledger", check);
  };
  in_ledger(
      [&] { with_ledger = store.ledger_version().value_or(ledger_version) == ledger_version; });
  backend.examine(found, with_ledger);
  if (with_ledger && std::ranges::count(found.damage, Part::kLedger, &Damage::part) == 0)
    in_ledger([&] { check_sums(*store.snapshot(), found); });
  if (Inbox::exists(store.folder()))
    found.attempt(Part::kRecords, "inbox.db", "the inbox", [&] { check_inbox(store.folder()); });
  found.attempt(Part::kRecords, named("bills.db", "charges"), "the closed months",
                [&] { check_bills(*backend.logs().months(OpenMode::kRead)); });
  return found;
}

}  // namespace

void Examination::attempt(Damage::Part part, const std::string& file, const std::string& what,
                          const std::function<void()>& check) {
  try {
    check();
  } catch (const StoreError& error) {
    damage.push_back({part, file, what + ": " + error.what()});
  }
}

Examination examine_store(const std::filesystem::path& place, int ledger_version) {
  try {
    Store store(place, Store::IfAbsent::kFail);
    return examine(store, ledger_version);
  } catch (const DamagedStore& error) {
    return {.damage = {{Damage::Part::kFile, "gputally.db", error.what()}}};
  }
}

}  // namespace gputally
