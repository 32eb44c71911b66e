#pragma once

#include <cstdint>
#include <filesystem>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "store/store.h"

namespace gputally {

// The last few results, for as long as the store does not change, so that the next page or another
// order costs nothing. Any thread may call it.
class Cache {
 public:
  explicit Cache(std::filesystem::path place) : place_(std::move(place)) {}

  // `make` gives the result, and `rows_of` its size.
  template <class Make>
  auto get(const std::string& key, Make&& make, auto&& rows_of) {
    using Result = const std::invoke_result_t<Make>;
    std::int64_t version = 0;
    if (auto kept = find(key, version)) return std::static_pointer_cast<Result>(kept);
    auto made = std::make_shared<Result>(make());
    keep({key, made, rows_of(*made)}, version);
    return made;
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const void> result;
    std::size_t rows = 0;
  };

  std::shared_ptr<const void> find(const std::string& key, std::int64_t& version);
  void keep(Entry entry, std::int64_t version);

  std::mutex mutex_;
  std::filesystem::path place_;
  std::optional<Store> store_;  // A cluster may be down at the start.
  std::int64_t version_ = 0;
  std::list<Entry> entries_;  // The latest used comes first.
};

}  // namespace gputally
