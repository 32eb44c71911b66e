// The compiled part of toml++, of which Debian has no static library.

#define TOML_IMPLEMENTATION
#include <toml++/toml.h>
