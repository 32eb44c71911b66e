#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "config/config.h"
#include "model/batch.h"
#include "store/inbox.h"
#include "store/server_lock.h"
#include "store/store.h"

namespace gputally {

// Keeps the books current. Each round flushes the inbox and derives the ledger. Lives as long as
// the process.
class LedgerUpdater {
 public:
  // `settings` is called before each round.
  LedgerUpdater(std::function<Config()> settings, Inbox& inbox, const ServerLock& server_lock,
                Duration interval, std::string server_name);

  // Brings all acknowledged records into the books, if that is quick. Otherwise returns a warning
  // that says what the books lack.
  std::optional<std::string> catch_up();

  // The same, however long it takes.
  std::optional<std::string> finish_round();

  // The state's `last_success` is the time up to which the books are complete.
  SourceState state();

 private:
  using Clock = std::chrono::steady_clock;

  [[noreturn]] void work();
  Store& open_store(const Config& config);
  bool run_round(Time now, bool flushes);
  void note_news();
  void expect_progress(Duration patience, const char* or_else);
  [[nodiscard]] SourceState state_now() const;
  std::optional<std::string> await_round(std::unique_lock<std::mutex>& lock, Duration longest);
  [[nodiscard]] std::string shortfall() const;

  std::function<Config()> settings_;
  std::optional<Store> store_;  // Opened on first use, because a cluster may be down at startup.
  Inbox& inbox_;
  const ServerLock& server_lock_;
  Duration interval_;
  std::string server_name_;
  Time downsampled_at_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::int64_t wanted_ = 1;  // These three count rounds.
  std::int64_t begun_ = 0;
  std::int64_t finished_ = 0;
  bool has_news_ = false;           // Another server has stored something, or has come or gone.
  bool others_are_behind_ = false;  // The last round left clusters that other servers derive.
  Duration cost_{};                 // How long the last round with work took.
  std::optional<Clock::time_point> stalled_at_;  // The deadline for the round's next progress.
  const char* stall_ = "";
  SourceState state_{"books", std::string(SourceState::kStarting)};
};

}  // namespace gputally
