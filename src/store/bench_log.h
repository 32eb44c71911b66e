// The benchmark's results, as their JSON. They have a file of their own, so that adding one never
// waits for the books.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/time.h"

namespace gputally {

std::filesystem::path bench_file(const std::filesystem::path& folder);

// Adding the same again changes nothing.
void add_bench_result(const std::filesystem::path& folder, Time time, const std::string& device,
                      const std::string& json);

std::vector<std::string> load_bench_results(const std::filesystem::path& folder, Span span);

}  // namespace gputally
