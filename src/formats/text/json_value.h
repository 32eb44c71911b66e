#pragma once

#include <optional>
#include <string>

#include "formats/text/document.h"

namespace gputally {

// Reads one whole JSON value, and mends the text first if it is not UTF-8. If it is not valid, this
// says why, without quoting it: it may hold a secret.
std::optional<std::string> parse_json_into(Value& value, std::string& text);

}  // namespace gputally
