// The flags and help of the commands that watch or measure cards.

#include <array>
#include <climits>

#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "cli/usage.h"

namespace gputally {
namespace {

void add_server_flags(Command& command, Flags& flags, const std::string& help,
                      const std::string& variable) {
  FlagGroup group(command, "The server");
  group.add("--server", "URL", flags.server, help);
  group.add("--token-file", "FILE", flags.token_file, "Its token (else " + variable + ")");
  group.add("--ca-file", "FILE", flags.ca_file, "The certificates to trust");
}

void add_source_flags(Command& command, Flags& flags) {
  FlagGroup group(command, "Sources");
  group.add_switch("--slurm", flags.slurm, "Follow Slurm, by its commands or by slurm.url");
  group.add_switch("--kubernetes", flags.kubernetes,
                   "Follow Kubernetes, from inside or by the kubeconfig");
  group.add("--scrape", "URL", flags.scrape, "Scrape an exporter; repeat it for more");
  group.add("--prometheus", "URL", flags.prometheus, "Follow a Prometheus; repeat it for more");
}

void add_machine_flags(Command& command, Flags& flags) {
  FlagGroup group(command, "This machine");
  group.add("--node", "NAME", flags.node, "Its name to the scheduler (default: its host name)");
  group.add("--cluster", "NAME", flags.cluster, "Its cluster");
  group.add("--window", "LENGTH", flags.window, "What each mean covers (default: 30s)");
}

void add_serving_flags(Command& command, Flags& flags) {
  FlagGroup group(command, "Options");
  group.add("--listen", "HOST:PORT", flags.listen,
            "Any but loopback needs tokens (default: 127.0.0.1:9477)");
  add_rate_flag(group, flags);
  add_register_flag(command, flags);
  add_source_flags(command, flags);
  FlagGroup(command, "Sources")
      .add("--interval", "LENGTH", flags.interval, "The time between polls (default: 30s)");
  add_machine_flags(command, flags);
  FlagGroup(command, "This machine")
      .add_switch("--no-local", flags.no_local, "Do not collect its cards");
}

void define_bench_compare(Command& command, Flags& flags) {
  FlagGroup group(command, "What to show");
  group.add("--where", "KEY=VALUE", flags.where, "Show only this cluster, node, card or gpu_model");
  group.add("--top", "N", flags.top, "Show N of each model, or all for 0 (default: 25 in a table)")
      .between(0, INT_MAX);
  group.add("--format", "table|json|csv", flags.format, "(default: table)")
      .one_of({"table", "json", "csv"});
  add_range_flags(command, flags, "Range (default: all the results)");
  command.footer("Example:\n  gputally bench compare --last 90d");
}

constexpr auto kBenchCommands =
    std::to_array<Subcommand>({{"compare", "Rank cards among their peers, and against their past",
                                define_bench_compare, run_bench_compare}});

}  // namespace

void define_serve(Command& command, Flags& flags) {
  add_serving_flags(command, flags);
  FlagGroup reclaim(command, "Idle jobs");
  reclaim.add_switch("--reclaim", flags.reclaim,
                     "Look for them every minute, and log what would be done");
  reclaim.add_switch("--enforce", flags.enforce, "Warn them, and release them");
  command.footer(
      R"(With no tokens, it answers only you and root. Tokens come from the settings, or from
GPUTALLY_WRITE_TOKEN, GPUTALLY_READ_TOKEN, GPUTALLY_ADMIN_TOKEN and GPUTALLY_SIGNALS_TOKEN.

Examples:
  gputally serve
  gputally serve --slurm --listen 0.0.0.0:9477)");
}

void define_agent(Command& command, Flags& flags) {
  FlagGroup(command, "Options")
      .add("--listen", "HOST:PORT", flags.listen,
           "For /metrics, or none (default: 127.0.0.1:9478)");
  add_server_flags(command, flags, "Where to send the readings", "GPUTALLY_WRITE_TOKEN");
  FlagGroup(command, "The server")
      .add("--spool", "PATH", flags.spool,
           "Where they wait for it (default: ~/.local/state/gputally/spool)");
  add_machine_flags(command, flags);
  command.footer(
      "Example:\n  gputally agent --server https://books:9477 --token-file "
      "/etc/gputally/write.token");
}

void define_top(Command& command, Flags& flags) {
  FlagGroup group(command, "Options");
  group.add("--where", "KEY=VALUE", flags.where,
            "Keep only this, as in user=ada; repeat it for more");
  group.add_switch("--once", flags.once, "Print once and end, as it does into a pipe");
  add_format_flag(command, flags);
  add_server_flags(command, flags, "Show its fleet, and not this machine", "GPUTALLY_READ_TOKEN");
  command.footer(
      R"(The bar is solid as far as SM activity goes, and shaded on to busy. Arrows, space and b scroll; q leaves.

Examples:
  gputally top
  gputally top --server https://books:9477 --where project=vision)");
}

void define_run(Command& command, Flags& flags) {
  FlagGroup group(command, "Options");
  group.add("-o,--output", "FILE", flags.output,
            "Write the report there, or to standard output for -, and not to standard error");
  add_rate_flag(group, flags);
  add_format_flag(command, flags);

  command.footer(
      "The command follows --. It keeps its input, output, signals and exit status.\n\nExample:\n  "
      "gputally run -- python train.py --epochs 3");
}

void define_doctor(Command& command, Flags& flags) {
  add_format_flag(command, flags);
  add_serving_flags(command, flags);
  add_server_flags(command, flags, "Try sending to it, as the agent does", "GPUTALLY_WRITE_TOKEN");
  command.footer(
      "It exits with 1 if a source that is there, or is turned on, fails.\n\nExample:\n  gputally "
      "doctor --slurm");
}

void define_bench(Command& command, Flags& flags) {
  FlagGroup group(command, "What to measure");
  group.add("--device", "gpu|cpu", flags.device, "(default: gpu)").one_of({"gpu", "cpu"});
  group.add("--gpu", "N,...", flags.gpus, "These cards (default: all, at once)");
  group.add("--duration", "LENGTH", flags.duration,
            "The window of each test; a long one is a soak test (default: 30s, or 5s for the suite "
            "on a CPU)");
  group.add("--only", "TEST,...", flags.only, "Just these tests, with no scores");
  group
      .add("--width", "N", flags.width,
           "Of the matrices and the model (default: 4096, or 512 on a CPU)")
      .between(32, 16'384);
  add_format_flag(command, flags);
  FlagGroup(command, "Options")
      .add_switch("--no-store", flags.no_store, "Neither keep the results nor send them");
  FlagGroup machine(command, "This machine");
  machine.add("--node", "NAME", flags.node, "Its name to the scheduler (default: its host name)");
  machine.add("--cluster", "NAME", flags.cluster, "Its cluster");
  add_server_flags(command, flags, "Your own, to send the results to", "GPUTALLY_WRITE_TOKEN");
  add_commands(command, kBenchCommands, flags);
  command.footer(
      R"(A command after -- is measured in place of the suite. It must print a line for each step.

Examples:
  gputally bench
  gputally bench --only matmul_bf16 --duration 1h
  gputally bench --gpu 0 -- python train.py
  gputally bench --device cpu)");
}

}  // namespace gputally
