#include "bench/command_workout.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <thread>
#include <utility>

#include "bench/engine.h"
#include "core/error.h"
#include "core/text.h"

namespace gputally {

// Its output is a terminal, since programs hold back what they write to a pipe.
CommandWorkout::CommandWorkout(std::vector<std::string> arguments)
    : program_(arguments.front()), terminal_(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)) {
  std::array<char, 128> name{};
  if (terminal_.number() < 0 || unlockpt(terminal_.number()) != 0 ||
      ptsname_r(terminal_.number(), name.data(), name.size()) != 0)
    throw Error("cannot open a terminal for the command: " + system_reason(),
                "check that /dev/pts is mounted");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // As its session's terminal, it hangs up on all that the command starts when we end, however we
  // do.
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, name.data(), O_RDWR, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (std::string& word : arguments) words.push_back(word.data());
  words.push_back(nullptr);
  const int status =
      posix_spawnp(&process_, program_.c_str(), &actions, &attributes, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (status != 0)
    throw Error(
        fmt::format("cannot run {}: {}", quote(program_), std::generic_category().message(status)),
        "check its name, and the PATH");
}

CommandWorkout::~CommandWorkout() {
  if (process_ == 0) return;
  kill(-process_, SIGTERM);
  constexpr int kTenthsOfGrace = 50;
  for (int tenth = 0; tenth < kTenthsOfGrace; ++tenth) {
    if (waitpid(process_, nullptr, WNOHANG) != 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
  }
  kill(-process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

std::optional<double> CommandWorkout::await() {
  while (lines_ == 0 && process_ != 0) {
    std::array<char, 4096> text{};
    const ssize_t count = ::read(terminal_.number(), text.data(), text.size());
    read_at_ = steady_seconds();
    if (count > 0) lines_ = std::count(text.begin(), text.begin() + count, '\n');
    if (count > 0 || (count < 0 && errno == EINTR)) continue;
    int status = 0;
    waitpid(std::exchange(process_, 0), &status, 0);
    if (status != 0)
      throw Error(quote(program_) + " failed, so it has no score", "see what it said above");
  }
  if (lines_ == 0) return std::nullopt;
  --lines_;
  return read_at_;
}

}  // namespace gputally
