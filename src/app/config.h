#pragma once

#include <filesystem>

#include "connect/prometheus.h"
#include "diagnose/thresholds.h"
#include "ledger/settings.h"

namespace gputally {

// The settings of docs/configuration.md. Flags override them.
struct Config {
  std::filesystem::path store;
  Zone zone = Zone::local();
  std::optional<double> rate;
  std::optional<Duration> retain_samples;
  LedgerSettings ledger;
  Thresholds rules;
  PrometheusOptions prometheus;
  std::filesystem::path token_file;
  bool settles = true;  // Off for a server's readers, since its keeper does that.
};

struct LiveConfig;

// Reads the given file, or else the first of the usual ones that exists, and the environment.
Config load_config(const std::filesystem::path& given, LiveConfig& live);

}  // namespace gputally
