#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "store/encoded_samples.h"

namespace gputally {

// A part of the ledger that derivation always writes whole.
struct LedgerPart {
  // A workspace stores these numbers. The comments say which fields each kind has.
  enum class Kind : std::uint8_t {
    kClusters,     // None.
    kNode,         // `node`.
    kEntries,      // `node`, and the day as `time`.
    kProfile,      // The same.
    kSums,         // The day.
    kUnallocated,  // The day.
    kRuns,         // Their start as `time`.
    kPlacements,   // `node` and `job`.
    kDiagnosis,    // The `node` and `job` of a Subject.
  };

  Kind kind = Kind::kClusters;
  std::int64_t node = 0;
  Time time;
  std::string job;
};

// The shared store for which a workspace derives. It has the samples, and is sent what changes.
class Upstream {
 public:
  virtual ~Upstream() = default;

  virtual void note_change(const LedgerPart& part) = 0;
  // The samples of the hours that touch a span.
  virtual EncodedSamples samples_of(std::span<const std::int64_t> hosts, Span span) = 0;
  // See the same methods of RecordTables.
  virtual std::vector<Time> days_to_downsample(std::int64_t host, Time before) = 0;
  virtual void replace_samples(std::int64_t host, Time day, std::vector<Samples> means) = 0;
};

}  // namespace gputally
