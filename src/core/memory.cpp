#include "core/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>

namespace gputally {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;
constexpr std::size_t kLeastMapped = 2 * kHugePage;

// A report fits in one, and would otherwise take hundreds of small ones. The heap is grown past a
// huge page, and the stretch before that is set aside untouched.
void start_heap_on_huge_page() {
  constexpr std::size_t kOverhead = 4096;
  auto* const room = static_cast<char*>(std::malloc(kLeastMapped - kOverhead));
  if (room == nullptr) return;
  const std::size_t gap = kHugePage - reinterpret_cast<std::uintptr_t>(room) % kHugePage;
  madvise(room + gap, kHugePage, MADV_HUGEPAGE);
  [[maybe_unused]] static const void* volatile set_aside = std::realloc(room, gap);
}

}  // namespace

void avoid_page_faults() {
  // A day's samples come and go for each node, and the kernel would clear their pages every time.
  mallopt(M_MMAP_THRESHOLD, kLeastMapped);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  start_heap_on_huge_page();
}

void return_freed_memory() { malloc_trim(0); }

}  // namespace gputally
