#pragma once

#include <vector>

#include "formats/reading.h"
#include "formats/text/document.h"

namespace gputally {

// A pod that a ResourceQuota refuses never exists. Only its owner's FailedCreate events tell that
// it waits. The option `start` is now.
void add_quota_waits(Reading& reading, const std::vector<const Value*>& events,
                     const std::vector<const Value*>& quotas);

}  // namespace gputally
