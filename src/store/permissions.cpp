#include "store/permissions.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>

#include <array>

#include "base/files.h"
#include "base/private_files.h"
#include "base/text.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kOwner = S_IRUSR | S_IWUSR;
constexpr mode_t kGroup = S_IRGRP | S_IWGRP;

mode_t mode_of_store(const fs::path& folder) {
  struct stat main{};
  return stat((folder / "gputally.db").c_str(), &main) == 0 ? kOwner | (main.st_mode & DEFFILEMODE)
                                                            : kOwner;
}

mode_t mode_of_locks(const fs::path& folder) {
  return (mode_of_store(folder) & S_IWGRP) != 0 ? kOwner | kGroup : kOwner;
}

// Follows no symbolic link, because root may be working in another user's folder. Only the file's
// owner can change the mode.
void limit_mode(const fs::path& file, mode_t most) {
  struct stat now{};
  if (lstat(file.c_str(), &now) == 0 && S_ISREG(now.st_mode) &&
      (now.st_mode & ACCESSPERMS & ~most) != 0)
    fchmodat(AT_FDCWD, file.c_str(), now.st_mode & most, AT_SYMLINK_NOFOLLOW);
}

bool has_chosen_group(const fs::path& file) {
  struct stat now{};
  passwd owner{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  return stat(file.c_str(), &now) == 0 &&
         (getpwuid_r(now.st_uid, &owner, text.data(), text.size(), &found) != 0 ||
          found == nullptr || owner.pw_gid != now.st_gid);
}

}  // namespace

void make_database_file(const fs::path& file) {
  make_file(file, static_cast<fs::perms>(mode_of_store(file.parent_path())));
}

void make_lock_file(const fs::path& file) {
  const mode_t mode = mode_of_locks(file.parent_path());
  make_file(file, static_cast<fs::perms>(mode));
  limit_mode(file, mode);
}

void protect_lock_files(const fs::path& folder) {
  for (const char* name : {"write.lock", "serve.lock", "reclaim.lock", "digest.lock"})
    limit_mode(folder / name, mode_of_locks(folder));
}

void close_to_others(const fs::path& folder) {
  for (const fs::path& file : entries_of(folder)) {
    if (is_one_of(before(file.filename().native(), ".db"),
                  {"gputally", "inbox", "bills", "audit", "bench"}) &&
        contains(file.filename().native(), ".db"))
      limit_mode(file, has_chosen_group(file) ? kOwner | kGroup : kOwner);
  }
}

}  // namespace gputally
