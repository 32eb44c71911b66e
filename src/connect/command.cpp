#include "connect/command.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace gputally {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

void inherit_the_rest(std::vector<std::string>& environment) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto same_name = [&](const std::string& ours) {
      return before(ours, "=") == before(*entry, "=");
    };
    if (std::ranges::none_of(environment, same_name)) environment.emplace_back(*entry);
  }
}

}  // namespace

CommandSource::CommandSource(Command command) : errors_(memfd_create("errors", MFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  if (errors_.number() < 0 || pipe2(ends.data(), O_CLOEXEC) != 0)
    throw Error("cannot start a program: " + system_reason());
  output_.reset(ends[0]);
  const Descriptor their_end(ends[1]);
  inherit_the_rest(command.environment);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, their_end.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors_.number(), STDERR_FILENO);
  const std::string& program = command.arguments.front();
  const int status =
      posix_spawnp(&process_, program.c_str(), &actions, nullptr,
                   pointers_to(command.arguments).data(), pointers_to(command.environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0) {
    throw Error(fmt::format("cannot run {}: {}", program, std::generic_category().message(status)),
                "run this on a machine that has it on the PATH, such as a login node");
  }
}

CommandSource::~CommandSource() {
  if (process_ == 0) return;
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

std::size_t CommandSource::read(std::span<char> buffer) {
  const std::size_t count = output_.read(buffer);
  if (count > 0 || process_ == 0) return count;
  int status = 0;
  waitpid(std::exchange(process_, 0), &status, 0);
  if (status == 0) return 0;
  constexpr std::size_t kLongestComplaint = 500;
  std::string said(kLongestComplaint, '\0');
  lseek(errors_.number(), 0, SEEK_SET);
  said.resize(errors_.read(said));
  std::ranges::replace(said, '\n', ' ');
  throw Error(fmt::format("it failed: {}", said.empty() ? "it gave no reason" : trim(said)),
              "mend that, and run this again");
}

}  // namespace gputally
