#pragma once

// The flags that several kinds of command take.

#include <string>
#include <vector>

#include "cli/flags.h"
#include "cli/parser.h"

namespace gputally {

void add_common_flags(Command& command, Flags& flags);
void add_rate_flag(FlagGroup& group, Flags& flags);
void add_register_flag(Command& command, Flags& flags);
void add_range_flags(Command& command, Flags& flags, const std::string& heading);
void add_input_flags(Command& command, Flags& flags);
void add_job_flag(Command& command, Flags& flags);
void add_result_flags(Command& command, Flags& flags, const std::vector<std::string>& formats,
                      const std::string& usual_range = "all the data");
void add_list_flags(Command& command, Flags& flags, const std::string& top_help,
                    const std::vector<std::string>& formats = {"table", "json", "csv"},
                    const std::string& usual_range = "all the data");
void add_month_flag(Command& command, Flags& flags);
void add_format_flag(Command& command, Flags& flags);
void add_inputs(Command& command, Flags& flags);

}  // namespace gputally
