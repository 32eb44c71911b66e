// The flags and help of owners, digest, bill and reclaim.

#include <array>
#include <climits>

#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "cli/usage.h"

namespace gputally {
namespace {

constexpr const char* kAllRowsHelp = "Show just the first N";

void define_review(Command& command, Flags& flags) {
  add_month_flag(command, flags);
  add_list_flags(command, flags, kAllRowsHelp);
  add_inputs(command, flags);
  command.footer("Example:\n  gputally owners review --last 90d --format csv");
}

constexpr auto kOwnersCommands = std::to_array<Subcommand>(
    {{"review", "List each identity's use and purpose, and the nodes with no work", define_review,
      run_review}});

void define_trace(Command& command, Flags& flags) {
  add_list_flags(command, flags, "Show N charges, or all for 0 (default: 25 in a table)");
  add_month_flag(command, flags);
  add_inputs(command, flags);
  command.footer(
      "Example:\n  gputally bill trace --month 2026-03 --where project=vision --format csv");
}

void define_close(Command& command, Flags& flags) {
  command.add_argument("month,--month", "MONTH", flags.month, "Such as 2026-03").required();
  FlagGroup rates(command, "Options");
  rates.add_switch("--dry-run", flags.dry_run, "Show what would be frozen, and close nothing");
  rates.add_switch("--force", flags.force, "Close it though some of its days have no records");
  add_rate_flag(rates, flags);
  add_register_flag(command, flags);
  add_format_flag(command, flags);
  command.footer(
      "It cannot be undone. Late records become corrections in the first open month.\n\nExample:\n "
      " gputally bill close 2026-03");
}

constexpr auto kBillCommands = std::to_array<Subcommand>(
    {{"trace", "List the jobs, cards, times and rates behind the charges", define_trace, run_trace},
     {"close", "Freeze a month's statements", define_close, run_close}});

void add_log_flags(Command& command, Flags& flags, const std::string& where_help) {
  FlagGroup group(command, "Options");
  group.add("--where", "KEY=VALUE", flags.where, where_help);
  group.add("--format", "table|json|csv", flags.format, "(default: table)")
      .one_of({"table", "json", "csv"});
}

void define_exempt(Command& command, Flags& flags) {
  command.add_argument("job", "", flags.job, "Slurm's job id, or a pod's name");
  FlagGroup group(command, "The exemption");
  group.add("--reason", "TEXT", flags.reason, "Why it needs its cards");
  group.add("--for", "LENGTH", flags.length, "Such as 3d");
  group.add("--until", "TIME", flags.until, "Or its last day, or a time");
  group.add_switch("--revoke", flags.revoke, "End it now");
  add_log_flags(command, flags,
                "With no job, the cluster, tenant, project, user or workload to exempt");
  add_register_flag(command, flags);
  command.footer(R"(Examples:
  gputally reclaim exempt 41 --for 2d --reason "debugging a hang"
  gputally reclaim exempt --where project=vision --until 2026-03-20 --reason "paper deadline")");
}

void define_log(Command& command, Flags& flags) {
  add_log_flags(command, flags, "Keep only this, as in job=41; repeat it for more");
  FlagGroup(command, "Options")
      .add("--top", "N", flags.top, "Show the last N, or all for 0 (default: 25 in a table)")
      .between(0, INT_MAX);
  add_range_flags(command, flags, "Range (default: all of the log)");
  command.footer("Example:\n  gputally reclaim log --where job=41 --format json");
}

void define_resume(Command& command, Flags& flags) {
  add_format_flag(command, flags);
  command.footer("Example:\n  gputally reclaim resume");
}

constexpr auto kReclaimCommands = std::to_array<Subcommand>(
    {{"exempt", "Keep a job or a team from being released, for a time", define_exempt, run_exempt},
     {"log", "Show every decision, with its evidence", define_log, run_log},
     {"resume", "Go on after the breaker has tripped", define_resume, run_resume}});

}  // namespace

void define_owners(Command& command, Flags& flags) {
  add_month_flag(command, flags);
  add_list_flags(command, flags, kAllRowsHelp, {"table", "json", "csv"},
                 "the last month that has data");
  add_inputs(command, flags);
  add_commands(command, kOwnersCommands, flags);
  command.footer("Example:\n  gputally owners --register owners.toml");
}

void define_digest(Command& command, Flags& flags) {
  FlagGroup(command, "Options")
      .add_switch("--send", flags.send,
                  "Send each owner theirs, once, by the channels under [notify]");
  add_list_flags(command, flags, kAllRowsHelp, {"table", "json", "csv"}, "the last whole week");
  add_inputs(command, flags);
  command.footer("Examples:\n  gputally digest --from 2026-03-02\n  gputally digest --send");
}

void define_bill(Command& command, Flags& flags) {
  FlagGroup(command, "What to show")
      .add("--by", "KEY,...", flags.by,
           "A statement for each tenant, project, user, class, workload, job, cluster, gpu_model, "
           "pool, node, card or month (default: project)");
  add_list_flags(command, flags, "Show just the N largest statements",
                 {"table", "json", "csv", "html", "focus"});
  add_month_flag(command, flags);
  add_inputs(command, flags);
  add_commands(command, kBillCommands, flags);
  command.footer(R"(Examples:
  gputally bill --month 2026-03 --by tenant
  gputally bill --month 2026-03 --where project=vision --format html
  gputally bill sacct.txt --rate 2.50)");
}

void define_reclaim(Command& command, Flags& flags) {
  FlagGroup group(command, "Options");
  group.add_switch("--enforce", flags.enforce,
                   "Take each idle job's next step: warn it, or after its grace, release it");
  group.add_switch("--slurm", flags.slurm, "Ask Slurm about each job, and release through it");
  group.add_switch("--kubernetes", flags.kubernetes, "The same for Kubernetes");
  group.add("--at", "TIME", flags.at, "Show what it would have decided then");
  add_log_flags(command, flags, "Show only this, as in project=vision; repeat it for more");
  add_register_flag(command, flags);
  add_inputs(command, flags);
  add_commands(command, kReclaimCommands, flags);
  command.footer(
      R"(It is a dry run without --enforce. It needs books that `gputally serve` keeps current.

Examples:
  gputally reclaim --slurm
  gputally reclaim --at 2026-03-02T14:00
  gputally serve --slurm --enforce)");
}

}  // namespace gputally
