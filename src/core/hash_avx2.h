#pragma once

// xxHash chooses its instructions as it is compiled, so it is compiled a second time for AVX2. Its
// shared library would choose AVX-512, which lowers some Xeons' clock for the rest of the program.

#include <cstddef>

namespace gputally {

// XXH3_128bits_update. Each copy of xxHash has its own type for the state, and all are alike.
void digest_with_avx2(void* state, const char* bytes, std::size_t size);

}  // namespace gputally
