#include "server/reads.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/live_output.h"
#include "app/quadrants.h"
#include "app/query_text.h"
#include "app/report.h"
#include "core/text.h"

namespace gputally {
namespace {

// The parameters of a request, which are the flags of the like command.
struct Question {
  QueryText text;
  Config config;
  Time now = ceil_to(clock_now(), kSecond);
  std::size_t most = std::numeric_limits<std::size_t>::max();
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
    if (const std::string top = request.argument("top"); !top.empty()) {
      if (!(to_integer(top) >= 0))
        throw UsageError("top: " + quote(top) + " is not a count",
                         "give one such as 10, or 0 for all");
      if (to_integer(top) > 0) most = static_cast<std::size_t>(*to_integer(top));
    }
    const std::string format = request.argument("format");
    if (!is_one_of(format, {"", "json", "csv"}))
      throw UsageError("format: there is no " + quote(format), "give json or csv");
    csv = format == "csv";
  }
};

// `make` gives a result with warnings, and `render` its text.
Response answer(Hub& hub, const Question& question, const TokenSetting& token, auto&& make,
                auto&& render) {
  const std::optional<std::string> behind = hub.keeper.catch_up();
  Response response{.type = question.csv ? "text/csv; charset=utf-8" : "application/json"};
  response.body = hub.with_store([&](Store& store) {
    auto result = make(store);
    // They name other tenants' nodes and jobs.
    if (token.is_confined()) result.warnings.clear();
    if (behind)
      result.warnings.push_back(token.is_confined() ? "the books lack the newest records"
                                                    : *behind);
    return render(result);
  });
  if (const auto until = hub.keeper.state().last_success; behind && until)
    response.headers.emplace_back("Gputally-Complete-Until", format_time(*until));
  return response;
}

// The usual figures of a workload or a class are of all tenants' runs.
void hide_norms(Placed& placed) {
  placed.earlier = placed.peers = {};
  if (placed.holder.job.empty()) {
    placed.latest = {};
    placed.bound = Bound::kUnknown;
  }
}

}  // namespace

Response get_report(Hub& hub, const Request& request, const TokenSetting& token) {
  const Question question(hub, request);
  Query query = query_from(question.text, question.config, question.now);
  confine(query.where, token);
  return answer(
      hub, question, token,
      [&](Store& store) { return make_report(store, question.config, query, question.now); },
      [&](Report& report) {
        report.hides_fleet = token.is_confined();
        report.books.groups.resize(std::min(question.most, report.books.groups.size()));
        return question.csv ? render_csv(report) : render_json(report);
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
        return question.csv ? render_csv(report, question.most)
                            : render_json(report, question.most);
      });
}

Response get_job(Hub& hub, const Request& request, const TokenSetting& token) {
  const Question question(hub, request);
  JobQuery query = job_query_from(question.text, question.config, question.now);
  confine(query.query.where, token);
  return answer(
      hub, question, token,
      [&](Store& store) { return make_job_report(store, question.config, query); },
      [&](JobReport& report) {
        if (token.is_confined()) hide_norms(report.placed);
        return render_json(report);
      });
}

Response get_quadrants(Hub& hub, const Request& request, const TokenSetting& token) {
  const Question question(hub, request);
  if (const std::string by = request.argument("by"); !is_one_of(by, {"", "workload", "job"}))
    throw UsageError("by: there is no " + quote(by), "give workload or job");
  Query query = query_from(question.text, question.config, question.now);
  confine(query.where, token);
  return answer(
      hub, question, token,
      [&](Store& store) { return make_quadrants(store, question.config, query); },
      [&](Quadrants& quadrants) {
        if (token.is_confined()) {
          std::ranges::for_each(quadrants.jobs, hide_norms);
          std::ranges::for_each(quadrants.workloads, hide_norms);
        }
        return question.csv ? render_csv(quadrants, question.most)
                            : render_json(quadrants, question.most);
      });
}

Response get_cards(Hub& hub, const Request& request, const TokenSetting& token) {
  const Question question(hub, request);
  std::vector<Filter> where =
      findings_query_from(question.text, question.config, question.now).query.where;
  confine(where, token);
  return {.body = render_json(hub.view.cards(where, question.now), question.now)};
}

}  // namespace gputally
