#pragma once

// xxHash chooses its instructions as it is compiled, so it is compiled again for each width of
// vector. Its shared library would choose AVX-512 even where that lowers the processor's clock.
//
// Those files must include no more: the linker could take their copy of an inline function for all.

#include <cstddef>

namespace gputally {

// XXH3_128bits_update. Each copy of xxHash has its own type for the state, and all are alike.
void digest_with_avx2(void* state, const char* bytes, std::size_t size);
void digest_with_avx512(void* state, const char* bytes, std::size_t size);

}  // namespace gputally
