// A report for programs: JSON and CSV. Their fields are a promise, and may only be added to.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "app/report.h"
#include "core/text.h"
#include "formats/tables/fields.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

// The figures that may be unknown.
std::vector<std::pair<std::string_view, std::optional<double>>> measures_of(
    const Totals& totals, std::optional<double> rate) {
  const bool measured = totals.figures.measured() > 0;
  return {{"idle_rate", idle_rate(totals)},
          {"coverage", coverage(totals)},
          {"energy_kwh", energy_kwh(totals)},
          {"mean_sm_active", mean_sm_activity(totals)},
          {"mean_memory_bus", mean_memory_bus(totals)},
          {"mean_power_w", mean_watts(totals)},
          {"cost", cost_of(totals.figures.allocated(), rate)},
          {"idle_cost", cost_of(totals.figures[Figure::kIdle], measured ? rate : std::nullopt)}};
}

Json causes_of(const Totals& totals) {
  Json causes = {{"unavailable", Json::object()}};
  for (std::size_t cause = 0; cause < kOutageCauses.size(); ++cause) {
    const Amount amount = totals.unavailable_by_cause[cause];
    if (amount != 0) causes["unavailable"][std::string(kOutageCauses[cause])] = to_hours(amount);
  }
  for (const auto& [loss, amount] : {std::pair{"unallocated", totals.unallocated()},
                                     {"idle", totals.figures[Figure::kIdle]},
                                     {"underfilled", totals.figures[Figure::kUnderfilled]}}) {
    causes[loss] = amount == 0 ? Json::object() : Json{{kUnexplained, to_hours(amount)}};
  }
  return causes;
}

void add_figures(Json& json, const Totals& totals, std::optional<double> rate) {
  for (const Account& account : accounts())
    json["gpu_hours"][std::string(account.name)] = to_hours(account.amount(totals));
  for (const auto& [name, value] : measures_of(totals, rate))
    json[std::string(name)] = value ? Json(*value) : Json();
  for (std::size_t grade = 0; grade < kGradeNames.size(); ++grade) {
    json["match"][std::string(kGradeNames[grade])] = to_hours(totals.allocated_by_grade[grade]);
  }
  json["causes"] = causes_of(totals);
}

}  // namespace

std::string render_json(const Report& report) {
  const Books& books = report.books;
  Json json = {{"from", books.range ? Json(format_time(books.range->from)) : Json()},
               {"to", books.range ? Json(format_time(books.range->to)) : Json()}};
  add_figures(json, books.totals, report.rate);
  json["fleet"] = {{"cards", report.fleet.cards},
                   {"nodes", report.fleet.nodes},
                   {"cards_by_model", report.fleet.cards_by_model}};
  json["installed_is_lower_bound"] = report.installed_is_lower_bound;
  json["groups"] = Json::array();
  for (const Group& group : books.groups) {
    Json entry;
    for (std::size_t i = 0; i < group.key.size(); ++i)
      entry["key"][std::string(report.query.by[i]->name)] = group.key[i];
    add_figures(entry, group.totals, report.rate);
    entry["high_allocation_low_use"] = holds_much_uses_little(group, books);
    json["groups"].push_back(std::move(entry));
  }
  json["warnings"] = report.warnings;
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::string render_csv(const Report& report) {
  std::vector<std::string> header;
  header.reserve(report.query.by.size());
  for (const Key* key : report.query.by) header.emplace_back(key->name);
  for (const Account& account : accounts()) header.emplace_back(account.name);
  for (const auto& measure : measures_of({}, {})) header.emplace_back(measure.first);
  for (const std::string_view grade : kGradeNames) header.push_back(fmt::format("match_{}", grade));
  std::string text = join(header, ",") + ",high_allocation_low_use\n";

  for (const Group& group : report.books.groups) {
    std::vector<std::string> row;
    row.reserve(header.size() + 1);
    for (const std::string& value : group.key) row.push_back(to_csv_text(printable(value)));
    for (const Account& account : accounts())
      row.push_back(fmt::format("{}", to_hours(account.amount(group.totals))));
    for (const auto& measure : measures_of(group.totals, report.rate))
      row.push_back(format_field(measure.second));
    for (const Amount amount : group.totals.allocated_by_grade)
      row.push_back(fmt::format("{}", to_hours(amount)));
    row.emplace_back(holds_much_uses_little(group, report.books) ? "true" : "false");
    text += join(row, ",") + "\n";
  }
  return text;
}

}  // namespace gputally
