#pragma once

#include <string_view>

namespace gputally {

// A line of a monitor that prints no times, which people pipe through `ts` or the like.
struct StampedLine {
  std::string_view stamp;  // Empty if it has none.
  std::string_view text;
};

// Knows "[2026-03-02 10:00:00.5] ...", "2026-03-02 10:00:00 ...", ISO 8601 and epoch seconds.
StampedLine split_stamp(std::string_view line);

}  // namespace gputally
