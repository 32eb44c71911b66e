#pragma once

namespace gputally {

// For the start of the program. Each page that the kernel hands out costs a fault.
void avoid_page_faults();

// For the end of a stage, so that the next one's memory does not come on top of it.
void return_freed_memory();

}  // namespace gputally
