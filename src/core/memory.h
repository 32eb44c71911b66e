#pragma once

#include <malloc.h>

namespace gputally {

// A day's samples come and go for each node, and the kernel would clear their pages every time.
inline void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
}

// For the end of a stage, so that the next one's memory does not come on top of it.
inline void return_freed_memory() { malloc_trim(0); }

}  // namespace gputally
