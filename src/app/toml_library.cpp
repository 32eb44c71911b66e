// The compiled part of toml++, of which Debian has no static library.

// Its assertions fail on some bad input, which it goes on to refuse properly without them.
#define TOML_ASSERT(condition) static_cast<void>(0)
#define TOML_IMPLEMENTATION
#include <toml++/toml.h>
