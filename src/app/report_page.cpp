#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "app/report.h"
#include "core/text.h"

namespace gputally {
namespace {

using Measure = std::function<std::optional<double>(const Totals&)>;

bool is_cause(std::string_view loss, std::string_view name) {
  if (loss == "unavailable") return std::ranges::count(kOutageCauses, name) > 0;
  return std::ranges::count(kLossNames, loss) > 0 &&
         (name == kUnexplained || std::ranges::any_of(kCauses, [&](const CauseInfo& cause) {
            return cause.name == name && kLossNames[static_cast<std::size_t>(cause.loss)] == loss;
          }));
}

Measure figure_named(std::string_view name, std::optional<double> rate) {
  for (const Account& account : accounts()) {
    if (account.name == name)
      return [&account](const Totals& totals) { return to_hours(account.amount(totals)); };
  }
  const auto measures = measures_of({}, {});
  for (std::size_t at = 0; at < measures.size(); ++at) {
    if (measures[at].first == name)
      return [at, rate](const Totals& totals) { return measures_of(totals, rate)[at].second; };
  }
  if (!is_cause(before(name, "_"), after(name, "_")))
    throw UsageError("--sort: there is no figure " + quote(name),
                     "give a key that it groups by, or such as idle, -idle_rate or -idle_hoarding");
  return [name](const Totals& totals) {
    for (const LossCauses& loss : losses_of(totals)) {
      for (const auto& [cause, amount] : loss.causes) {
        if (loss.name == before(name, "_") && cause == after(name, "_")) return to_hours(amount);
      }
    }
    return 0.0;
  };
}

// Jobs 9 and 10 go in that order.
bool name_before(const std::string& a, const std::string& b) {
  const auto length = [](const std::string& name) {
    return all_digits(name) ? name.size() : std::string::npos;
  };
  return std::pair<std::size_t, std::string_view>{length(a), a} <
         std::pair<std::size_t, std::string_view>{length(b), b};
}

std::vector<std::size_t> order_of(const Report& report, std::string_view sort) {
  const std::vector<Group>& groups = report.books.groups;
  std::vector<std::size_t> order(groups.size());
  std::iota(order.begin(), order.end(), 0);
  if (sort.empty()) return order;
  const bool falling = sort.starts_with('-');
  sort.remove_prefix(falling ? 1 : 0);

  const std::vector<const Key*>& keys = report.query.by;
  if (const auto key = std::ranges::find(keys, sort, &Key::name); key != keys.end()) {
    const auto name = [&](std::size_t at) -> const std::string& {
      return groups[at].key[static_cast<std::size_t>(key - keys.begin())];
    };
    std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) {
      return falling ? name_before(name(b), name(a)) : name_before(name(a), name(b));
    });
    return order;
  }
  // What is unknown comes last either way.
  const Measure figure = figure_named(sort, report.rate);
  std::vector<double> ranks;
  for (const Group& group : groups) {
    const std::optional<double> value = figure(group.totals);
    ranks.push_back(!value ? std::numeric_limits<double>::infinity() : falling ? -*value : *value);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t at) { return ranks[at]; });
  return order;
}

}  // namespace

Report page_of(const Report& report, std::string_view sort, Paging paging) {
  const Books& books = report.books;
  Report page{
      report.query,       report.made_at, {books.range, books.data, books.totals, {}, books.raised},
      report.group_count, report.fleet,   report.hides_fleet,
      report.queue,       report.rate,    report.installed_is_lower_bound,
      report.warnings};
  const std::vector<std::size_t> order = order_of(report, sort);
  for (const std::size_t at : paging.of(order)) page.books.groups.push_back(books.groups[at]);
  return page;
}

}  // namespace gputally
