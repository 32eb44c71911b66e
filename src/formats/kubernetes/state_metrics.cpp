#include "formats/kubernetes/state_metrics.h"

#include "core/spans.h"
#include "core/text.h"

namespace gputally {
namespace {

// The series of one pod or node.
using Object = std::vector<const StateSeries*>;

// Prometheus renames a label that clashes with one of the target's own.
std::string label(const StateSeries& series, const std::string& name) {
  auto found = series.labels.find("exported_" + name);
  if (found == series.labels.end()) found = series.labels.find(name);
  return found == series.labels.end() ? "" : found->second;
}

std::optional<Span> extent_of(const Object& object) {
  std::optional<Span> extent;
  for (const StateSeries* series : object) {
    if (!series->points.empty())
      extend(extent, {series->points.front().time, series->points.back().time});
  }
  return extent;
}

Object only(Object object, std::string_view name) {
  std::erase_if(object, [&](const StateSeries* series) { return series->name != name; });
  return object;
}

std::optional<Time> stated_time(const Object& object, std::string_view name) {
  std::optional<Time> time;
  for (const StateSeries* series : only(object, name)) {
    if (series->value > 0) time = std::max<std::optional<Time>>(time, from_epoch(series->value));
  }
  return time;
}

// From each sample that has the value to the next sample, or to itself if it is the last.
Spans while_equal(const StateSeries& series, double value) {
  Spans spans;
  for (std::size_t i = 0; i + 1 < series.points.size(); ++i) {
    if (series.points[i].value == value)
      append(spans, {series.points[i].time, series.points[i + 1].time});
  }
  return spans;
}

class RecordMaker {
 public:
  RecordMaker(Reading& reading, const std::map<std::string, Time>& last_scrapes)
      : reading_(reading), last_scrapes_(last_scrapes) {}

  void add_pod_of(const Object& pod) {
    const Quantities requests = requests_of(pod);
    if (requests.empty()) return;
    const StateSeries& any = *pod.front();
    JobRecord record{.job = label(any, "pod"),
                     .submit = stated_time(pod, "kube_pod_created"),
                     .project = label(any, "namespace"),
                     .workload = label(any, "pod"),
                     .raw_id = label(any, "uid"),
                     .cluster = label(any, "cluster"),
                     .source = "kubernetes"};
    Object bound;
    for (const StateSeries* series : pod) {
      const bool names_node = is_one_of(series->name, {kPodRequestsMetric, "kube_pod_info"}) &&
                              !label(*series, "node").empty();
      if (names_node) bound.push_back(series);
      if (series->name == "kube_pod_owner" &&
          !is_one_of(label(*series, "owner_name"), {"", "<none>"})) {
        record.workload = workload_of(label(*series, "owner_kind"), label(*series, "owner_name"));
        if (owns_a_gang(label(*series, "owner_kind"))) record.gang = label(*series, "owner_name");
      }
    }
    if (!bound.empty()) record.node = label(*bound.front(), "node");
    if (date_pod(record, pod, bound)) add_pod(reading_, record, requests);
  }

  void add_node_of(const Object& node) {
    Quantities capacity;
    Properties labels;
    for (const StateSeries* series : only(node, kNodeCapacityMetric)) {
      double& most = capacity[label(*series, "resource")];
      most = std::max(most, series->value);
    }
    for (const StateSeries* series : only(node, "kube_node_labels")) {
      for (const auto& [name, value] : series->labels)
        labels[std::string(after(name, "label_"))] = value;
    }
    CardRecord row{.node = label(*node.front(), "node"),
                   .listed = true,
                   .cluster = label(*node.front(), "cluster"),
                   .source = "kubernetes"};
    if (!describe_node(row, capacity, labels)) return;
    // Without the node's labels, this says nothing of replicas, and must not outrank what does.
    if (!labels.contains("nvidia_com_gpu_replicas")) row.replicas.reset();
    if (const auto extent = extent_of(node)) {
      row.from =
          std::min(stated_time(node, "kube_node_created").value_or(extent->from), extent->from);
      row.seen = extent->to;
      if (has_vanished(node)) row.to = extent->to;
    }
    reading_.add(row);

    for (const StateSeries* series : node) {
      const bool cordon = series->name == "kube_node_spec_unschedulable";
      if (!cordon && series->name != "kube_node_status_condition") continue;
      for (const Span span : while_equal(*series, cordon ? 1 : 0)) {
        reading_.add(OutageRecord{.node = row.node,
                                  .from = span.from,
                                  .to = span.to,
                                  .state = std::string(cordon ? kDrained : kFaulty),
                                  .reason = cordon ? "cordoned" : "not ready",
                                  .cluster = row.cluster,
                                  .source = row.source});
      }
    }
  }

 private:
  // Replicas of kube-state-metrics repeat each container, so containers are counted by name.
  static Quantities requests_of(const Object& pod) {
    std::map<std::pair<std::string, std::string>, double> containers;
    for (const StateSeries* series : only(pod, kPodRequestsMetric)) {
      containers[{label(*series, "resource"), label(*series, "container")}] = series->value;
    }
    Quantities requests;
    for (const auto& [key, count] : containers) requests[key.first] += count;
    for (const StateSeries* series : only(pod, "kube_pod_init_container_resource_requests")) {
      double& request = requests[label(*series, "resource")];
      request = std::max(request, series->value);
    }
    return requests;
  }

  // It stopped being listed while kube-state-metrics went on listing others.
  [[nodiscard]] bool has_vanished(const Object& object) const {
    const auto extent = extent_of(object);
    const auto scrape = last_scrapes_.find(label(*object.front(), "cluster"));
    Duration interval = kMinute;
    for (const StateSeries* series : object) interval = std::max(interval, series->interval);
    return extent && scrape != last_scrapes_.end() && scrape->second - extent->to > 2 * interval;
  }

  // Sets the state, and returns the first time that the pod was seen finished.
  static std::optional<Time> read_phases(JobRecord& record, const Object& pod) {
    std::optional<Time> finished;
    std::optional<Time> latest;
    for (const StateSeries* series : only(pod, "kube_pod_status_phase")) {
      const std::string phase = label(*series, "phase");
      if (series->points.empty() && series->value == 1) record.state = phase;
      for (const Point& point : series->points) {
        if (point.value != 1) continue;
        if (point.time > latest) std::tie(latest, record.state) = std::tie(point.time, phase);
        if (is_one_of(phase, {"Succeeded", "Failed"}))
          finished = std::min(finished.value_or(point.time), point.time);
      }
    }
    return finished;
  }

  // Returns false if these samples tell nothing of when the pod ran.
  bool date_pod(JobRecord& record, const Object& pod, const Object& bound) const {
    const std::optional<Span> listed = extent_of(pod);
    const std::optional<Time> finished = read_phases(record, pod);
    record.snapshot = !listed;
    if (listed) record.seen = listed->to;
    if (!bound.empty()) {
      record.start = stated_time(pod, "kube_pod_status_scheduled_time");
      if (!record.start) record.start = stated_time(pod, "kube_pod_start_time");
      if (const auto extent = extent_of(bound); !record.start && extent)
        record.start = extent->from;
    }
    if (is_one_of(record.state, {"Succeeded", "Failed"})) {
      record.end = stated_time(pod, "kube_pod_completion_time");
      // A finished pod stays listed, so only the samples that saw it finish can date that.
      if (!record.end && listed && finished > listed->from) record.end = finished;
      if (!record.end) return false;
    } else if (has_vanished(pod)) {
      record.end = record.seen;
      record.state = "Deleted";
    }
    if (record.end) record.end = std::max(record.end, record.start);
    return true;
  }

  Reading& reading_;
  const std::map<std::string, Time>& last_scrapes_;
};

}  // namespace

void StateSeries::add(std::optional<Time> time, double reading) {
  if (is_blank(reading)) return;
  value = name == kNodeCapacityMetric ? std::max(value, reading) : reading;
  if (!time) return;
  const std::size_t count = points.size();
  if (count > 0 && *time > points.back().time) {
    const Duration gap = *time - points.back().time;
    interval = interval == Duration{} ? gap : std::min(interval, gap);
    const bool same =
        count > 1 && points[count - 1].value == reading && points[count - 2].value == reading;
    if (same && points[count - 2].time < points[count - 1].time) points.pop_back();
  }
  points.push_back({*time, reading});
}

StateSeries* StateMetrics::open(std::string_view name, const Properties& labels) {
  const bool wanted =
      is_one_of(name, {kPodRequestsMetric, kNodeCapacityMetric}) ||
      std::ranges::count(kPodDetailMetrics, name) + std::ranges::count(kNodeDetailMetrics, name) >
          0;
  if (!wanted) return nullptr;
  StateSeries series{.name = std::string(name), .labels = labels};
  if (labels.contains("resource") && !is_gpu_resource(label(series, "resource"))) return nullptr;
  if (labels.contains("condition") &&
      (label(series, "condition") != "Ready" || label(series, "status") != "true"))
    return nullptr;
  return &series_.try_emplace(labels, std::move(series)).first->second;
}

void StateMetrics::add_records(Reading& reading) {
  std::map<std::vector<std::string>, Object> pods;
  std::map<std::vector<std::string>, Object> nodes;
  std::map<std::string, Time> last_scrapes;
  for (auto& [labels, series] : series_) {
    std::ranges::stable_sort(series.points, {}, &Point::time);
    const std::string cluster = label(series, "cluster");
    if (!series.points.empty())
      last_scrapes[cluster] = std::max(last_scrapes[cluster], series.points.back().time);
    if (series.name.starts_with("kube_node_")) {
      nodes[{cluster, label(series, "node")}].push_back(&series);
    } else {
      pods[{cluster, label(series, "namespace"), label(series, "pod"), label(series, "uid")}]
          .push_back(&series);
    }
  }
  RecordMaker maker(reading, last_scrapes);
  for (const auto& pod : pods) reading.row([&] { maker.add_pod_of(pod.second); });
  for (const auto& node : nodes) reading.row([&] { maker.add_node_of(node.second); });
}

}  // namespace gputally
