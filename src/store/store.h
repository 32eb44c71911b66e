#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/time.h"
#include "store/lock.h"
#include "store/place.h"

namespace gputally {

class Backend;
class Database;
class Snapshot;
class Store;
struct LedgerSettings;
struct Thresholds;

// Whether the stored ledger is current with the records and with the given settings.
struct DerivationState {
  std::optional<int> version;  // Absent before the first derivation.
  bool has_these_settings = false;
  bool has_these_thresholds = false;
  bool has_stale_marks = false;
  std::vector<std::string> kept_labels;  // Sorted.
};

struct LedgerRequest {
  const LedgerSettings& settings;
  const Thresholds& limits;
  int version = 0;
  bool afresh = false;  // Trust nothing that was derived before.
};

// A workspace is a store in which the ledger is derived. A store in a folder is its own. A shared
// store has one on some machine for each group of clusters.
using InWorkspace = std::function<void(Store& workspace)>;

// Returns nothing once the ledger has all that was stored when the watch began. Until then, returns
// how long the slowest of the awaited derivations took last time.
using LedgerWatch = std::function<std::optional<Duration>()>;

// The records, and all that is derived from them. The address alone chooses the back end.
class Store {
 public:
  enum class IfAbsent : std::uint8_t {
    kCreate,
    kCreateCopy,  // On ClickHouse, other modes fail until the copy is finished.
    kFail,
  };

  static bool exists(const std::filesystem::path& place);

  Store(const std::filesystem::path& place, IfAbsent if_absent);
  // A temporary store, deleted with this object.
  Store();

  Store(Store&& other) noexcept;
  ~Store();

  // A snapshot must not outlive the store. The store has at most one snapshot at a time, and cannot
  // write meanwhile.
  enum class Bills : std::uint8_t { kWithout, kWith };
  std::unique_ptr<Snapshot> snapshot(Bills bills = Bills::kWithout);
  std::optional<int> ledger_version();
  DerivationState derivation_state(const LedgerSettings& settings, const Thresholds& limits);

  // For a store that is kept open. Throws if a part of it is down, or else goes on with what is up.
  void reconnect();
  // A number that changes whenever another connection has written.
  std::int64_t change_count();

  // Calls `work` on each workspace that this process should update, and publishes the results.
  // Returns whether there was any. The caller must hold the write lock.
  bool derive(const LedgerRequest& request, const InWorkspace& work);
  // The same for work that replaces old samples by their means, right after a derivation.
  void downsample(const LedgerSettings& settings, const InWorkspace& work);

  // Whether other machines write to this store too.
  [[nodiscard]] bool is_shared() const;
  // Takes a share of the deriving for as long as this object lives. Another thread calls `on_news`
  // when there may be something to derive.
  void join_servers(const std::string& name, const std::function<void()>& on_news);
  LedgerWatch watch_other_servers();

  [[nodiscard]] bool is_writable();
  // Throws StoreUnwritable.
  void check_writable();
  // For a read-only store. `change` works on a temporary copy, which all later reads use.
  void change_private_copy(const StoreUnwritable& why, const std::function<void()>& change);

  [[nodiscard]] bool has_records();
  // Both are empty for a temporary store.
  [[nodiscard]] const std::filesystem::path& place() const { return place_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  // The write lock, for changing the records and the ledger. It excludes only processes on this
  // machine. Both calls clean up after a killed import. `try_lock` returns null if another process
  // holds the lock, or if this user may only read.
  [[nodiscard]] Lock lock();
  [[nodiscard]] Lock try_lock();

 private:
  // Only code in store/ may call this.
  friend Backend& backend_of(Store& store) { return *store.backend_; }

  std::filesystem::path place_;
  std::filesystem::path folder_;
  std::unique_ptr<Backend> backend_;
};

// Creates the store if it does not exist, and throws unless a server can start on it.
void prepare_for_server(const std::filesystem::path& place);

// Moves a store of an earlier format to the current one, where that takes more than opening it.
// Returns whether it did. The ledger must then be derived.
bool upgrade_store_at(const std::filesystem::path& place);

// Whether a store or anything else is at that place.
bool is_in_use(const std::filesystem::path& place);

// The temporary folder in which this process builds a copy, before renaming it to `folder`.
std::filesystem::path unfinished_copy_of(const std::filesystem::path& folder);
// If `folder` is another process's unfinished copy, returns the name that it was to be given.
std::optional<std::filesystem::path> target_of_unfinished_copy(const std::filesystem::path& folder);
[[noreturn]] void refuse_unfinished_copy(const std::string& name);

// Locks one of a store's other tasks, "reclaim" or "digest", on this machine.
Lock lock_task(const std::filesystem::path& place, const std::string& task);

}  // namespace gputally
