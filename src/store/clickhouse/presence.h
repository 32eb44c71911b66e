#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "store/clickhouse/groups.h"
#include "store/clickhouse/log_rows.h"

namespace gputally {

// The id of the machine that has this local folder, or 0 if `make_identity` has not run there.
std::int64_t identity_in(const std::filesystem::path& folder);
void make_identity(const std::filesystem::path& folder);

Heartbeats read_heartbeats(Shards& shards);

// Tells the other servers that this one is up, and watches for their changes, on a thread of its
// own.
class Presence {
 public:
  // Sends the first heartbeat at once.
  Presence(const ClusterAddress& address, ServerRow self, std::function<void()> on_news);

 private:
  void beat();
  void watch(const std::stop_token& stop);

  Shards shards_;
  ServerRow self_;
  std::function<void()> on_news_;
  std::mutex mutex_;
  std::condition_variable_any stopping_;
  std::jthread thread_;
};

}  // namespace gputally
