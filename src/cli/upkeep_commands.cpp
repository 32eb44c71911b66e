#include <algorithm>
#include <cstdlib>

#include "base/console.h"
#include "cli/commands.h"
#include "cli/settings.h"
#include "ingest/backup.h"
#include "ingest/export.h"
#include "ingest/up_to_date.h"

namespace gputally {
namespace {

constexpr auto kDestination =
    Parameter{"folder", "FOLDER", "A new folder"}.spelt("folder,-o,--output").required();
constexpr auto kForce = a_switch("force", "Overwrite files that are there");
constexpr Parameter kInto{
    "into", "FOLDER",
    "Make a new store of the records that can be read, and leave this one as it is"};

int run_export(const Arguments& arguments) {
  Store store(config_from(arguments).store, Store::IfAbsent::kFail);
  if (const auto missing = flush_live_records(store)) print_warning(*missing);
  export_tables(store, arguments.text(kDestination), arguments.is_on(kForce));
  print_note("wrote jobs, cards, outages, signals and samples to " + arguments.text(kDestination));
  return EXIT_SUCCESS;
}

int run_copy(const Arguments& arguments) {
  const Config config = config_from(arguments);
  Store store(config.store, Store::IfAbsent::kFail);
  copy_to(store, config, arguments.text(kDestination));
  print_note("copied the store to " + arguments.text(kDestination));
  return EXIT_SUCCESS;
}

int run_rebuild(const Arguments& arguments) {
  const Config config = config_from(arguments);
  Store store(config.store, Store::IfAbsent::kFail);
  if (arguments.has(kInto)) {
    std::ranges::for_each(rebuild_into(store, config, arguments.text(kInto)), print_warning);
    print_note("wrote a new store to " + arguments.text(kInto));
  } else {
    rebuild(store, config);
    print_note("derived the ledger again from the records");
  }
  return EXIT_SUCCESS;
}

int run_upgrade(const Arguments& arguments) {
  const Config config = config_from(arguments);
  print_note(upgrade(config) ? "moved the store to the format of this release"
                             : "the store has the format of this release");
  return EXIT_SUCCESS;
}

}  // namespace

Commands upkeep_commands() {
  return {
      {"export", "Write all of the store's records as CSV tables",
       "Example:\n  gputally export backup && gputally import backup --store new-store",
       with_settings({kDestination.with_help("Where to write the five CSV files"), kForce}),
       run_export},
      {"store backup", "Copy all of the store to a folder",
       "A server may go on meanwhile. The copy is a store.\n\nExample:\n  gputally store backup "
       "/backup/gputally-monday",
       with_settings({kDestination}), run_copy},
      {"store copy", "Copy all of the store to a ClickHouse cluster, or back",
       "This store stays as it is.\n\nExample:\n  gputally store copy clickhouse://ch1/gputally",
       with_settings(
           {Parameter{kDestination.name, "STORE", "A new database on a cluster, or a new folder"}
                .spelt("to")
                .required()}),
       run_copy},
      {"store rebuild", "Derive the ledger again from the records",
       "Examples:\n  gputally store rebuild\n  gputally store rebuild --into mended",
       with_settings({kInto}), run_rebuild},
      {"store upgrade", "Move a store on ClickHouse to this release's format",
       "Stop the earlier release's servers first. A store in a folder needs no such "
       "step.\n\nExample:\n  gputally store upgrade --store clickhouse://ch1/gputally",
       with_settings({}), run_upgrade},
  };
}

}  // namespace gputally
