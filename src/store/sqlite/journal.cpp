#include "store/sqlite/journal.h"

#include <sys/vfs.h>

#include <algorithm>
#include <array>

namespace gputally {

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

void choose_journal(Database& database, const std::filesystem::path& folder) {
  // The write-ahead log needs shared memory, which processes on different machines do not have.
  struct statfs file_system{};
  const bool shared =
      statfs(folder.c_str(), &file_system) != 0 || is_network_file_system(file_system.f_type);
  if (!database.is_writable()) return;
  try {
    database.script(shared ? "PRAGMA journal_mode = DELETE" : "PRAGMA journal_mode = WAL");
  } catch (const StoreUnwritable& error) {
    database.refuse_writes(error);
  }
}

}  // namespace gputally
