#include "formats/text/document.h"

#include <fmt/core.h>

#include "core/text.h"

namespace gputally {

const Value& Value::operator[](std::string_view key) const {
  static const Value kAbsent;
  const auto found = std::ranges::find(keys, key);
  return found == keys.end() ? kAbsent : items[static_cast<std::size_t>(found - keys.begin())];
}

bool Value::has(std::string_view key) const { return std::ranges::find(keys, key) != keys.end(); }

std::string Value::text() const {
  return scalar_number ? fmt::format("{}", *scalar_number) : scalar_text;
}

std::optional<double> Value::number() const {
  return scalar_number ? scalar_number : to_number(scalar_text);
}

}  // namespace gputally
