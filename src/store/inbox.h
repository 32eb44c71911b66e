#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "store/sqlite/database.h"

namespace gputally {

// Holds live writes safely on disk until they are flushed into the store. The inbox is a separate
// database, so that a write never waits for the ledger. Thread-safe.
class Inbox {
 public:
  // The numeric values are stored, so do not reorder them.
  enum class Kind : std::uint8_t {
    kBatch,
    kSeries,  // Samples that can be read only with their neighbours, such as counters.
    kDamaged,
    kSent,  // A batch, as release d681b69 left it after sending its samples to ClickHouse.
  };

  struct Entry {
    std::int64_t id = 0;
    Time received;
    std::string blob;  // From `compress`.
  };

  static bool exists(const std::filesystem::path& folder);
  explicit Inbox(const std::filesystem::path& folder);

  void check_writable() const { database_.check_writable(); }

  // Returns once the entry is on disk. Concurrent calls share one sync.
  void append(Kind kind, std::string_view bytes, Time now);

  // The next few entries with ids above `after`, oldest first.
  std::vector<Entry> read(Kind kind, std::int64_t after);
  // Zero if there are no entries of this kind.
  std::int64_t last_id(Kind kind);
  std::int64_t count(Kind kind);
  void remove(Kind kind, std::int64_t through);
  void set_aside(std::int64_t id);

  // The state that a source keeps across a restart. Empty if it has saved none.
  std::string recall(const std::string& source);
  void remember(const std::string& source, std::string_view bytes);
  void forget(const std::string& source);
  // The sources with saved state whose names start with `prefix`.
  std::vector<std::string> remembered(const std::string& prefix);

 private:
  struct Waiting;

  std::mutex queue_mutex_;
  std::vector<Waiting*> queue_;
  std::mutex database_mutex_;
  Database database_;
};

}  // namespace gputally
