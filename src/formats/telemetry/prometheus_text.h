#pragma once

#include <string_view>

namespace gputally {

// The length of the name and labels that start a sample's line; zero if it is no sample.
std::size_t series_length(std::string_view line);

}  // namespace gputally
