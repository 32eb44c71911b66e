#pragma once

#include "app/report.h"

namespace gputally {

// What a reader must know before trusting a report's figures, each with what to do about it.
std::vector<std::string> caveats_of(const Report& report, Ledger& ledger);

}  // namespace gputally
