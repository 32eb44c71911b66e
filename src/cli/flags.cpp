#include "cli/flags.h"

#include <fmt/core.h>

#include "core/text.h"
#include "diagnose/diagnose.h"

namespace gputally {
namespace {

constexpr Time kSimulationStart{std::chrono::sys_days{std::chrono::year{2026} / 3 / 2}};

std::optional<Time> time_flag(std::string_view flag, const std::string& text, const Zone& zone) {
  if (text.empty()) return std::nullopt;
  try {
    const bool month = text.size() == 7 && text[4] == '-';
    return TimeParser(zone).parse(month ? text + "-01" : text);
  } catch (const Error& error) {
    throw UsageError(fmt::format("{}: {}", flag, error.what()),
                     "write it as 2026-03, 2026-03-02 or 2026-03-02T10:00:00Z");
  }
}

std::optional<Duration> duration_flag(std::string_view flag, const std::string& text) {
  if (text.empty()) return std::nullopt;
  const auto duration = parse_duration(text);
  if (!duration)
    throw UsageError(fmt::format("{}: {} is not a length of time", flag, quote(text)),
                     "write it as 30s, 15m, 12h or 30d");
  return duration;
}

std::optional<Duration> interval_flag(const std::string& text) {
  const auto interval = duration_flag("--interval", text);
  if (interval > kLongestReach)
    throw UsageError("--interval is over the limit of 6h", "give the time between two samples");
  return interval;
}

std::pair<std::optional<Time>, std::optional<Time>> range_from(const Flags& flags, const Zone& zone,
                                                               Time now) {
  std::optional<Time> from = time_flag("--from", flags.from, zone);
  std::optional<Time> to = time_flag("--to", flags.to, zone);
  if (const auto last = duration_flag("--last", flags.last)) {
    if (is_digit(flags.last.back()))
      throw UsageError("--last has no unit", "write it as 30d or 12h");
    if (from) throw UsageError("--last and --from both set the start", "give one of them");
    to = to.value_or(now);
    from = std::max(*to - *last, kEarliestPlausible);
  }
  if (from && to && *from >= *to)
    throw UsageError("--from is not before --to", "the range holds --from and stops short of --to");
  return {from, to};
}

std::pair<std::string, std::string> pair_in(std::string_view flag, std::string_view text,
                                            std::string_view example) {
  if (!contains(text, "=") || text.starts_with('=')) {
    throw UsageError(fmt::format("{}: {} is not of the form a=b", flag, quote(text)),
                     fmt::format("write it as in {} {}", flag, example));
  }
  return {std::string(trim(before(text, "="))), std::string(after(text, "="))};
}

std::vector<std::string> all_columns() {
  std::vector<std::string> names;
  const auto add = [&](std::string_view name, const auto&) { names.emplace_back(name); };
  std::apply([&](const auto&... records) { (records.columns(records, add), ...); },
             std::tuple<JobRecord, CardRecord, OutageRecord, SignalRecord, Series>());
  for (const MetricInfo& metric : kMetrics) names.emplace_back(metric.column);
  sort_unique(names);
  return names;
}

std::map<std::string, std::string> map_from(const Flags& flags) {
  const std::vector<std::string> known = all_columns();
  std::map<std::string, std::string> map;
  for (const std::string& list : flags.map) {
    for (const std::string_view item : split(list, ",")) {
      auto [ours, theirs] = pair_in("--map", item, "job=name,start=begin");
      if (!std::ranges::binary_search(known, lowercase(ours))) {
        throw UsageError("--map: " + quote(ours) + " is not one of our columns",
                         "ours goes first, as in job=name; ours are " + join(known, ", "));
      }
      map[lowercase(ours)] = std::move(theirs);
    }
  }
  return map;
}

std::vector<std::string> choices_from(std::string_view flag, const std::vector<std::string>& lists,
                                      const std::vector<std::string>& known) {
  std::vector<std::string> chosen;
  for (const std::string& list : lists) {
    for (const std::string_view name : split(list, ",")) {
      if (std::ranges::count(known, chosen.emplace_back(lowercase(trim(name)))) == 0)
        throw UsageError(fmt::format("{}: there is no {}", flag, quote(name)),
                         "give one of " + join(known, ", "));
    }
  }
  return chosen;
}

// Findings and runs are whole episodes, which no one period holds.
void refuse_periods(const Query& query) {
  for (const Filter& filter : query.where) {
    if (filter.key->period)
      throw UsageError(fmt::format("--where {} is only for reports", filter.key->name),
                       "give --from and --to");
  }
}

}  // namespace

Config config_from(const Flags& flags) {
  Config config = load_config(flags.config);
  const auto override_with = [](auto& setting, const std::string& flag) {
    if (!flag.empty()) setting = flag;
  };
  override_with(config.store, flags.store);
  override_with(config.prometheus.selector, flags.selector);
  override_with(config.prometheus.tenant, flags.tenant);
  override_with(config.prometheus.ca_file, flags.ca_file);
  override_with(config.token_file, flags.token_file);
  if (!flags.tz.empty()) config.zone = Zone::named(flags.tz);
  if (!flags.rate.empty()) {
    config.rate = to_number(flags.rate);
    if (!(config.rate >= 0 && config.rate < 1e12))
      throw UsageError("--rate: " + quote(flags.rate) + " is not a price",
                       "write it as in --rate 2.50");
  }
  return config;
}

ImportRequest import_request_from(const Flags& flags, const Config& config, Time now) {
  ImportRequest request{.inputs = flags.inputs, .replace = flags.replace, .now = now};
  std::tie(request.from, request.to) = range_from(flags, config.zone, now);
  ReadOptions& options = request.options;
  options = {.zone = config.zone,
             .cluster = to_utf8(flags.cluster),
             .node = to_utf8(flags.node),
             .job = to_utf8(flags.job),
             .start = time_flag("--start", flags.start, config.zone),
             .interval = interval_flag(flags.interval),
             .map = map_from(flags),
             .metric = metric_named(flags.metric),
             .strict = flags.strict};
  if (!flags.metric.empty() && !options.metric) {
    throw UsageError("--metric: " + quote(flags.metric) + " is not a column of the samples table",
                     "give one such as util, sm_active or power_w");
  }
  if (!flags.columns.empty()) {
    for (const std::string_view name : split(flags.columns, ","))
      options.columns.emplace_back(trim(name));
  }
  if (!flags.date_order.empty())
    options.date_order = flags.date_order == "dmy" ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  if (!flags.decimal.empty())
    options.decimal_mark = flags.decimal == "comma" ? DecimalMark::kComma : DecimalMark::kPoint;
  return request;
}

Query query_from(const Flags& flags, const Config& config, Time now) {
  Query query{.zone = config.zone};
  std::tie(query.from, query.to) = range_from(flags, config.zone, now);
  for (const std::string& list : flags.by) {
    for (const std::string_view name : split(list, ",")) {
      const Key* const key = &key_named(trim(name));
      if (std::ranges::count(query.by, key) == 0) query.by.push_back(key);
    }
  }
  if (query.by.empty()) query.by.push_back(&key_named("project"));
  for (const std::string& filter : flags.where) {
    auto [name, value] = pair_in("--where", filter, "project=vision");
    query.where.push_back({&key_named(name), std::move(value)});
  }
  return query;
}

FindingsQuery findings_query_from(const Flags& flags, const Config& config, Time now) {
  FindingsQuery request{
      query_from(flags, config, now), choices_from("--rule", flags.rules, rule_names()),
      choices_from("--severity", flags.severities, {kSeverityNames.begin(), kSeverityNames.end()})};
  refuse_periods(request.query);
  return request;
}

JobQuery job_query_from(const Flags& flags, const Config& config, Time now) {
  JobQuery request{to_utf8(flags.job), query_from(flags, config, now)};
  if (request.job.empty())
    throw UsageError("the job's id is empty", "`gputally report --by job` lists the jobs");
  refuse_periods(request.query);
  if (!flags.cluster.empty())
    request.query.where.push_back({&key_named("cluster"), to_utf8(flags.cluster)});
  if (flags.parameters.empty()) return request;
  request.parameters = to_number(flags.parameters);
  if (!(request.parameters >= 1000 && request.parameters < 1e15))
    throw UsageError(
        "--parameters: " + quote(flags.parameters) + " is not a model's count of parameters",
        "write 7 billion as 7e9");
  return request;
}

FleetOptions fleet_options_from(const Flags& flags, const Config& config) {
  const Time start =
      floor_to(time_flag("--start", flags.start, config.zone).value_or(kSimulationStart), kSecond);
  const Duration interval = interval_flag(flags.interval).value_or(FleetOptions{}.interval);
  if (interval < kSecond) throw UsageError("--interval is under a second", "give 1s or more");
  return {.seed = flags.seed,
          .nodes = flags.nodes,
          .cards_per_node = flags.cards_per_node,
          .span = {start, start + std::llround(flags.days * to_seconds(kDay)) * kSecond},
          .interval = interval,
          .all_counters = flags.counters != "default",
          .clock_offset = duration_flag("--clock-offset", flags.clock_offset).value_or(Duration{})};
}

}  // namespace gputally
