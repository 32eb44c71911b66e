#include "ingest/up_to_date.h"

#include <chrono>
#include <thread>

#include "base/console.h"
#include "derive/derive.h"
#include "ingest/inbox_flush.h"
#include "store/inbox.h"
#include "store/place.h"
#include "store/server_lock.h"

namespace gputally {
namespace {

using Warning = std::optional<std::string>;

constexpr Duration kLockPatience = 5 * kSecond;
constexpr Duration kRoundPatience = 30 * kSecond;

constexpr const char* kServerIsBehind =
    "the books lack the newest records, since the server is still entering them";
constexpr const char* kOtherSettings =
    "the books are kept under other settings of nodes, clusters, slurm.gpu_index or rules, and "
    "these figures follow those; to try yours, use a `gputally store backup`";
constexpr const char* kHowToShare =
    "; to make them everyone's, restart the servers with them, or with no server run `gputally "
    "store rebuild`";

// Waits a little, because another process may hold the lock for only a moment.
Lock await_lock(Store& store) {
  const auto deadline = std::chrono::steady_clock::now() + kLockPatience;
  for (;; std::this_thread::sleep_for(Duration{50})) {
    Lock lock = store.try_lock();
    if (lock || !store.is_writable() || std::chrono::steady_clock::now() > deadline) return lock;
  }
}

bool has_live_records(const Store& store) {
  if (!Inbox::exists(store.folder())) return false;
  Inbox inbox(store.folder());
  return has_unflushed(inbox);
}

// With no ledger at all, there is nothing to show meanwhile.
Duration patience_for(Store& store, const Config& config) {
  return state_of(store, config).exists ? kRoundPatience : kHour;
}

Warning follow_server(Store& store, const Config& config) {
  const bool current = (!has_live_records(store) && state_of(store, config).is_current) ||
                       (await_servers_round(store.folder(), patience_for(store, config)) &&
                        await_other_servers(store, patience_for(store, config)));
  const LedgerState state = state_of(store, config);
  if (!state.exists)
    throw StoreError("the server that keeps this store has not derived its ledger",
                     "see the server's log, and check that it is of this release");
  if (state.lacks_labels)
    throw Error("this register reads labels that the server's does not, so the books lack them",
                "give the server this register, or try it on a `gputally store backup`");
  if (state.has_other_settings()) return kOtherSettings;
  return current ? Warning{} : kServerIsBehind;
}

Warning update_here(Store& store, const Config& config) {
  Warning missing = flush_live_records(store);
  if (state_of(store, config).is_current) return missing;
  store.check_writable();
  Lock lock = store.try_lock();
  if (!lock && state_of(store, config).is_readable)
    return "the ledger lacks the newest records or settings, since an import or a server is at "
           "work";
  if (!lock) lock = store.lock();
  const Warning behind = derive_store(store, config);
  return missing ? missing : behind;
}

// For a full disk, or a user who may only read. A private copy costs time and space, so it is made
// only if the stored ledger would give wrong figures, and not merely old ones.
Warning update_private_copy(Store& store, const Config& config, const StoreUnwritable& why) {
  const LedgerState state = state_of(store, config);
  if (state.exists && !state.lacks_labels && !state.has_other_settings())
    return std::string("the books lack the newest records: ") + why.what();
  store.change_private_copy(why, [&] { derive_store(store, config); });
  return has_live_records(store) ? Warning{"the books lack the newest live records"} : Warning{};
}

}  // namespace

LedgerState state_of(Store& store, const Config& config) {
  return {store, config.ledger, config.rules};
}

bool await_other_servers(Store& store, Duration patience, const std::function<void()>& meanwhile) {
  const LedgerWatch watch = store.watch_other_servers();
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (Duration pause{20};; pause = std::min(2 * pause, kSecond / 2)) {
    const std::optional<Duration> round = watch();
    if (!round) return true;
    if (*round > patience / 2 || std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
    if (meanwhile) meanwhile();
  }
}

Warning derive_store(Store& store, const Config& config) {
  if (store.is_shared() && state_of(store, config).has_other_settings())
    print_warning(
        "the ledger was derived under other settings of nodes, clusters, slurm.gpu_index or rules, "
        "and what this machine derives again changes for everyone; give all machines the same");
  ProgressBar bar("balancing the books");
  const auto derive = [&] {
    derive_ledger(store, config.ledger, config.rules, [&](double fraction) { bar.show(fraction); });
  };
  derive();
  if (!store.is_shared()) return std::nullopt;
  // If a server falls silent meanwhile, this process derives its clusters.
  if (await_other_servers(store, patience_for(store, config), derive)) return std::nullopt;
  if (const LedgerState state = state_of(store, config); !state.is_readable || state.lacks_labels)
    throw Unavailable("the servers are still deriving the ledger for this release or register",
                      "run this again soon");
  return kServerIsBehind;
}

Warning flush_live_records(Store& store) {
  if (!has_live_records(store)) return std::nullopt;
  if (store.is_writable() && is_kept_by_server(store.folder()))
    return await_servers_round(store.folder(), kRoundPatience) ? Warning{} : kServerIsBehind;
  try {
    store.check_writable();
    const Lock lock = await_lock(store);
    if (!lock) return "the newest live records are missing, since an import is at work";
    Inbox inbox(store.folder());
    flush_inbox(inbox, store, clock_now());
  } catch (const StoreUnwritable& error) {
    return std::string("the newest live records are missing: ") + error.what();
  }
  return std::nullopt;
}

Warning bring_up_to_date(Store& store, const Config& config) {
  check_ledger_version(store);
  if (store.is_writable() && is_kept_by_server(store.folder())) return follow_server(store, config);
  if (store.is_shared()) {
    const LedgerState state = state_of(store, config);
    if (state.has_other_settings() && !state.lacks_labels)
      return std::string(kOtherSettings) + kHowToShare;
    if (state.has_other_settings())
      throw Error(
          "this register reads labels that the books lack, and the books are kept under other "
          "settings",
          "give all machines the same settings and register");
  }
  try {
    return update_here(store, config);
  } catch (const StoreUnwritable& error) {
    return update_private_copy(store, config, error);
  }
}

}  // namespace gputally
