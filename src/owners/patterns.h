#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gputally {

// Names, in which * stands for any text. Any one of them may match, and none matches everything.
using Patterns = std::vector<std::string>;

bool matches(const Patterns& patterns, std::string_view name);

}  // namespace gputally
