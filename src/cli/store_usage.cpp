// The flags and help of the store's upkeep.

#include <array>
#include <climits>

#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "cli/usage.h"

namespace gputally {
namespace {

void define_check(Command& command, Flags& flags) {
  add_format_flag(command, flags);
  command.footer("It exits with 1 if anything is damaged.\n\nExample:\n  gputally store check");
}

void define_backup(Command& command, Flags& flags) {
  command.add_argument("folder,-o,--output", "FOLDER", flags.folder, "A new folder").required();
  command.footer(
      "A server may go on meanwhile. The copy is a store.\n\nExample:\n  gputally store backup "
      "/backup/gputally-monday");
}

void define_copy(Command& command, Flags& flags) {
  command.add_argument("to", "STORE", flags.folder, "A new database on a cluster, or a new folder")
      .required();
  command.footer(
      "This store stays as it is.\n\nExample:\n  gputally store copy clickhouse://ch1/gputally");
}

void define_rebuild(Command& command, Flags& flags) {
  FlagGroup(command, "Options")
      .add("--into", "FOLDER", flags.folder,
           "Make a new store of the records that can be read, and leave this one as it is");
  command.footer("Examples:\n  gputally store rebuild\n  gputally store rebuild --into mended");
}

void define_imports(Command& command, Flags& flags) {
  FlagGroup group(command, "Options");
  group.add("--format", "table|json|csv", flags.format, "(default: table)")
      .one_of({"table", "json", "csv"});
  group.add("--top", "N", flags.top, "Show the last N, or all for 0 (default: 25 in a table)")
      .between(0, INT_MAX);
  command.footer("Example:\n  gputally store imports");
}

void define_remove(Command& command, Flags& flags) {
  command.add_argument("imports,--import", "ID", flags.imports, "As `store imports` lists them");
  FlagGroup live(command, "Or records that a server collected");
  live.add("--source", "NAME", flags.source, "Such as agent, slurm or dcgm-exporter");
  live.add("--node", "NAMES", flags.node, "Such as gpu01 or gpu[01-04]");
  live.add("--cluster", "NAME", flags.cluster, "Of that cluster only");
  add_range_flags(command, flags, "Their range (default: all time)");
  FlagGroup(command, "Options")
      .add_switch("--yes", flags.yes, "Remove them. Without it, this only shows what would go");
  add_format_flag(command, flags);
  command.footer(R"(It cannot be undone. In a closed month, it makes corrections.

Examples:
  gputally store remove 12
  gputally store remove --source agent --node gpu01 --from 2026-03-02 --to 2026-03-03 --yes)");
}

constexpr auto kStoreCommands = std::to_array<Subcommand>(
    {{"check", "Read all of the store, and say what is damaged", define_check, run_check},
     {"imports", "List what has been imported", define_imports, run_imports},
     {"remove", "Remove an import, or records that a server collected", define_remove, run_remove},
     {"backup", "Copy all of the store to a folder", define_backup, run_backup},
     {"copy", "Copy all of the store to a ClickHouse cluster, or back", define_copy, run_backup},
     {"rebuild", "Derive the ledger again from the records", define_rebuild, run_rebuild}});

}  // namespace

void define_store(Command& command, Flags& flags) {
  add_commands(command, kStoreCommands, flags);
  command.footer("Example:\n  gputally store check");
}

}  // namespace gputally
