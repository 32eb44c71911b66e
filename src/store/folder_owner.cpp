#include "store/folder_owner.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>
#include <tuple>

#include "connect/files.h"

namespace gputally {

void make_for_folders_owner(const std::filesystem::path& file) {
  if (geteuid() != 0) return;
  const Descriptor folder(open(file.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  struct stat owner{};
  if (fstat(folder.number(), &owner) != 0 || owner.st_uid == 0) return;
  // Closing a file drops the locks that another thread's SQLite has taken on it meanwhile.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  // Only a new file is given away, and never one that a link leads to.
  const Descriptor made(openat(folder.number(), file.filename().c_str(),
                               O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  // Where that is refused, root can still use it.
  if (made.number() >= 0) std::ignore = fchown(made.number(), owner.st_uid, owner.st_gid);
}

}  // namespace gputally
