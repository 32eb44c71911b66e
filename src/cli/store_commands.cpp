// The commands that look after a store.
#include <algorithm>
#include <cstdlib>

#include "app/console.h"
#include "app/upkeep.h"
#include "cli/commands.h"

namespace gputally {

int run_check(const Flags& flags) {
  const Examination examination = check_store(config_from(flags).store);
  print_result(flags.format == "json" ? render_json(examination)
                                      : render_table(examination, results_take_colour()));
  return examination.damage.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run_backup(const Flags& flags) {
  const Config config = config_from(flags);
  Store store(config.store, Store::IfAbsent::kFail);
  copy_to(store, config, flags.folder);
  print_note("copied the store to " + flags.folder);
  return EXIT_SUCCESS;
}

int run_rebuild(const Flags& flags) {
  const Config config = config_from(flags);
  Store store(config.store, Store::IfAbsent::kFail);
  if (flags.folder.empty()) {
    rebuild(store, config);
    print_note("derived the ledger again from the records");
  } else {
    std::ranges::for_each(rebuild_into(store, config, flags.folder), print_warning);
    print_note("wrote a new store to " + flags.folder);
  }
  return EXIT_SUCCESS;
}

}  // namespace gputally
