#pragma once

#include <functional>

#include "core/metric.h"
#include "simulate/fleet.h"

namespace gputally {

inline constexpr std::array kSimulatedMetrics = {
    Metric::kUtil,       Metric::kSmActive, Metric::kTensorActive, Metric::kDramActive,
    Metric::kMemoryUsed, Metric::kPower,    Metric::kTemperature,  Metric::kSmClock};

struct Scrape {
  std::size_t node = 0;
  Time time;
  std::vector<std::array<double, kSimulatedMetrics.size()>> cards;
};

// What an exporter would have read, in order of time: instants, with noise, jitter, missed
// scrapes and a rare corrupt value.
void for_each_scrape(const Fleet& fleet, const std::function<void(const Scrape&)>& visit);

}  // namespace gputally
