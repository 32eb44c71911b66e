#include "core/hash_wide.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace gputally {

void digest_with_avx2(void* state, const char* bytes, std::size_t size) {
  XXH3_128bits_update(static_cast<XXH3_state_t*>(state), bytes, size);
}

}  // namespace gputally
