#pragma once

#include "connect/command.h"
#include "core/time.h"

namespace gputally {

// The commands that give Slurm's history, of the local cluster if `cluster` is empty.
Command sacct_jobs(const std::string& cluster, Span span);
Command scontrol_nodes(const std::string& cluster);
Command sacctmgr_events(const std::string& cluster, Span span);

Command sacctmgr_reservations(const std::string& cluster, Span span);

}  // namespace gputally
