#pragma once

// Labelled series, as Prometheus has them, whichever format they came in.

#include "formats/kubernetes/state_metrics.h"
#include "formats/telemetry/exporter_metrics.h"

namespace gputally {

// Reads `name{a="b",c="d"}`, with the name under "__name__". Throws BadValue.
Properties parse_series_name(std::string_view text);

// Where the samples of one series go.
struct Route {
  const ExporterMetric* metric = nullptr;
  SeriesId series{};
  StateSeries* state = nullptr;
  CardRecord* card = nullptr;
  bool gives_index = false;

  [[nodiscard]] bool wanted() const {
    return metric != nullptr || state != nullptr || card != nullptr;
  }
};

class LabelledSeries {
 public:
  explicit LabelledSeries(Reading& reading) : reading_(reading) {}

  // A series with no name is of the metric that --metric gives.
  Route route(const Properties& labels);
  void add(const Route& route, std::optional<Time> time, double value);
  // Returns false if no series was of use.
  bool finish();

 private:
  Reading& reading_;
  StateMetrics state_;
  std::map<Series, CardRecord> cards_;
  ExporterMetric unnamed_{};
  bool any_ = false;
};

}  // namespace gputally
