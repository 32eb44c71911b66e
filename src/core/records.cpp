#include "core/records.h"

#include "core/hostlist.h"

namespace gputally {

void keep_one_per_time(std::vector<Point>& points, Metric metric) {
  const auto out_of_order = [](const Point& a, const Point& b) { return a.time >= b.time; };
  if (std::ranges::adjacent_find(points, out_of_order) == points.end()) return;

  const auto preference = [greatest = info(metric).greatest](const Point& point) {
    if (is_blank(point.value)) return std::tuple{point.time, 2, 0.0};
    const bool possible = point.value >= 0 && point.value <= greatest;
    return std::tuple{point.time, possible ? 0 : 1, -point.value};
  };
  std::ranges::sort(points, {}, preference);
  const auto repeats = std::ranges::unique(points, {}, &Point::time);
  points.erase(repeats.begin(), repeats.end());
}

bool is_sluid(std::string_view name) {
  return name.size() == 14 && name.front() == 's' &&
         name.find_first_not_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 1) == std::string_view::npos;
}

std::string Series::label() const {
  return job.empty() && pid ? short_host_name(node) + ":" + std::to_string(*pid) : job;
}

}  // namespace gputally
