#include "cli/usage.h"

#include "cli/shared_flags.h"

namespace gputally {

void add_commands(Command& parent, std::span<const Subcommand> commands, Flags& flags) {
  for (const Subcommand& subcommand : commands) {
    // The innermost command's is called first.
    const auto choose = [&flags, run = subcommand.run] {
      if (flags.run == nullptr) flags.run = run;
    };
    Command command = parent.add_command(subcommand.name, subcommand.summary, choose);
    if (subcommand.run != nullptr) add_common_flags(command, flags);
    subcommand.define(command, flags);
  }
}

}  // namespace gputally
