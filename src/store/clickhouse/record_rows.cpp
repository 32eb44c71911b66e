#include "store/clickhouse/record_rows.h"

#include <cmath>

namespace gputally {
namespace {

double units_in_one(std::size_t metric) {
  return SampleReading::decimals_of(kMetrics[metric]) == 0 ? 1 : 1e6;
}

}  // namespace

void SampleReading::clear_values() {
  digits.fill(std::nullopt);
  metrics = 0;
  rounded.clear();
  exact.clear();
}

void SampleReading::set(std::size_t metric, double value) {
  constexpr double kMostUnits = 1e18;
  metrics |= std::uint64_t{1} << metric;
  if (is_blank(value)) return;
  const double units = value * units_in_one(metric);
  if (std::abs(units) < kMostUnits) digits[metric] = std::llround(units);
  if (std::bit_cast<std::uint64_t>(value_of(metric)) == std::bit_cast<std::uint64_t>(value)) return;
  rounded.push_back(static_cast<std::uint8_t>(metric));
  exact.push_back(value);
}

double SampleReading::value_of(std::size_t metric) const {
  if (const auto found = std::ranges::find(rounded, metric); found != rounded.end())
    return exact.at(static_cast<std::size_t>(found - rounded.begin()));
  const std::optional<std::int64_t>& units = digits[metric];
  return units ? static_cast<double>(*units) / units_in_one(metric) : kBlank;
}

}  // namespace gputally
