#pragma once

// What the commands need of CLI11. That is slow to compile, so only parser.cpp includes it.

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cli/manual.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace gputally {

class Flag {
 public:
  explicit Flag(CLI::Option& option) : option_(option) {}

  Flag& required();
  Flag& one_of(const std::vector<std::string>& choices);
  Flag& between(int least, int most);
  Flag& between(double least, double most);

 private:
  CLI::Option& option_;
};

class Command {
 public:
  explicit Command(CLI::App& app) : app_(app) {}

  // For the types that parser.cpp lists.
  template <class Target>
  Flag add_argument(const std::string& name, const std::string& value_name, Target& target,
                    const std::string& help);
  Command add_command(const std::string& name, const std::string& summary,
                      std::function<void()> when_chosen);
  void footer(const std::string& text);

 private:
  friend class FlagGroup;
  CLI::App& app_;
};

// Adds flags under one heading of the help.
class FlagGroup {
 public:
  FlagGroup(Command& command, std::string heading)
      : app_(command.app_), heading_(std::move(heading)) {}

  template <class Target>
  Flag add(const std::string& name, const std::string& value_name, Target& target,
           const std::string& help);
  void add_switch(const std::string& name, bool& target, const std::string& help);

 private:
  CLI::App& app_;
  std::string heading_;
};

class Parser {
 public:
  Parser(const std::string& summary, const std::string& version);
  ~Parser();

  Command program() { return Command(*app_); }
  // False if it has printed the help or the version instead. Throws UsageError.
  bool parse(int argc, char** argv);

  // "plan replay ", or as much of it as was given.
  [[nodiscard]] std::string chosen() const;
  [[nodiscard]] std::string usage() const;
  [[nodiscard]] CommandHelp help() const;

 private:
  std::unique_ptr<CLI::App> app_;
};

}  // namespace gputally
