// The flags and help of the plans.

#include <array>

#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "cli/usage.h"

namespace gputally {
namespace {

void add_write_flags(Command& command, Flags& flags) {
  FlagGroup group(command, "Options");
  group.add("--write", "FOLDER", flags.folder, "Save the plan's settings there, for you to review");
  group.add_switch("--force", flags.force, "Overwrite files that are there");
  group.add("--headroom", "PERCENT", flags.plan.headroom,
            "Over the memory and activity of a job that shares a card (default: 15%)");
}

void define_plan_sharing(Command& command, Flags& flags) {
  add_write_flags(command, flags);
  add_list_flags(command, flags, "Show N of each list, or all for 0 (default: 25 in a table)");
  add_inputs(command, flags);
  command.footer("Example:\n  gputally plan sharing --last 30d --rate 2.50 --write sharing");
}

void define_plan_replay(Command& command, Flags& flags) {
  PlanText& plan = flags.plan;
  FlagGroup changes(command,
                    "Changes (default: --release 2h --allocation gang --staging 50% --sharing)");
  changes.add("--release", "LENGTH", plan.release, "End jobs that are idle for this long");
  changes.add("--timeout", "LENGTH", plan.timeout, "End interactive jobs after this long");
  changes.add("--cap", "[TEAM=]N", plan.caps,
              "The most cards for a team, or for each; repeat it for more");
  changes.add("--allocation", "gang|partial", plan.allocation,
              "Start a gang whole, or part by part");
  changes.add("--staging", "PERCENT", plan.staging, "The share of starvation that staging removes");
  changes.add_switch("--sharing", plan.sharing, "Share cards as `plan sharing` advises");
  changes.add("--order", "NAME", plan.order, "fifo, backfill, or first-fit");
  changes.add("--placement", "pack|spread", plan.placement, "Fill nodes, or spread jobs over them");
  changes.add("--add-nodes", "[KIND=]N", plan.add_nodes,
              "Of a pool or a type of card, or of the commonest");
  changes.add("--remove-nodes", "[KIND=]N", plan.remove_nodes, "The same");
  FlagGroup details(command, "Details");
  details.add("--release-below", "PERCENT", plan.release_below,
              "Also release work with SM activity, or else busy, under this");
  details.add("--grace", "LENGTH", plan.grace, "From the warning to the release (default: 15m)");
  details.add_switch("--assume-confirmed", plan.assume_confirmed,
                     "Release also where no power or traffic was collected");
  details.add("--team", "KEY", plan.team,
              "What a cap is on: project, tenant or user (default: project)");
  details.add("--gang-timeout", "LENGTH", plan.gang_timeout,
              "Until someone breaks a deadlock (default: 1h)");
  details.add("--baseline", "NAME,...", plan.baseline,
              "Today's order, placement, allocation and caps, as in fifo,llm=64 (default: by the "
              "scheduler)");
  add_write_flags(command, flags);
  FlagGroup(command, "What to show")
      .add("--schedule", "SCENARIO", plan.schedule,
           "List when each job starts in one scenario, such as baseline");
  add_list_flags(command, flags,
                 "Show N of each list of jobs, or all for 0 (default: 10 in a table)");
  add_inputs(command, flags);
  command.footer(R"(Examples:
  gputally plan replay --last 30d --rate 2.50
  gputally plan replay --cap 64 --cap llm=256 --release 1h --write changes
  gputally plan replay --remove-nodes a100=4 --sharing)");
}

void define_plan_capacity(Command& command, Flags& flags) {
  add_list_flags(command, flags, "Show N pools, or all for 0 (default: 25 in a table)");
  add_inputs(command, flags);
  command.footer("Example:\n  gputally plan capacity --last 90d --rate 2.50");
}

constexpr auto kPlans = std::to_array<Subcommand>({
    {"sharing", "Advise a whole card, MIG or time-slicing for each workload", define_plan_sharing,
     run_plan_sharing},
    {"replay", "Rehearse changes on the stored jobs and nodes", define_plan_replay,
     run_plan_replay},
    {"capacity", "Say whether to buy cards, or to shrink", define_plan_capacity, run_plan_capacity},
});

}  // namespace

void define_plan(Command& command, Flags& flags) {
  add_commands(command, kPlans, flags);
  command.footer("No plan changes anything.\n\nExample:\n  gputally plan replay --last 30d");
}

}  // namespace gputally
