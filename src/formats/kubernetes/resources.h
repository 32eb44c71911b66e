#pragma once

// What Kubernetes's resources, labels and annotations say of GPUs, by the rows of conventions.h.
// The API writes "nvidia.com/gpu" where kube-state-metrics writes "nvidia_com_gpu", so names here
// are all in the second form.

#include <map>

#include "formats/reading.h"

namespace gputally {

using Quantities = std::map<std::string, double>;
using Properties = std::map<std::string, std::string>;

std::string metric_style(std::string_view name);

// Whether it counts devices; and whether it is a part of each, such as memory.
bool is_gpu_resource(std::string_view name);
bool is_gpu_part(std::string_view name);
// For one that is neither, and looks like an accelerator's.
bool is_strange_resource(std::string_view name);
void warn_of_strange_resource(Reading& reading, std::string_view name);

// Turns a container's requests into ones that add up over a pod's containers.
Quantities summable(Quantities requests);

struct PodAsk {
  Quantities requests;  // As `summable` gives them.
  Properties labels;
  Properties annotations;
};

bool asks_for_fraction(const Properties& annotations);
bool is_reservation(const JobRecord& pod, const Properties& labels);

// Adds a row for each kind of thing that a pod holds, or waits for.
void add_pod(Reading& reading, const JobRecord& pod, const PodAsk& ask);

// The application behind a pod: "web" for the ReplicaSet "web-5d9c7b8f6d".
std::string workload_of(std::string_view owner_kind, std::string_view owner_name);

// Whether the pods of such an owner can work only all together.
bool owns_a_gang(std::string_view owner_kind);

// Fills in a node's pool, its cards, and what one of its devices is. Returns false if it has none.
bool describe_node(CardRecord& row, const Quantities& capacity, const Properties& labels,
                   const Properties& annotations);

// Makes an outage of each card's worth of devices that the node has and does not offer. Nothing
// says which cards those are, so the last stand for them.
void add_unallocatable(Reading& reading, const CardRecord& node, double capacity,
                       double allocatable, OutageRecord when);

}  // namespace gputally
