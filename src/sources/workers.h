#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "model/batch.h"

namespace gputally {

// Something that is polled repeatedly.
struct Source {
  std::string name;
  Duration interval;
  // Returns a short summary of what it found. Throws Absent if the source is not there, and Error
  // if it fails.
  std::function<std::string()> poll;
  Duration patience = kMinute;  // A poll that takes longer is shown as hung.
  Duration lag{};               // Polls start this long after each multiple of `interval`.
};

// Polls each source on its own thread, so that a source that hangs or fails does not stop the
// others. A thread that hangs in a driver cannot be joined. So this object, and all that its
// sources use, must live as long as the process. See `never_destroyed`.
class Workers {
 public:
  // `changed` is called whenever a source fails or recovers.
  explicit Workers(std::function<void(const SourceState&)> changed = {})
      : changed_(std::move(changed)) {}

  void start(Source source);
  [[nodiscard]] std::vector<SourceState> states() const;

  // Returns once every source has answered, failed or hung, or the time is up.
  void await_first_polls(Duration longest) const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Worker {
    Source source;
    SourceState state;
    std::optional<Clock::time_point> polling_since;
  };

  [[noreturn]] void work(Worker& worker);
  bool poll(Worker& worker);

  std::function<void(const SourceState&)> changed_;
  mutable std::mutex mutex_;

  std::list<Worker> workers_;
};

}  // namespace gputally
