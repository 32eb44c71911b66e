#pragma once

// What Kubernetes's resources and labels say of GPUs. The API writes "nvidia.com/gpu" where
// kube-state-metrics writes "nvidia_com_gpu", so names here are all in the second form.

#include <map>

#include "formats/reading.h"

namespace gputally {

using Quantities = std::map<std::string, double>;
using Properties = std::map<std::string, std::string>;

std::string metric_style(std::string_view name);
bool is_gpu_resource(std::string_view name);

// Adds a row for each kind of GPU resource that a pod requests.
void add_pod(Reading& reading, const JobRecord& pod, const Quantities& requests);

// The application behind a pod: "web" for the ReplicaSet "web-5d9c7b8f6d".
std::string workload_of(std::string_view owner_kind, std::string_view owner_name);

// Whether the pods of such an owner can work only all together.
bool owns_a_gang(std::string_view owner_kind);

// Fills in a node's cards, and what one of its devices is. Returns false if it has none.
bool describe_node(CardRecord& row, const Quantities& capacity, const Properties& labels);

}  // namespace gputally
