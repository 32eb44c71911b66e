#pragma once

// Which card a labelled series is of, and who holds that card.

#include "formats/kubernetes/resources.h"
#include "formats/telemetry/exporter_metrics.h"

namespace gputally {

// The first of these labels that has a value.
std::string first_of(const Properties& labels, std::initializer_list<const char*> names);

// The host that a series is of, as well as its labels tell.
std::string node_of(const Properties& labels);

// These throw BadValue for an index that is none.
Series series_of(Exporter exporter, const Properties& labels);
// Absent for a metric that only has the name of one of AMD's, or that repeats another.
std::optional<Series> series_of(const ExporterMetric& metric, const Properties& labels);
Series series_of_job_flag(const Properties& labels);

}  // namespace gputally
