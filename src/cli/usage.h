#pragma once

#include <span>

#include "cli/flags.h"
#include "cli/parser.h"

namespace gputally {

struct Subcommand {
  const char* name;
  const char* summary;
  void (*define)(Command&, Flags&);
  int (*run)(const Flags&);
};

void add_commands(Command& parent, std::span<const Subcommand> commands, Flags& flags);

// Each gives a command its flags and help.
void define_import(Command& command, Flags& flags);
void define_report(Command& command, Flags& flags);
void define_findings(Command& command, Flags& flags);
void define_job(Command& command, Flags& flags);
void define_quadrants(Command& command, Flags& flags);
void define_export(Command& command, Flags& flags);
void define_simulate(Command& command, Flags& flags);
void define_demo(Command& command, Flags& flags);

void define_plan(Command& command, Flags& flags);

void define_serve(Command& command, Flags& flags);
void define_agent(Command& command, Flags& flags);
void define_top(Command& command, Flags& flags);
void define_run(Command& command, Flags& flags);
void define_doctor(Command& command, Flags& flags);
void define_bench(Command& command, Flags& flags);

void define_owners(Command& command, Flags& flags);
void define_digest(Command& command, Flags& flags);
void define_bill(Command& command, Flags& flags);
void define_reclaim(Command& command, Flags& flags);

void define_store(Command& command, Flags& flags);

}  // namespace gputally
