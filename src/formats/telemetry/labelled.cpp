#include "formats/telemetry/labelled.h"

#include <utility>

#include "core/hostlist.h"
#include "core/text.h"

namespace gputally {
namespace {

[[noreturn]] void malformed(std::string_view text) {
  throw BadValue("the labels of " + quote(text) + " are not valid",
                 "save the exporter's output again, unedited");
}

// Takes a value off the front of the text, after its opening quotation mark.
std::optional<std::string> take_label_value(std::string_view& text) {
  std::string value;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      text.remove_prefix(at + 1);
      return value;
    }
    const bool escaped = text[at] == '\\' && at + 1 < text.size();
    at += escaped ? 1 : 0;
    value += escaped && text[at] == 'n' ? '\n' : text[at];
  }
  return std::nullopt;
}

std::string first_of(const Properties& labels, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const auto found = labels.find(name);
    if (found != labels.end() && !found->second.empty()) return found->second;
  }
  return {};
}

std::optional<int> index_in(const Properties& labels, std::initializer_list<const char*> names) {
  const std::string text = first_of(labels, names);
  if (text.empty()) return std::nullopt;
  const auto index = to_integer(text);
  if (!index || *index < 0 || *index >= kMostCardsOnNode) {
    throw BadValue(
        std::string(*names.begin()) + " is " + quote(text) + ", expected an index from 0",
        "check the exporter's labels");
  }
  return static_cast<int>(*index);
}

bool is_exporter_pod(std::string_view name) {
  return contains(name, "dcgm-exporter") || contains(name, "metrics-exporter") ||
         contains(name, "gpu-exporter");
}

void add_holder(Series& series, const Properties& labels) {
  series.job = first_of(labels, {"hpc_job", "job_id"});
  series.user = first_of(labels, {"job_user"});
  series.pool = first_of(labels, {"job_partition"});
  if (!series.job.empty() && series.job != "0") return;
  // Where Prometheus's own labels win, `pod` is the exporter's and `exported_pod` the workload's.
  const bool renamed = labels.contains("exported_pod") || labels.contains("exported_namespace");
  series.job = renamed ? first_of(labels, {"exported_pod"}) : first_of(labels, {"pod", "pod_name"});
  series.project = renamed ? first_of(labels, {"exported_namespace"})
                           : first_of(labels, {"namespace", "pod_namespace"});
  if (series.job.empty() || (!renamed && is_exporter_pod(series.job))) {
    series.job.clear();
    series.project.clear();
  }
}

Series series_of(Exporter exporter, const Properties& labels) {
  constexpr std::array<std::string_view, 3> kNames = {"dcgm-exporter", "amd-exporter",
                                                      "nvidia_gpu_exporter"};
  Series series{.node = node_of(labels),
                .gpu = index_in(labels, {"gpu", "gpu_id", "index"}),
                .uuid = first_of(labels, {"UUID", "uuid", "gpu_uuid"}),
                .gpu_model = first_of(labels, {"modelName", "card_series", "card_model"}),
                .instance = index_in(labels, {"GPU_I_ID"}),
                .mig_profile = first_of(labels, {"GPU_I_PROFILE"}),
                .cluster = first_of(labels, {"cluster"}),
                .source = std::string(kNames[static_cast<std::size_t>(exporter)])};
  // Replicas that scrape one exporter are collectors of their own, and are never added together.
  const std::string replica = first_of(labels, {"prometheus_replica", "replica", "__replica__"});
  for (const std::string& part : {first_of(labels, {"instance"}), replica}) {
    if (!part.empty()) (series.source += ' ') += part;
  }
  if (exporter != Exporter::kNvidiaSmi) add_holder(series, labels);
  return series;
}

}  // namespace

Properties parse_series_name(std::string_view text) {
  Properties labels;
  const std::string_view name = trim(before(text, "{"));
  if (!name.empty()) labels["__name__"] = name;
  if (!contains(text, "{")) return labels;
  for (std::string_view rest = trim(after(text, "{")); rest != "}";) {
    const std::string_view key = trim(before(rest, "="));
    rest = trim(after(rest, "="));
    const bool plain =
        std::ranges::all_of(key, [](char c) { return is_letter(c) || is_digit(c) || c == '_'; });
    if (!plain || !rest.starts_with('"')) malformed(text);
    rest.remove_prefix(1);
    auto value = take_label_value(rest);
    if (!value) malformed(text);
    labels[std::string(key)] = std::move(*value);
    rest = trim(rest);
    if (rest.starts_with(',')) rest = trim(rest.substr(1));
  }
  return labels;
}

// An exporter in a pod gives the pod's name as its host's, so the scraper's word comes first.
std::string node_of(const Properties& labels) {
  std::string node = first_of(
      labels, {"kubernetes_node", "node_name", "nodename", "node", "Hostname", "hostname", "host"});
  if (!node.empty()) return node;
  const std::string instance = first_of(labels, {"instance"});
  return instance.substr(0, full_host_name(instance).size());
}

double Route::converted(double value) const {
  const double reading =
      metric->exporter == Exporter::kDcgm ? unless_sentinel(value, metric->metric) : value;
  return scaled(reading, metric->factor) + metric->offset;
}

Route LabelledSeries::route(const Properties& labels) {
  const std::string name = first_of(labels, {"__name__"});
  Route route{.metric = find_exporter_metric(name), .state = state_.open(name, labels)};
  if (name.empty()) {
    if (!reading_.options.metric) {
      throw Error("its series do not name their metric",
                  "say which it is, as in --metric util or --metric power_w");
    }
    unnamed_ = {.exporter = Exporter::kDcgm, .metric = *reading_.options.metric};
    route.metric = &unnamed_;
  }
  // Of a partitioned AMD card, only the first partition has readings.
  if (!is_one_of(first_of(labels, {"gpu_partition_id"}), {"", "0", "NA"})) return {};

  if (route.metric != nullptr) {
    route.series = reading_.open(series_of(route.metric->exporter, labels));
    if (route.metric->factor == 1 && route.metric->offset == 0)
      route.as_is_below = static_cast<std::int64_t>(least_sentinel(route.metric->metric));
  }
  if (is_one_of(name, {kGpuInfoMetric, kGpuIndexMetric})) {
    Series card = series_of(Exporter::kNvidiaSmi, labels);
    const std::optional<int> index = std::exchange(card.gpu, std::nullopt);
    const CardRecord first{.node = card.node,
                           .uuid = card.uuid,
                           .observed = true,
                           .cluster = card.cluster,
                           .source = card.source};
    route.card = &cards_.try_emplace(card, first).first->second;
    route.gives_index = name == kGpuIndexMetric;
    if (index) route.card->gpu = index;
    if (!route.gives_index) route.card->gpu_model = first_of(labels, {"name"});
  }
  any_ |= route.wanted();
  if (is_signal_metric(name) || name == kHostNameMetric)
    route.signal = signals_.open(name, labels, series_of(Exporter::kDcgm, labels));
  return route;
}

void LabelledSeries::add(const Route& route, std::optional<Time> time, double value) {
  if (route.metric != nullptr)
    return reading_.add(route.series, route.metric->metric, time, route.reading_of(value));
  if (!time) time = reading_.round_time();
  if (route.state != nullptr) route.state->add(time, value);
  if (route.signal != nullptr) {
    if (!time && reading_.round() == 0) time = reading_.options.start;
    if (time) signals_.add(*route.signal, *time, value);
    undated_signals_ |= !time;
  }
  if (route.card == nullptr) return;
  if (time) route.card->from = std::min(route.card->from.value_or(*time), *time);
  route.card->seen = std::max(route.card->seen, time);
  if (route.gives_index && value >= 0 && value < kMostCardsOnNode)
    route.card->gpu = static_cast<int>(value);
}

void LabelledSeries::add_records() {
  for (const auto& [key, card] : cards_) reading_.add(card);
  state_.add_records(reading_);
  signals_.add_records(reading_);
}

bool LabelledSeries::finish() {
  add_records();
  if (any_ || signals_.empty()) return any_;
  if (signals_.lacks_job(reading_)) {
    throw NotData("it has vLLM's metrics, and does not say which job they are of",
                  "name the job with --job ID, and date a scrape with --start TIME");
  }
  if (undated_signals_)
    throw NotData("its samples have no times", "date it with --start TIME and --interval 15s");
  if (reading_.summary().signals == 0) {
    throw NotData("it has one reading of each counter, and a rate takes two",
                  "put several scrapes in one file, or import from Prometheus");
  }
  return true;
}

}  // namespace gputally
