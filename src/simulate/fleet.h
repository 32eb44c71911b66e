#pragma once

// A made-up fleet whose truth is known. docs/accuracy.md lists its parameters, which stay as they
// are: accuracy is won in the ledger, not here.

#include "core/spans.h"

namespace gputally {

struct FleetOptions {
  std::uint64_t seed = 1;
  int nodes = 8;
  int cards_per_node = 8;
  Span span;
  Duration interval = 30 * kSecond;
};

struct SimulatedModel {
  std::string_view name;
  std::string_view type;  // Slurm's name for it.
  double memory_mib;
  double idle_watts;
  double limit_watts;
  double clock_mhz;
};

struct SimulatedNode {
  std::string name;
  const SimulatedModel* model = nullptr;
  std::vector<std::string> uuids;
  Spans outages;
  Spans exporter_gaps;
};

enum class JobKind : std::uint8_t {
  kTraining,
  kStarved,
  kNotebook,
  kInference,
  kOneOfMany,
  kShort
};

struct SimulatedCard {
  std::size_t node = 0;
  std::size_t index = 0;
};

struct SimulatedJob {
  std::string id;
  JobKind kind = JobKind::kTraining;
  std::string project;
  std::string user;
  std::string name;
  std::string state;
  Time submit;
  Span span;  // It may run past the fleet's end.
  std::vector<SimulatedCard> cards;
  std::uint64_t seed = 0;
};

struct Fleet {
  FleetOptions options;
  std::vector<SimulatedNode> nodes;
  std::vector<SimulatedJob> jobs;  // In order of start.
};

Fleet simulate_fleet(const FleetOptions& options);

}  // namespace gputally
