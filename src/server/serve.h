#pragma once

#include <csignal>

#include "app/live_config.h"

namespace gputally {

// Each runs until it gets SIGTERM or SIGINT. Its threads go on, so the process must then end at
// once.
void serve(const Config& config, const LiveConfig& live);
void run_agent(const Config& config, const LiveConfig& live);

}  // namespace gputally
