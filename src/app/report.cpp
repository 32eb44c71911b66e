#include "app/report.h"

#include "app/caveats.h"
#include "app/importer.h"
#include "core/hostlist.h"
#include "store/settle.h"
#include "store/stored_ledger.h"

namespace gputally {
namespace {

template <Figure Leaf>
Amount leaf(const Totals& totals) {
  return totals.figures[Leaf];
}

constexpr auto kAccounts = std::to_array<Account>({
    {"installed", [](const Totals& t) { return t.installed; }},
    {"unavailable", [](const Totals& t) { return t.unavailable(); }},
    {"available", [](const Totals& t) { return t.available(); }},
    {"unallocated", [](const Totals& t) { return t.unallocated(); }},
    {"allocated", [](const Totals& t) { return t.figures.allocated(); }},
    {"unmeasured", leaf<Figure::kUnmeasured>},
    {"idle", leaf<Figure::kIdle>},
    {"used", [](const Totals& t) { return t.figures.used(); }},
    {"productive", leaf<Figure::kProductive>},
    {"underfilled", leaf<Figure::kUnderfilled>},
    {"ungraded", leaf<Figure::kUngraded>},
    {"used_outside_jobs", leaf<Figure::kUsedOutsideJobs>},
});

std::optional<double> ratio(Amount part, Amount whole) {
  if (whole == 0) return std::nullopt;
  return static_cast<double>(part) / static_cast<double>(whole);
}

FleetSize size_of(const std::vector<Inventory>& nodes, Span range) {
  FleetSize size;
  for (const Inventory& node : nodes) {
    const std::int64_t before = size.cards;
    for (const Card& card : node.cards) {
      if (touching(card.installed, range).empty()) continue;
      const std::string model = card.model_at(range.to - Duration{1});
      ++size.cards;
      ++size.cards_by_model[model.empty() ? std::string(kUnknownName) : model];
    }
    size.nodes += size.cards > before ? 1 : 0;
  }
  return size;
}

// Returns false if another process is writing, and the ledger lacks what that has not finished.
bool bring_up_to_date(Store& store, const Config& config) {
  if (is_settled(store.database(), config.ledger)) return true;
  std::unique_ptr<WriteLock> lock = store.try_lock();
  if (!lock && is_readable(store.database())) return false;
  if (!lock) lock = store.lock();
  settle_store(store, config);
  return true;
}

}  // namespace

Report make_report(Store& store, const Config& config, const Query& query, Time now) {
  const bool current = bring_up_to_date(store, config);
  StoredLedger ledger(store.database());
  Report report{
      .query = query, .made_at = now, .books = make_books(ledger, query), .rate = config.rate};
  const Span range = report.books.range.value_or(Span{});
  report.fleet = size_of(ledger.inventories(), range.empty() ? kAllTime : range);
  report.installed_is_lower_bound =
      report.books.raised > 0 ||
      std::ranges::any_of(ledger.inventories(),
                          [](const Inventory& node) { return node.caveats.lower_bound; });
  report.warnings = caveats_of(report, ledger);
  if (!current) {
    report.warnings.emplace_back(
        "the ledger lacks the newest records or settings, since an import is running or you may "
        "not write to the store");
  }
  return report;
}

std::span<const Account> accounts() { return kAccounts; }

std::optional<double> idle_rate(const Totals& totals) {
  return ratio(totals.figures[Figure::kIdle], totals.figures.measured());
}

std::optional<double> coverage(const Totals& totals) {
  return ratio(totals.figures.measured(), totals.figures.allocated());
}

std::optional<double> energy_kwh(const Totals& totals) {
  constexpr Amount kMicrojoulesInKwh = 3'600'000'000'000;
  return totals.figures[Figure::kPowerKnown] == 0
             ? std::nullopt
             : ratio(totals.figures[Figure::kMicrojoules], kMicrojoulesInKwh);
}

std::optional<double> mean_sm_activity(const Totals& totals) {
  return ratio(totals.figures[Figure::kSmActivity], totals.figures[Figure::kSmKnown]);
}

std::optional<double> mean_memory_bus(const Totals& totals) {
  return ratio(totals.figures[Figure::kMemoryBus], totals.figures[Figure::kMemoryBusKnown]);
}

std::optional<double> mean_watts(const Totals& totals) {
  // A microjoule in a millisecond is a thousandth of a watt.
  return ratio(totals.figures[Figure::kMicrojoules] * kWholeCard,
               totals.figures[Figure::kPowerKnown] * 1000);
}

std::optional<double> cost_of(Amount time, std::optional<double> rate) {
  return rate ? std::optional{to_hours(time) * *rate} : std::nullopt;
}

bool holds_much_uses_little(const Group& group, const Books& books) {
  constexpr double kMostlyIdle = 0.5;
  constexpr Amount kLeastEvidence = card_time(kWholeCard, kHour);
  // Much is a twentieth of the whole, or twice an even share where there are many groups.
  const Amount parts = std::max<Amount>(20, std::ssize(books.groups) / 2);
  const Figures& figures = group.totals.figures;
  return idle_rate(group.totals) > kMostlyIdle && figures.measured() >= kLeastEvidence &&
         figures.allocated() * parts >= books.totals.figures.allocated();
}

}  // namespace gputally
