#include "collect/spool.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>
#include <utility>

#include "core/error.h"

namespace gputally {

namespace fs = std::filesystem;

namespace {

constexpr std::size_t kBundleBytes = std::size_t{1} << 19;
constexpr std::uintmax_t kMostUnwritten = std::uintmax_t{4} << 20;
constexpr std::size_t kMostRejected = 1000;

}  // namespace

Spool::Spool(fs::path folder, std::uintmax_t most_bytes)
    : folder_(std::move(folder)), most_bytes_(most_bytes) {
  std::error_code error;
  fs::create_directories(folder_, error);
  lock_.reset(open((folder_ / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  const std::string remedy = "choose another folder with --spool PATH";
  if (lock_.number() < 0)
    throw Error(folder_.string() + ": " + (error ? error.message() : system_reason()), remedy);
  // The agent before us may still be sending its last window.
  for (Duration waited{}; flock(lock_.number(), LOCK_EX | LOCK_NB) != 0; waited += kSecond / 10) {
    if (waited > 4 * kSecond)
      throw Error(folder_.string() + ": another agent spools there", "stop it, or " + remedy);
    std::this_thread::sleep_for(kSecond / 10);
  }
  for (const fs::path& file : entries_of(folder_)) {
    const std::uintmax_t bytes = fs::file_size(file, error);
    if (file.extension() == ".partial") {
      fs::remove(file, error);  // We were killed while writing it.
    } else if (!error && file.filename().string().starts_with("batch-")) {
      entries_[file.filename()].bytes = bytes;
      bytes_ += bytes;
    }
  }
}

void Spool::add(std::string batch, Time now) {
  const std::scoped_lock lock(mutex_);
  std::string name;
  for (auto stamp = now.time_since_epoch().count(); name.empty() || entries_.contains(name);
       ++stamp)
    name = fmt::format("batch-{:014}.json", stamp);
  for (; !entries_.empty() && bytes_ + batch.size() > most_bytes_; ++dropped_)
    erase(std::string(entries_.begin()->first));
  try {
    FileWriter file(folder_ / name);
    file.write(batch);
    file.finish();
    bytes_ += batch.size();
    entries_[name].bytes = batch.size();
  } catch (const Error&) {
    if (unwritten_bytes_ < kMostUnwritten) {
      unwritten_bytes_ += batch.size();
      entries_[name].unwritten = std::move(batch);
    } else {
      ++dropped_;
    }
    throw;
  }
}

Spool::Bundle Spool::front(std::size_t most) {
  const std::scoped_lock lock(mutex_);
  Bundle bundle;
  for (const auto& [name, entry] : entries_) {
    if (bundle.names.size() == most || bundle.text.size() > kBundleBytes) break;
    bundle.names.push_back(name);
    bundle.text += entry.unwritten.empty() ? read_if_there(folder_ / name) : entry.unwritten;
  }
  return bundle;
}

void Spool::erase(const std::string& name) {
  const auto entry = entries_.extract(name);
  if (!entry) return;
  bytes_ -= entry.mapped().bytes;
  unwritten_bytes_ -= entry.mapped().unwritten.size();
  // If it stays, it is sent again and counts once.
  std::error_code ignored;
  fs::remove(folder_ / name, ignored);
}

void Spool::remove(const Bundle& bundle) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& name : bundle.names) erase(name);
}

void Spool::set_aside(const Bundle& bundle) {
  const fs::path rejected = folder_ / "rejected";
  std::error_code error;
  fs::create_directory(rejected, error);
  for (const std::string& name : bundle.names) {
    if (entries_of(rejected).size() < kMostRejected)
      fs::rename(folder_ / name, rejected / name, error);
  }
  remove(bundle);
}

std::int64_t Spool::size() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(entries_);
}

}  // namespace gputally
