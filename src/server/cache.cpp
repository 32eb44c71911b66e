#include "server/cache.h"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

constexpr std::size_t kMostEntries = 32;
// A row takes about a kilobyte. The latest result is kept whatever its size.
constexpr std::size_t kMostRows = 1'000'000;

}  // namespace

std::shared_ptr<const void> Cache::find(const std::string& key, std::int64_t& version) {
  const std::scoped_lock lock(mutex_);
  if (!store_) store_.emplace(place_, Store::IfAbsent::kFail);
  // A result that was kept must not hide that a shard is down, or that another server has written.
  store_->database().refresh();
  version = store_->database().value<std::int64_t>("PRAGMA data_version").value_or(0);
  if (std::exchange(version_, version) != version) entries_.clear();
  const auto entry = std::ranges::find(entries_, key, &Entry::key);
  if (entry == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, entry);
  return entry->result;
}

void Cache::keep(Entry entry, std::int64_t version) {
  const std::scoped_lock lock(mutex_);
  if (version != version_) return;
  std::size_t rows = entry.rows;
  std::size_t count = 1;
  std::erase_if(entries_, [&](const Entry& older) {
    return (rows += older.rows) > kMostRows || ++count > kMostEntries;
  });
  entries_.push_front(std::move(entry));
}

}  // namespace gputally
