#include "store/copy.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/private_files.h"
#include "store/sqlite/backend.h"
#include "store/sqlite/files.h"
#include "store/sqlite/records.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCopyLock = "copy.lock";

void sync_to_disk(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.number() < 0 || fsync(file.number()) != 0)
    throw Error(path.string() + ": " + system_reason(), "check its disk");
}

void copy_simulated_mark(const fs::path& from, const fs::path& to) {
  if (std::error_code unknown; fs::exists(from / kSimulatedMark, unknown))
    FileWriter(to / kSimulatedMark).finish();
}

// A running copy holds a lock in its folder, so a free lock means that the copy was killed. Backups
// often have a new name each day, so this clears killed copies of any name.
void clear_killed_copies(const fs::path& folder) {
  for (const fs::path& other : entries_of(folder.parent_path())) {
    const auto target = target_of_unfinished_copy(other);
    std::error_code left;
    if (!target || !fs::is_directory(fs::symlink_status(other, left)) ||
        (target != folder && !fs::exists(other / kCopyLock, left)))
      continue;
    if (const Lock lock = lock_file(other / kCopyLock, IfTaken::kGiveUp))
      fs::remove_all(other, left);
  }
}

// `fill` writes to a temporary folder beside `given`, which is renamed to `given` at the end.
void make_whole(const fs::path& given, const fs::path& source,
                const std::function<void(const fs::path&)>& fill) {
  fs::path folder = fs::absolute(given).lexically_normal();
  if (!folder.has_filename()) folder = folder.parent_path();
  clear_killed_copies(folder);
  std::error_code error;
  if (fs::exists(folder, error) &&
      !(fs::is_directory(folder, error) && fs::is_empty(folder, error)))
    throw Error(given.string() + ": it is there already", "name a new folder");
  const fs::path partial = unfinished_copy_of(folder);
  try {
    fs::remove_all(partial);  // In a container, a killed copy may have had this process's id.
    make_private_folder(partial, error);
    if (error) throw fs::filesystem_error("", error);
    const Lock lock = lock_file(partial / kCopyLock, IfTaken::kWait);
    fill(partial);
    copy_simulated_mark(source, partial);
    std::ranges::for_each(entries_of(partial), sync_to_disk);
    sync_to_disk(partial);
    fs::rename(partial, folder);
    fs::remove(folder / kCopyLock);
    sync_to_disk(folder.parent_path());
  } catch (const fs::filesystem_error& fault) {
    fs::remove_all(partial, error);
    throw Error(given.string() + ": " + fault.code().message(),
                "name a new folder, in one that you may write to");
  } catch (const Error&) {
    fs::remove_all(partial, error);
    throw;
  }
}

// Between different back ends, copy the records and derive the ledger again.
void copy_across(Store& store, const fs::path& place, const CopySteps& steps) {
  Store copy(place, Store::IfAbsent::kCreateCopy);
  const Lock lock = copy.lock();
  copy_inbox(store.folder(), copy.folder());
  // The logs come first. A month that was closed on newer records would seem to need corrections.
  copy_logs(backend_of(store).logs(), backend_of(copy).logs());
  const std::unique_ptr<RecordLoader> loader = backend_of(copy).loader();
  backend_of(store).read_records(*loader);
  loader->commit();
  backend_of(copy).finish_copy();
  copy_simulated_mark(store.folder(), copy.folder());
  steps.derive(copy);
}

}  // namespace

std::vector<std::string> copy_store(Store& store, const fs::path& place, IfDamaged if_damaged,
                                    const CopySteps& steps) {
  std::vector<std::string> left_out;
  const bool salvages = !store.is_shared() && if_damaged == IfDamaged::kLeaveOut;
  if (if_damaged == IfDamaged::kLeaveOut && is_on_cluster(place))
    throw UsageError("a damaged store can be saved only to a folder",
                     "name a folder, and then move that with `gputally store copy`");
  if (store.is_shared() || is_on_cluster(place)) steps.flush_inbox();
  try {
    backend_of(store).check_records();
  } catch (const StoreError& loss) {
    if (if_damaged == IfDamaged::kThrow) throw;
    left_out.emplace_back(loss.what());
  }
  if (is_on_cluster(place)) {
    copy_across(store, place, steps);
    return left_out;
  }
  // Salvage reads one table after another, so no one may write meanwhile.
  const Lock lock = salvages ? lock_file(store.folder() / "write.lock", IfTaken::kWait) : nullptr;
  make_whole(place, store.folder(), [&](const fs::path& partial) {
    if (store.is_shared()) {
      copy_across(store, partial, steps);
      // Otherwise an input whose records were partly lost would be skipped as already imported.
      if (Store copy(partial, Store::IfAbsent::kFail); !left_out.empty())
        forget_how_imports_were_read(connection_of(copy));
    } else if (salvages) {
      left_out = salvage_store(store, partial);
      Store fresh(partial, Store::IfAbsent::kFail);
      const Lock own = fresh.lock();
      steps.derive(fresh);
    } else {
      copy_files(store, partial);
    }
  });
  return left_out;
}

}  // namespace gputally
