#pragma once

#include <vector>

#include "connect/card_reading.h"
#include "connect/nvml_library.h"

namespace gputally {

// The processes on a card or MIG instance.
std::vector<CardProcess> processes_on(NvmlLibrary& nvml, nvml::Device device);

// Adds what each has used since a time. Under MIG the driver does not say.
void add_uses(NvmlLibrary& nvml, nvml::Device card, Time since,
              std::vector<CardProcess>& processes);

}  // namespace gputally
