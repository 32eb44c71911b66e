#include "ingest/backup.h"

#include "base/console.h"
#include "derive/derive.h"
#include "ingest/up_to_date.h"
#include "store/copy.h"
#include "store/server_lock.h"

namespace gputally {
namespace {

CopySteps steps_for(Store& store, const Config& config) {
  return {[&store] {
            if (const auto missing = flush_live_records(store))
              throw Error(*missing, "run this again");
          },
          [&config](Store& copy) { derive_store(copy, config); }};
}

}  // namespace

void copy_to(Store& store, const Config& config, const std::filesystem::path& place) {
  copy_store(store, place, IfDamaged::kThrow, steps_for(store, config));
}

bool upgrade(const Config& config) {
  const bool has_moved = upgrade_store_at(config.store);
  Store store(config.store, has_moved ? Store::IfAbsent::kCreate : Store::IfAbsent::kFail);
  if (const auto outdated = bring_up_to_date(store, config)) print_warning(*outdated);
  return has_moved;
}

void rebuild(Store& store, const Config& config) {
  if (is_kept_by_server(store.folder()) && state_of(store, config).has_other_settings())
    throw Error("a server keeps this store, under other settings than these",
                "name the server's settings with --config");
  const Lock lock = store.lock();
  ProgressBar bar("balancing the books");
  derive_afresh(store, config.ledger, config.rules, [&](double fraction) { bar.show(fraction); });
}

std::vector<std::string> rebuild_into(Store& store, const Config& config,
                                      const std::filesystem::path& place) {
  return copy_store(store, place, IfDamaged::kLeaveOut, steps_for(store, config));
}

}  // namespace gputally
