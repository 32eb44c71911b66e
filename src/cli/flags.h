#pragma once

#include "app/findings.h"
#include "app/importer.h"
#include "app/job.h"
#include "ledger/books.h"
#include "simulate/fleet.h"

namespace gputally {

// The command line as it was typed. Empty text is a flag that was not given.
struct Flags {
  std::vector<std::string> inputs;
  std::string store;
  std::string config;
  std::string tz;

  std::string from;
  std::string to;
  std::string last;

  std::string cluster;
  std::string node;
  std::string job;
  std::string start;
  std::string interval;
  std::string columns;
  std::vector<std::string> map;
  std::string metric;
  std::string date_order;
  std::string decimal;
  bool strict = false;
  bool replace = false;

  std::string selector;
  std::string tenant;
  std::string token_file;
  std::string ca_file;

  std::vector<std::string> by;
  std::vector<std::string> where;
  std::string format = "table";
  std::string rate;
  int top = -1;
  std::vector<std::string> rules;
  std::vector<std::string> severities;
  std::string parameters;

  std::string folder;
  bool force = false;

  std::uint64_t seed = 1;
  int nodes = 16;
  int cards_per_node = 8;
  double days = 2;
  std::string only;
  bool no_compress = false;
  std::string counters;
  std::string clock_offset;
};

// These throw UsageError for a value that is not valid.
Config config_from(const Flags& flags);
ImportRequest import_request_from(const Flags& flags, const Config& config, Time now);
Query query_from(const Flags& flags, const Config& config, Time now);
FindingsQuery findings_query_from(const Flags& flags, const Config& config, Time now);
JobQuery job_query_from(const Flags& flags, const Config& config, Time now);
FleetOptions fleet_options_from(const Flags& flags, const Config& config);

}  // namespace gputally
