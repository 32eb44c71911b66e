#pragma once

#include <vector>

#include "server/router.h"

namespace gputally {

// The web pages, which the program carries. They hold no data, and so need no token.
std::vector<Endpoint> page_endpoints();

}  // namespace gputally
