#include "store/store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "core/error.h"
#include "store/records.h"
#include "store/schema.h"

namespace gputally {
namespace {

std::string database_path(const std::filesystem::path& folder, Store::IfAbsent if_absent) {
  const std::filesystem::path path = folder / "gputally.db";
  std::error_code error;
  if (if_absent == Store::IfAbsent::kCreate) {
    std::filesystem::create_directories(folder, error);
  } else if (!std::filesystem::exists(path, error) && !error) {
    throw StoreError("there is no store at " + folder.string(),
                     "run `gputally import FILES` first, name another with --store PATH, or try "
                     "`gputally demo`");
  }
  if (error)
    throw StoreError(fmt::format("{}: {}", folder.string(), error.message()),
                     "choose another folder with --store PATH");
  return std::filesystem::absolute(path).string();
}

}  // namespace

bool is_network_file_system(std::int64_t type) {
  constexpr auto kTypes = std::to_array<std::int64_t>({
      0x6969,      // NFS
      0x517b,      // SMB
      0xff534d42,  // CIFS
      0xfe534d42,  // SMB2
      0x0bd00bd0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x00c36400,  // Ceph
      0x18031977,  // Weka
      0xaad7aaea,  // PanFS
      0x5346414f,  // AFS
      0x01021997,  // 9p
      0x65735546,  // FUSE, which may be any of these
  });
  return std::ranges::count(kTypes, type & 0xffff'ffff) > 0;
}

WriteLock::~WriteLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

Store::Store() : database_("") {
  database_.script("PRAGMA page_size = 32768; PRAGMA cache_size = -32768");
  migrate(database_, migrations(), "the temporary store");
}

Store::Store(const std::filesystem::path& folder, IfAbsent if_absent)
    : folder_(folder), database_(database_path(folder, if_absent)) {
  // Blobs of a few kilobytes waste less of a large page.
  database_.script(
      "PRAGMA page_size = 32768; PRAGMA cache_size = -16384; PRAGMA synchronous = FULL");
  migrate(database_, migrations(), folder.string());
  choose_journal(database_, folder);
}

std::unique_ptr<WriteLock> Store::lock() { return take_lock(true); }
std::unique_ptr<WriteLock> Store::try_lock() { return take_lock(false); }

std::unique_ptr<WriteLock> Store::take_lock(bool wait) {
  if (folder_.empty()) return std::make_unique<WriteLock>(-1);
  std::unique_ptr<WriteLock> lock = lock_file(folder_ / "write.lock", wait);
  if (lock) discard_unfinished_imports(database_);
  return lock;
}

std::unique_ptr<WriteLock> lock_file(const std::filesystem::path& path, bool wait) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  auto lock = std::make_unique<WriteLock>(descriptor);
  if (descriptor < 0 || flock(descriptor, LOCK_EX | (wait ? 0 : LOCK_NB)) != 0) {
    if (!wait) return nullptr;
    throw StoreError(fmt::format("{}: {}", path.string(), std::generic_category().message(errno)),
                     "the store needs a folder that you may write to and lock; choose another with "
                     "--store PATH");
  }
  return lock;
}

void choose_journal(Database& database, const std::filesystem::path& folder) {
  // The write-ahead log needs memory that all processes share, which machines do not.
  struct statfs file_system{};
  const bool shared =
      statfs(folder.c_str(), &file_system) != 0 || is_network_file_system(file_system.f_type);
  if (access(folder.c_str(), W_OK) == 0)
    database.script(shared ? "PRAGMA journal_mode = DELETE" : "PRAGMA journal_mode = WAL");
}

}  // namespace gputally
