// A result as it is printed, sent and stored. Its fields are a promise, and may only be added to.
#pragma once

#include "app/json.h"
#include "bench/result.h"

namespace gputally {

Json to_json(const BenchResult& result);

// Throws BadValue.
BenchResult bench_result_from(const Json& json);

}  // namespace gputally
