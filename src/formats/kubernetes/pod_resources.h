#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gputally {

// A device that the kubelet gave to a pod.
struct Assignment {
  std::string pod;
  std::string project;
  std::string
      device;  // "GPU-<uuid>", "MIG-<uuid>", "nvidia0" or "nvidia0/gi1", with no replica's suffix.

  auto operator<=>(const Assignment&) const = default;
};

// Reads the gRPC answer to v1.PodResourcesLister/List. Throws Error if it is damaged.
std::vector<Assignment> parse_pod_resources(std::string_view answer);

}  // namespace gputally
