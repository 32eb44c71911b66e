#pragma once

#include <string>
#include <vector>

#include "connect/command.h"
#include "core/time.h"

namespace gputally {

// The commands that give Slurm's history, of the local cluster if `cluster` is empty.
Command sacct_jobs(const std::string& cluster, Span span);
// `what` is jobs, nodes, reservations or config.
Command scontrol_show(const std::string& what, const std::string& cluster);
Command sacctmgr_events(const std::string& cluster, Span span);

Command sacctmgr_reservations(const std::string& cluster, Span span);

// Any of Slurm's commands that takes --clusters, with its times in seconds since 1970.
Command slurm_command(std::vector<std::string> arguments, const std::string& cluster);

// What it prints. Throws Error, naming the program, if it fails or hangs.
std::string answer_of(Command command);

}  // namespace gputally
