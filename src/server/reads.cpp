#include "server/reads.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "app/fleet.h"
#include "app/json.h"
#include "app/live_output.h"
#include "app/quadrants.h"
#include "app/query_text.h"
#include "app/report.h"
#include "core/text.h"
#include "diagnose/diagnose.h"
#include "store/stored_ledger.h"

namespace gputally {
namespace {

constexpr std::size_t kMostPoints = 4000;

// Absent if it is not given.
std::optional<std::size_t> count_in(const Request& request, const char* name) {
  const std::string text = request.argument(name);
  if (text.empty()) return std::nullopt;
  if (!(to_integer(text) >= 0 && to_integer(text) <= std::numeric_limits<int>::max()))
    throw UsageError(fmt::format("{}: {} is not a count", name, quote(text)),
                     "give one such as 10");
  return static_cast<std::size_t>(*to_integer(text));
}

// The parameters of a request, which are the flags of the like command.
struct Question {
  QueryText text;
  Config config;
  Time now = ceil_to(clock_now(), kSecond);
  Paging paging;
  std::string identity;  // Equal for questions that differ only in which part of the result they
                         // want, and how.
  bool csv = false;

  Question(const Hub& hub, const Request& request) : config(hub.config) {
    const auto all = [&](std::string_view name) {
      std::vector<std::string> values;
      for (const auto& [key, value] : request.arguments) {
        if (key == name) values.push_back(to_utf8(value));
      }
      return values;
    };
    text = {request.argument("from"),
            request.argument("to"),
            request.argument("last"),
            all("by"),
            all("where"),
            all("rule"),
            all("severity"),
            request.argument("id"),
            request.argument("cluster"),
            request.argument("parameters")};
    if (const std::string zone = request.argument("tz"); !zone.empty())
      config.zone = Zone::named(zone);
    if (const std::string rate = request.argument("rate"); !rate.empty())
      config.rate = rate_flag(rate);
    if (const auto top = count_in(request, "top"); top > 0) paging.most = *top;
    paging.offset = count_in(request, "offset").value_or(0);
    identity = request.path + (text.last.empty() || !text.to.empty() ? "" : format_time(now));
    for (const auto& [key, value] : request.arguments) {
      if (!is_one_of(key, {"top", "offset", "sort", "quadrant", "format"}))
        identity += "&" + key + "=" + percent_encoded(value);
    }
    const std::string format = request.argument("format");
    if (!is_one_of(format, {"", "json", "csv"}))
      throw UsageError("format: there is no " + quote(format), "give json or csv");
    csv = format == "csv";
  }
};

// The usual figures of a workload or a class are of all tenants' runs.
void conceal(Placed& placed) {
  placed.earlier = placed.peers = {};
  if (placed.holder.job.empty()) {
    placed.latest = {};
    placed.bound = Bound::kUnknown;
  }
}
void conceal(Report& report) { report.hides_fleet = true; }
void conceal(FindingsReport& /*report*/) {}
void conceal(JobReport& report) { conceal(report.placed); }
void conceal(Quadrants& quadrants) {
  for (Placed& placed : quadrants.jobs) conceal(placed);
  for (Placed& placed : quadrants.workloads) conceal(placed);
}

std::size_t rows_of(const Report& report) { return report.group_count; }
std::size_t rows_of(const FindingsReport& report) { return report.findings.size(); }
std::size_t rows_of(const JobReport& report) { return report.frame.columns; }
std::size_t rows_of(const Quadrants& quadrants) { return quadrants.jobs.size(); }

// `make` gives a result with warnings, and `render` its text.
Response answer(Hub& hub, const Question& question, const TokenSetting& token, auto&& make,
                auto&& render) {
  const std::optional<std::string> behind = hub.keeper.catch_up();
  const auto make_for_caller = [&] {
    auto result = hub.with_store(make);
    if (token.is_confined()) {
      conceal(result);
      result.warnings.clear();  // They name other tenants' nodes and jobs.
    }
    if (behind)
      result.warnings.push_back(token.is_confined() ? "the books lack the newest records"
                                                    : *behind);
    return result;
  };
  const std::string caller =
      token.is_confined() ? token.secret.variable + token.secret.file.string() : "";
  const auto result =
      hub.cache.get(fmt::format("{}\n{}\n{}", question.identity, caller, behind.value_or("")),
                    make_for_caller, [](const auto& made) { return rows_of(made); });
  Response response{.body = render(*result),
                    .type = question.csv ? "text/csv; charset=utf-8" : "application/json"};
  if (const auto until = hub.keeper.state().last_success; behind && until)
    response.headers.emplace_back("Gputally-Complete-Until", format_time(*until));
  return response;
}

}  // namespace

Response get_report(Hub& hub, const Request& request, const TokenSetting& token) {
  const Question question(hub, request);
  Query query = query_from(question.text, question.config, question.now);
  confine(query.where, token);
  return answer(
      hub, question, token,
      [&](Store& store) {
        return make_report(store, question.config, query, question.now,
                           request.argument("queue") != "false");
      },
      [&](const Report& report) {
        const Report page = page_of(report, request.argument("sort"), question.paging);
        return question.csv ? render_csv(page) : render_json(page);
      });
}

Response get_findings(Hub& hub, const Request& request, const TokenSetting& token) {
  const Question question(hub, request);
  FindingsQuery query = findings_query_from(question.text, question.config, question.now);
  confine(query.query.where, token);
  return answer(
      hub, question, token,
      [&](Store& store) { return make_findings(store, question.config, query, question.now); },
      [&](const FindingsReport& report) {
        return question.csv ? render_csv(report, question.paging)
                            : render_json(report, question.paging);
      });
}

Response get_job(Hub& hub, const Request& request, const TokenSetting& token) {
  const Question question(hub, request);
  JobQuery query = job_query_from(question.text, question.config, question.now);
  const auto edge = [&](const char* name, Time otherwise) {
    return time_flag(name, request.argument(name), question.config.zone).value_or(otherwise);
  };
  query.frame = {{edge("zoom_from", kDistantPast), edge("zoom_to", kDistantFuture)},
                 std::clamp<std::size_t>(count_in(request, "points").value_or(kTimelineColumns), 1,
                                         kMostPoints)};
  confine(query.query.where, token);
  return answer(
      hub, question, token,
      [&](Store& store) { return make_job_report(store, question.config, query); },
      [](const JobReport& report) { return render_json(report); });
}

Response get_quadrants(Hub& hub, const Request& request, const TokenSetting& token) {
  const Question question(hub, request);
  if (const std::string by = request.argument("by"); !is_one_of(by, {"", "workload", "job"}))
    throw UsageError("by: there is no " + quote(by), "give workload or job");
  const std::string quadrant = request.argument("quadrant");
  if (!quadrant.empty() && std::ranges::count(kQuadrantNames, quadrant) == 0)
    throw UsageError("there is no quadrant " + quote(quadrant),
                     "give one of " + join({kQuadrantNames.begin(), kQuadrantNames.end()}, ", "));
  Query query = query_from(question.text, question.config, question.now);
  confine(query.where, token);
  return answer(
      hub, question, token,
      [&](Store& store) { return make_quadrants(store, question.config, query); },
      [&](const Quadrants& quadrants) {
        return question.csv ? render_csv(quadrants, question.paging, quadrant)
                            : render_json(quadrants, question.paging, quadrant);
      });
}

Response get_cards(Hub& hub, const Request& request, const TokenSetting& token) {
  const Question question(hub, request);
  std::vector<Filter> where =
      findings_query_from(question.text, question.config, question.now).query.where;
  confine(where, token);
  return {.body = render_json(hub.view.cards(where, question.now), question.now)};
}

Response get_fleet(Hub& hub, const Request& request, const TokenSetting& token) {
  const Question question(hub, request);
  FleetQuery query{time_flag("at", request.argument("at"), question.config.zone),
                   findings_query_from(question.text, question.config, question.now).query.where,
                   question.paging};
  confine(query.where, token);
  hub.keeper.catch_up();
  return {.body = hub.with_store(
              [&](Store& store) { return describe_fleet(store, question.config, query); })};
}

Response get_card(Hub& hub, const Request& request, const TokenSetting& token) {
  const Question question(hub, request);
  const auto gpu = count_in(request, "gpu");
  if (!gpu) throw UsageError("it names no card", "give node and gpu");
  CardQuery query{request.argument("node"), static_cast<int>(*gpu),
                  findings_query_from(question.text, question.config, question.now).query,
                  question.paging, token.is_confined()};
  confine(query.query.where, token);
  hub.keeper.catch_up();
  return {.body = hub.with_store(
              [&](Store& store) { return describe_card(store, question.config, query); })};
}

Response get_about(Hub& hub, const Request& /*request*/, const TokenSetting& token) {
  hub.keeper.catch_up();
  const auto [data, nodes] = hub.with_store([](Store& store) {
    StoredLedger ledger(store.database());
    return std::pair{span_of_data(ledger), ledger.inventories().size()};
  });
  std::vector<std::string_view> keys;
  for (const Key& key : all_keys()) keys.push_back(key.name);
  return {.body = to_text({{"from", data ? Json(format_time(data->from)) : Json()},
                           {"to", data ? Json(format_time(data->to)) : Json()},
                           {"rate", or_null(hub.config.rate)},
                           {"nodes", token.is_confined() ? Json() : Json(nodes)},
                           {"simulated", hub.simulated},
                           {"confined", token.is_confined()},
                           {"keys", keys},
                           {"rules", rule_names()}})};
}

}  // namespace gputally
