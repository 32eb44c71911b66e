#pragma once

// Lists of integers that lie near each other, in few bits. They are part of the store's format,
// which docs/store.md describes.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gputally {

// Unsigned, so that differences wrap around and never overflow.
using Integers = std::vector<std::uint64_t>;

inline std::int64_t as_signed(std::uint64_t value) { return static_cast<std::int64_t>(value); }

// The count is the caller's to keep.
void put_integers(std::string& out, const Integers& values);
Integers take_integers(std::string_view& in, std::size_t count);

}  // namespace gputally
