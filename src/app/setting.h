#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "core/time.h"

namespace gputally {

// How each setting is read, by its dotted name. A reader throws Error if the value is wrong.
using Settings = std::map<std::string, std::function<void(const toml::node&)>>;

std::string text_of(const toml::node& node);
double number_of(const toml::node& node);

struct LiveConfig;
// Paths are relative to `folder`.
void add_live_settings(Settings& settings, LiveConfig& live, const std::filesystem::path& folder);

}  // namespace gputally
