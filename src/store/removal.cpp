#include "store/removal.h"

#include <algorithm>

#include "base/hostlist.h"
#include "base/text.h"
#include "store/backend.h"

namespace gputally {

LiveFilter::LiveFilter(const LiveSelection& selection) : selection_(selection) {
  for (const std::string& node : selection.nodes) nodes_.insert(lowercase(node));
}

bool LiveFilter::has_place(const std::string& cluster, const std::string& node) const {
  const auto is_chosen = [&](const std::string& one) {
    return nodes_.contains(lowercase(one)) || nodes_.contains(short_host_name(one));
  };
  return (selection_.cluster.empty() || selection_.cluster == cluster) &&
         (nodes_.empty() || (!node.empty() && std::ranges::all_of(expand_hosts(node), is_chosen)));
}

bool LiveFilter::has_source(const std::string& source) const {
  return selection_.source.empty() || selection_.source == (source.empty() ? kUnknownName : source);
}

std::int64_t readings_in(const Columns& columns) {
  std::int64_t count = 0;
  for (const MetricInfo& metric : kMetrics)
    count += is_reading(metric.metric) ? std::ssize(columns[index_of(metric.metric)]) : 0;
  return count;
}

RecordCounts remove_imports(Store& store, const std::vector<std::int64_t>& ids, RemovalMode mode) {
  const Lock lock = mode == RemovalMode::kRemove ? store.lock() : nullptr;
  return backend_of(store).remove_imports(ids, mode);
}

RecordCounts remove_live(Store& store, const LiveSelection& selection, RemovalMode mode) {
  const Lock lock = mode == RemovalMode::kRemove ? store.lock() : nullptr;
  return backend_of(store).remove_live(selection, mode);
}

std::vector<std::string> known_sources(Store& store) { return backend_of(store).known_sources(); }

}  // namespace gputally
