// A BMC's cards and their health.

#pragma once

#include <functional>
#include <string>

#include "formats/text/document.h"

namespace gputally {

// Gives the resource at a path such as "/redfish/v1/Systems", or an empty value where there is
// none. It throws if it cannot tell, since part of a list would look like cards lost.
using RedfishTree = std::function<Value(const std::string& path)>;

// The node is the option `node`, else the host name that the BMC has, else `otherwise`. The option
// `start` dates it.
void read_redfish(Reading& reading, const RedfishTree& tree, const std::string& otherwise);

}  // namespace gputally
