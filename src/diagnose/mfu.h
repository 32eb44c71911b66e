#pragma once

// Model FLOPs utilization: the model's FLOP/s over the cards' dense 16-bit peak.

#include "diagnose/job_view.h"

namespace gputally {

enum class MfuBasis : std::uint8_t {
  kFramework,   // The FLOP/s that it logs.
  kParameters,  // Six FLOPs for each parameter and token of training, or two of inference.
  kCounters,    // An estimate from tensor activity, which counts recomputation too.
};
inline constexpr std::array<std::string_view, 3> kMfuBasisNames = {"framework", "parameters",
                                                                   "estimate"};

// Medians over the run. What is not known is blank.
struct Speed {
  double step_seconds = kBlank;
  double tokens_s = kBlank;
  double model_flops_s = kBlank;
  double cards = kBlank;
  double mfu = kBlank;
  MfuBasis basis = MfuBasis::kCounters;
};

// `parameters` stands in for the count in the job's signals.
Speed speed_of(const JobView& job, std::optional<double> parameters);

}  // namespace gputally
