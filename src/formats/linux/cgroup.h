#pragma once

#include <string>
#include <string_view>

namespace gputally {

// Whose a process is, by the text of /proc/PID/cgroup. Slurm may run inside a pod, and then it has
// both.
struct CgroupOwner {
  std::string slurm_job;  // Its number, or its SLUID.
  std::string pod_uid;
};

CgroupOwner parse_cgroup(std::string_view text);

}  // namespace gputally
