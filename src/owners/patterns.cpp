#include "owners/patterns.h"

#include <algorithm>

namespace gputally {
namespace {

bool fits(std::string_view pattern, std::string_view name) {
  std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  name.remove_prefix(star);
  for (pattern.remove_prefix(star + 1); (star = pattern.find('*')) != std::string_view::npos;
       pattern.remove_prefix(star + 1)) {
    const std::size_t found = name.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    name.remove_prefix(found + star);
  }
  return name.ends_with(pattern);
}

}  // namespace

bool matches(const Patterns& patterns, std::string_view name) {
  return patterns.empty() ||
         (!name.empty() && std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return fits(pattern, name);
         }));
}

}  // namespace gputally
