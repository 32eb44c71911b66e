#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "connect/prometheus.h"
#include "diagnose/thresholds.h"
#include "ledger/settings.h"
#include "owners/terms.h"

namespace gputally {

// The settings of docs/configuration.md. Flags override them.
struct Config {
  std::filesystem::path store;  // A folder, or the address of a cluster.
  Zone zone = Zone::local();
  std::optional<double> rate;  // For what `rates` have no price for.
  Rates rates;
  std::string issuer = "gputally";  // Of the bills.
  std::filesystem::path register_file;
  std::shared_ptr<const Register> owners;  // Once `load_register` has read that.
  std::optional<Duration> retain_samples;
  LedgerSettings ledger;
  Thresholds rules;
  PrometheusOptions prometheus;
  std::filesystem::path token_file;
  bool settles = true;  // Off for a server's readers, since its keeper does that.

  [[nodiscard]] Terms terms() const;
};

struct LiveConfig;

// Reads the given file, or else the first of the usual ones that exists, and the environment. A
// `zone` takes the place of the file's.
Config load_config(const std::filesystem::path& given, const std::optional<Zone>& zone,
                   LiveConfig& live);

}  // namespace gputally
