#include "features/bench/bench.h"

#include <fmt/format.h>

#include <utility>

#include "base/error.h"
#include "features/bench/result_json.h"
#include "features/query.h"
#include "store/logs.h"

namespace gputally {
namespace {

constexpr int kDeepest = 16;

std::vector<Cohort> cohorts_in(const std::vector<std::string>& stored) {
  std::vector<BenchResult> results;
  results.reserve(stored.size());
  for (const std::string& text : stored)
    results.push_back(bench_result_from(Json::parse(text, nullptr, false)));
  return rank(std::move(results));
}

}  // namespace

void keep_bench_results(const std::filesystem::path& place, const std::string& json, Time now) {
  const Json all = Json::parse(
      json, [](int depth, Json::parse_event_t, Json&) { return depth < kDeepest; }, false);
  if (!all.is_object() || !all.contains("results") || !all["results"].is_array())
    throw BadValue("this is not JSON with a list of results",
                   "send what `gputally bench --format json` prints");
  std::vector<BenchResult> results;
  for (const Json& one : all["results"]) {
    // A result from a clock that is ahead would hide its GPU's later results.
    if (results.emplace_back(bench_result_from(one)).time > now + kHour)
      throw BadValue(
          "a result is of " + format_time(results.back().time) + ", which is in the future",
          "set the clocks of both machines");
  }
  std::vector<BenchRow> rows;
  rows.reserve(results.size());
  for (const BenchResult& result : results)
    rows.push_back({result.time, result.cluster + "/" + result.device(),
                    to_line(Fields::json_of([&](Fields& out) { add_whole_result(out, result); }))});
  if (!rows.empty()) logs_at(place)->bench(OpenMode::kWrite)->add(rows);
}

BenchRanking make_bench_ranking(const std::filesystem::path& place, const Query& query) {
  BenchRanking ranking{
      cohorts_in(logs_at(place)->bench(OpenMode::kRead)->results_in(range_of(query))), query.zone};
  for (Cohort& cohort : ranking.cohorts)
    std::erase_if(cohort.devices, [&](const Ranked& one) {
      return !passes(query.where, {.place = {one.result.cluster, one.result.node, one.result.gpu,
                                             one.result.model}});
    });
  std::erase_if(ranking.cohorts, [](const Cohort& cohort) { return cohort.devices.empty(); });
  return ranking;
}

std::vector<Finding> bench_findings(Snapshot& snapshot, Span range) {
  std::vector<Finding> findings =
      find_slow_cards(cohorts_in(snapshot.bench_results({kDistantPast, range.to})));
  std::erase_if(findings, [&](const Finding& finding) { return finding.span.from < range.from; });
  return findings;
}

}  // namespace gputally
