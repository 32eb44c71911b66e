// Sets each device against those like it, and against its own past.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bench/result.h"
#include "diagnose/finding.h"

namespace gputally {

// Identical cards differ by 8% on average, and by up to this.
constexpr double kUsualSpread = 0.22;
// One card under one executor varies less.
constexpr double kUsualChange = 0.1;

enum class Standing : std::uint8_t {
  kUnranked,
  kSuperseded,
  kNormal,
  kDeclined,
  kOutlier,
  kWrongResults
};
inline constexpr std::array<std::string_view, 6> kStandingNames = {
    "unranked", "superseded", "normal", "declined", "outlier", "wrong_results"};

// Throughput over the median of others', blank with none.
struct Ratio {
  double overall = kBlank;  // The geometric mean of the tests in common.
  double worst = kBlank;
  std::string worst_test;
};

struct Ranked {
  BenchResult result;  // Its latest, with the latest of any test that this lacks.
  std::size_t place = 0;
  Ratio to_peers;
  Ratio to_past;
  std::int64_t earlier_runs = 0;
  Standing standing = Standing::kUnranked;
  std::string evidence;
};

// The devices of one model under one executor, release and suite.
struct Cohort {
  std::vector<Ranked> devices;  // The fastest first.
  // Against the largest cohort that differs only in its executor.
  double to_other_stack = kBlank;
  std::string stack_note;
};

std::vector<Cohort> rank(std::vector<BenchResult> results);

std::vector<Finding> find_slow_cards(const std::vector<Cohort>& cohorts);

}  // namespace gputally
