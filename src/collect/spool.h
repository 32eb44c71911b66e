#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "connect/files.h"
#include "core/time.h"

namespace gputally {

// Batches that the server has not yet acknowledged, a file each. Any thread may call it.
class Spool {
 public:
  // Throws if another agent has the folder.
  Spool(std::filesystem::path folder, std::uintmax_t most_bytes);

  // When the spool is full, the oldest give way. If the disk refuses, it is held in memory and this
  // throws.
  void add(std::string batch, Time now);

  struct Bundle {
    std::vector<std::string> names;
    std::string text;
  };

  // The oldest few.
  Bundle front(std::size_t most);
  void remove(const Bundle& bundle);
  // Moves what the server will never take to rejected/.
  void set_aside(const Bundle& bundle);

  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] std::int64_t dropped() const { return dropped_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  struct Entry {
    std::uintmax_t bytes = 0;
    std::string unwritten;
  };

  void erase(const std::string& name);

  std::filesystem::path folder_;
  std::uintmax_t most_bytes_;
  Descriptor lock_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::uintmax_t bytes_ = 0;
  std::uintmax_t unwritten_bytes_ = 0;
  std::atomic<std::int64_t> dropped_ = 0;
};

}  // namespace gputally
