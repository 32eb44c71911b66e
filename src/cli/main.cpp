// The command line. CLI11 is slow to compile, so it stays in this file.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "app/console.h"
#include "cli/commands.h"
#include "cli/manual.h"
#include "core/memory.h"
#include "core/text.h"
#include "diagnose/diagnose.h"

namespace gputally {
namespace {

constexpr int kWrongUsage = 2;

constexpr std::string_view kFormats =
    R"(Formats, told by content, plain or compressed with gzip or zstd:
  Slurm        sacct, scontrol show job and node, sinfo, sacctmgr show event, and their JSON;
               scontrol show reservation, sacctmgr show reservation
  Kubernetes   pod and node lists in JSON or YAML; kube-state-metrics
  Telemetry    nvidia-smi CSV, dmon and XML; dcgmi dmon; rocm-smi JSON; Grafana CSV; Prometheus
               text and query JSON of dcgm-exporter, AMD's exporter and nvidia_gpu_exporter
  Signals      logs of Megatron-LM, DeepSpeed and Hugging Face; metrics of vLLM and node_exporter
  Tables       jobs, samples, cards, outages and signals as CSV
)";

// Adds flags under one heading of the help.
class FlagGroup {
 public:
  FlagGroup(CLI::App& command, std::string heading)
      : command_(command), heading_(std::move(heading)) {}

  CLI::Option* add(const std::string& name, const std::string& value_name, auto& target,
                   const std::string& help) {
    return command_.add_option(name, target, help)
        ->type_name(value_name)
        ->allow_extra_args(false)
        ->group(heading_);
  }
  void add_switch(const std::string& name, bool& target, const std::string& help) {
    command_.add_flag(name, target, help)->group(heading_);
  }

 private:
  CLI::App& command_;
  std::string heading_;
};

CLI::Validator one_of(const std::vector<std::string>& choices) {
  return CLI::IsMember(choices).description("");
}

void add_common_flags(CLI::App& command, Flags& flags) {
  FlagGroup group(command, "Options");
  group.add("--store", "PATH", flags.store,
            "A folder, or clickhouse://HOST/DB (else GPUTALLY_STORE, the config, or "
            "~/.local/share/gputally)");
  group.add("--config", "FILE", flags.config,
            "Settings in TOML (else GPUTALLY_CONFIG, or ~/.config/gputally/config.toml)");
  group.add("--tz", "ZONE", flags.tz,
            "For times with no offset, and for days and months (default: local)");
}

void add_register_flag(CLI::App& command, Flags& flags) {
  FlagGroup(command, "Options")
      .add("--register", "FILE", flags.register_file,
           "Who owns what, in TOML (else `register` in the settings)");
}

void add_range_flags(CLI::App& command, Flags& flags, const std::string& heading) {
  FlagGroup group(command, heading);
  group.add("--from", "TIME", flags.from, "The start, such as 2026-03 or 2026-03-02T10:00");
  group.add("--to", "TIME", flags.to, "The end, which is left out");
  group.add("--last", "LENGTH", flags.last, "The time up to now, or up to --to, such as 30d");
}

void add_input_flags(CLI::App& command, Flags& flags) {
  FlagGroup group(command, "For inputs that lack them");
  group.add("--cluster", "NAME", flags.cluster, "Their cluster");
  group.add("--node", "NAME", flags.node, "Their node");
  group.add("--start", "TIME", flags.start, "The time of the first sample, or of a snapshot");
  group.add("--interval", "LENGTH", flags.interval, "The time between samples, such as 1s");
  group.add("--columns", "A,B,C", flags.columns,
            "The names of the columns, for a file with no header");
  group.add("--map", "OURS=THEIRS", flags.map,
            "Their names for our columns, as in job=name,gpus=num_gpu");
  group.add("--metric", "NAME", flags.metric, "What unnamed series measure, such as util");
  group.add("--date-order", "dmy|mdy", flags.date_order, "How to read 01/02/2026")
      ->check(one_of({"dmy", "mdy"}));
  group.add("--decimal", "point|comma", flags.decimal, "How to read 1,234")
      ->check(one_of({"point", "comma"}));
  FlagGroup(command, "Options")
      .add_switch("--strict", flags.strict,
                  "Refuse a file with a damaged row, rather than skip the row");

  FlagGroup server(command, "For Prometheus");
  server.add("--selector", "MATCHERS", flags.selector,
             R"(Pull only these series, as in 'cluster="a"')");
  server.add("--token-file", "FILE", flags.token_file,
             "A bearer token (else GPUTALLY_PROMETHEUS_TOKEN)");
  server.add("--tenant", "NAME", flags.tenant, "Mimir's X-Scope-OrgID");
  server.add("--ca-file", "FILE", flags.ca_file, "The certificates to trust");
}

void add_job_flag(CLI::App& command, Flags& flags) {
  FlagGroup(command, "For inputs that lack them")
      .add("--job", "ID", flags.job, "The job that a training log or vLLM's metrics are of");
}

void add_result_flags(CLI::App& command, Flags& flags, const std::vector<std::string>& formats,
                      const std::string& usual_range = "all the data") {
  FlagGroup group(command, "What to show");
  group.add("--where", "KEY=VALUE", flags.where, "Keep only this; repeat it for more");
  group.add("--format", join(formats, "|"), flags.format, "(default: table)")
      ->check(one_of(formats));
  group.add("--rate", "PRICE", flags.rate, "A flat price for a card-hour, such as 2.50");
  add_register_flag(command, flags);
  add_range_flags(command, flags, "Range (default: " + usual_range + ")");
}

void add_list_flags(CLI::App& command, Flags& flags, const std::string& top_help,
                    const std::vector<std::string>& formats = {"table", "json", "csv"},
                    const std::string& usual_range = "all the data") {
  FlagGroup(command, "What to show")
      .add("--top", "N", flags.top, top_help)
      ->check(CLI::Range(0, INT_MAX).description(""));
  add_result_flags(command, flags, formats, usual_range);
}

void add_month_flag(CLI::App& command, Flags& flags) {
  FlagGroup(command, "What to show")
      .add("--month", "MONTH", flags.month, "The range, such as 2026-03");
}

void add_report_flags(CLI::App& command, Flags& flags) {
  std::vector<std::string> keys;
  for (const Key& key : all_keys()) keys.emplace_back(key.name);
  FlagGroup(command, "What to show")
      .add("--by", "KEY,...", flags.by, "Group by " + join(keys, ", ") + " (default: project)");
  FlagGroup(command, "What to show")
      .add("--sort", "FIGURE", flags.sort,
           "A key or a figure; --sort=-cost puts the greatest first (default: most idle first)");
  add_list_flags(command, flags,
                 "Show the first N groups, or all for 0 (default: 25 in a table or HTML)",
                 {"table", "json", "csv", "html"});
}

void add_inputs(CLI::App& command, Flags& flags) {
  command
      .add_option("inputs", flags.inputs, "Use just these, as import takes them, and store nothing")
      ->type_name("");
  add_input_flags(command, flags);
}

void add_fleet_flags(CLI::App& command, Flags& flags) {
  FlagGroup group(command, "The fleet");
  group.add("--seed", "N", flags.seed, "The same seed gives the same fleet (default: 1)");
  group.add("--nodes", "N", flags.nodes, "(default: 16)")
      ->check(CLI::Range(1, 100'000).description(""));
  group.add("--cards-per-node", "N", flags.cards_per_node, "(default: 8)")
      ->check(CLI::Range(1, 64).description(""));
  group.add("--days", "N", flags.days, "(default: 2)")
      ->check(CLI::Range(0.01, 3660.0).description(""));
  group.add("--start", "TIME", flags.start, "(default: 2026-03-02T00:00:00Z)");
  group
      .add("--mix", "usual|research", flags.mix,
           "Research has more notebooks and small services (default: usual)")
      ->check(one_of({"usual", "research"}));
}

void define_import(CLI::App& command, Flags& flags) {
  command
      .add_option("inputs", flags.inputs,
                  "Files, folders, - for standard input, a Prometheus URL, or slurm:[CLUSTER]")
      ->required()
      ->type_name("");
  FlagGroup options(command, "Options");
  options.add_switch(
      "--replace", flags.replace,
      "Take the place of the earlier import of the same file, as after a wrong --tz");
  options.add_switch("--defer", flags.defer,
                     "Only store the records, and leave the ledger to the next import or report");
  add_range_flags(command, flags, "Range to ask of a URL or slurm: (default: the last 30 days)");
  add_input_flags(command, flags);
  add_job_flag(command, flags);
  command.footer(std::string(kFormats) + R"(
Examples:
  gputally import slurm: http://prometheus:9090 --last 30d
  gputally import n1.csv --node n1 --tz Europe/Berlin
  gputally import train.log --job 41)");
}

void define_report(CLI::App& command, Flags& flags) {
  add_report_flags(command, flags);
  FlagGroup(command, "What to show")
      .add("--compare", "RANGE", flags.compare,
           "Set it against an earlier range: FROM..TO, a month, a day, or previous");
  add_month_flag(command, flags);
  add_inputs(command, flags);
  add_job_flag(command, flags);
  command.footer(R"(Examples:
  gputally report --last 30d --by project,user
  gputally report --last 14d --compare previous
  gputally report sacct.txt dcgm.prom.gz --by day --format csv)");
}

void define_findings(CLI::App& command, Flags& flags) {
  FlagGroup group(command, "What to show");
  group.add("--rule", "NAME,...", flags.rules, "Only these of " + join(rule_names(), ", "));
  group.add("--severity", "NAME,...", flags.severities, "Only these of waste, fault and info");
  add_list_flags(command, flags, "Show the N costliest, or all for 0 (default: 10 in a table)");
  add_inputs(command, flags);
  add_job_flag(command, flags);
  command.footer(R"(Examples:
  gputally findings --last 7d --severity waste --rate 2.50
  gputally findings sacct.txt dcgm.prom.gz --where project=vision)");
}

void define_job(CLI::App& command, Flags& flags) {
  command.add_option("id", flags.job, "Slurm's job id, or a pod's name")->required()->type_name("");
  FlagGroup(command, "What to show")
      .add("--parameters", "N", flags.parameters,
           "The model's size, such as 7e9, for MFU from tokens");
  add_result_flags(command, flags, {"table", "json", "html"});
  add_inputs(command, flags);
  command.footer(R"(Examples:
  gputally job 41
  gputally job 41 sacct.txt dcgm.prom.gz train.log)");
}

void define_quadrants(CLI::App& command, Flags& flags) {
  FlagGroup(command, "What to show")
      .add("--by", "workload|job", flags.by, "What to list (default: workload)")
      ->check(one_of({"workload", "job"}));
  add_list_flags(command, flags, "Show the N largest, or all for 0 (default: 25 in a table)");
  add_inputs(command, flags);
  add_job_flag(command, flags);
  command.footer("Example:\n  gputally quadrants --last 30d --by job");
}

void add_write_flags(CLI::App& command, Flags& flags) {
  FlagGroup group(command, "Options");
  group.add("--write", "FOLDER", flags.folder, "Save the plan's settings there, for you to review");
  group.add_switch("--force", flags.force, "Overwrite files that are there");
  group.add("--headroom", "PERCENT", flags.plan.headroom,
            "Over the memory and activity of a job that shares a card (default: 15%)");
}

void define_plan_sharing(CLI::App& command, Flags& flags) {
  add_write_flags(command, flags);
  add_list_flags(command, flags, "Show N of each list, or all for 0 (default: 25 in a table)");
  add_inputs(command, flags);
  command.footer("Example:\n  gputally plan sharing --last 30d --rate 2.50 --write sharing");
}

void define_plan_replay(CLI::App& command, Flags& flags) {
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
              "Idle is SM activity, or else busy, under this (default: 10%)");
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

void define_plan_capacity(CLI::App& command, Flags& flags) {
  add_list_flags(command, flags, "Show N pools, or all for 0 (default: 25 in a table)");
  add_inputs(command, flags);
  command.footer("Example:\n  gputally plan capacity --last 90d --rate 2.50");
}

void define_export(CLI::App& command, Flags& flags) {
  command.add_option("folder,-o,--output", flags.folder, "Where to write the five CSV files")
      ->required()
      ->type_name("FOLDER");
  command.add_flag("--force", flags.force, "Overwrite files that are there");
  command.footer("Example:\n  gputally export backup && gputally import backup --store new-store");
}

void define_simulate(CLI::App& command, Flags& flags) {
  command
      .add_option("folder,-o,--output", flags.folder,
                  "Where to write slurm/, tables/ and truth.json")
      ->required()
      ->type_name("FOLDER");
  add_fleet_flags(command, flags);
  FlagGroup group(command, "The files");
  group.add("--interval", "LENGTH", flags.interval, "The time between samples (default: 30s)");
  group
      .add("--counters", "all|default", flags.counters,
           "Or only dcgm-exporter's defaults (default: all)")
      ->check(one_of({"all", "default"}));
  group.add("--clock-offset", "LENGTH", flags.clock_offset,
            "Stamp the telemetry this much too late, as in 5h");
  group.add("--only", "slurm|tables", flags.only, "Write just one of the two folders")
      ->check(one_of({"slurm", "tables"}));
  group.add_switch("--no-compress", flags.no_compress,
                   "Write the telemetry as plain text, not zstd");
  command.footer(
      "Example:\n  gputally simulate fleet --nodes 32 --days 7 && gputally report fleet/slurm");
}

void define_demo(CLI::App& command, Flags& flags) {
  add_report_flags(command, flags);
  add_fleet_flags(command, flags);
  FlagGroup pages(command, "The pages, which it goes on to serve on a terminal");
  pages.add_switch("--serve", flags.serve, "Serve them in any case");
  pages.add_switch("--no-serve", flags.no_serve, "End after the report");
  pages.add("--listen", "HOST:PORT", flags.listen, "(default: 127.0.0.1:9477, or any free port)");
  command.footer(
      "Its cards are sampled once a minute. It keeps nothing, unless --store names a new "
      "store.\n\nExample:\n  gputally demo --by workload --rate 2.50");
}

void add_server_flags(CLI::App& command, Flags& flags, const std::string& help,
                      const std::string& variable) {
  FlagGroup group(command, "The server");
  group.add("--server", "URL", flags.server, help);
  group.add("--token-file", "FILE", flags.token_file, "Its token (else " + variable + ")");
  group.add("--ca-file", "FILE", flags.ca_file, "The certificates to trust");
}

void add_source_flags(CLI::App& command, Flags& flags) {
  FlagGroup group(command, "Sources");
  group.add_switch("--slurm", flags.slurm, "Follow Slurm, by its commands or by slurm.url");
  group.add_switch("--kubernetes", flags.kubernetes,
                   "Follow Kubernetes, from inside or by the kubeconfig");
  group.add("--scrape", "URL", flags.scrape, "Scrape an exporter; repeat it for more");
  group.add("--prometheus", "URL", flags.prometheus, "Follow a Prometheus");
}

void add_machine_flags(CLI::App& command, Flags& flags) {
  FlagGroup group(command, "This machine");
  group.add("--node", "NAME", flags.node, "Its name to the scheduler (default: its host name)");
  group.add("--cluster", "NAME", flags.cluster, "Its cluster");
  group.add("--window", "LENGTH", flags.window, "What each mean covers (default: 30s)");
}

void add_format_flag(CLI::App& command, Flags& flags) {
  FlagGroup(command, "Options")
      .add("--format", "table|json", flags.format, "(default: table)")
      ->check(one_of({"table", "json"}));
}

void add_serving_flags(CLI::App& command, Flags& flags) {
  FlagGroup group(command, "Options");
  group.add("--listen", "HOST:PORT", flags.listen,
            "Any but loopback needs tokens (default: 127.0.0.1:9477)");
  group.add("--rate", "PRICE", flags.rate, "A flat price for a card-hour, such as 2.50");
  add_register_flag(command, flags);
  add_source_flags(command, flags);
  FlagGroup(command, "Sources")
      .add("--interval", "LENGTH", flags.interval, "The time between polls (default: 30s)");
  add_machine_flags(command, flags);
  FlagGroup(command, "This machine")
      .add_switch("--no-local", flags.no_local, "Do not collect its cards");
}

void define_serve(CLI::App& command, Flags& flags) {
  add_serving_flags(command, flags);
  FlagGroup reclaim(command, "Idle jobs");
  reclaim.add_switch("--reclaim", flags.reclaim,
                     "Look for them every minute, and log what would be done");
  reclaim.add_switch("--enforce", flags.enforce, "Warn them, and release them");
  command.footer(
      R"(Tokens come from GPUTALLY_WRITE_TOKEN, GPUTALLY_READ_TOKEN and GPUTALLY_ADMIN_TOKEN, or the settings.

Examples:
  gputally serve
  gputally serve --slurm --listen 0.0.0.0:9477)");
}

void define_agent(CLI::App& command, Flags& flags) {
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

void define_top(CLI::App& command, Flags& flags) {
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

void define_run(CLI::App& command, Flags& flags) {
  FlagGroup group(command, "Options");
  group.add("-o,--output", "FILE", flags.output,
            "Write the report there, or to standard output for -, and not to standard error");
  group.add("--rate", "PRICE", flags.rate, "A flat price for a card-hour, such as 2.50");
  add_format_flag(command, flags);

  command.footer(
      "The command follows --. It keeps its input, output, signals and exit status.\n\nExample:\n  "
      "gputally run -- python train.py --epochs 3");
}

void define_doctor(CLI::App& command, Flags& flags) {
  add_format_flag(command, flags);
  add_serving_flags(command, flags);
  add_server_flags(command, flags, "Try sending to it, as the agent does", "GPUTALLY_WRITE_TOKEN");
  command.footer(
      "It exits with 1 if a source that is there, or is turned on, fails.\n\nExample:\n  gputally "
      "doctor --slurm");
}

struct Subcommand {
  const char* name;
  const char* summary;
  void (*define)(CLI::App&, Flags&);
  int (*run)(const Flags&);
};

constexpr auto kPlans = std::to_array<Subcommand>({
    {"sharing", "Advise a whole card, MIG or time-slicing for each workload", define_plan_sharing,
     run_plan_sharing},
    {"replay", "Rehearse changes on the stored jobs and nodes", define_plan_replay,
     run_plan_replay},
    {"capacity", "Say whether to buy cards, or to shrink", define_plan_capacity, run_plan_capacity},
});

void add_commands(CLI::App& parent, std::span<const Subcommand> commands, Flags& flags) {
  parent.require_subcommand(0, 1);
  for (const Subcommand& command : commands) {
    CLI::App& parser = *parent.add_subcommand(command.name, command.summary);
    if (command.run != nullptr) add_common_flags(parser, flags);
    command.define(parser, flags);
    // The innermost command's is called first.
    parser.callback([&flags, run = command.run] {
      if (flags.run == nullptr) flags.run = run;
    });
  }
}

constexpr const char* kAllRowsHelp = "Show just the first N";

void define_review(CLI::App& command, Flags& flags) {
  add_month_flag(command, flags);
  add_list_flags(command, flags, kAllRowsHelp);
  add_inputs(command, flags);
  command.footer("Example:\n  gputally owners review --last 90d --format csv");
}

constexpr auto kOwnersCommands = std::to_array<Subcommand>(
    {{"review", "List each identity's use and purpose, and the nodes with no work", define_review,
      run_review}});

void define_owners(CLI::App& command, Flags& flags) {
  add_month_flag(command, flags);
  add_list_flags(command, flags, kAllRowsHelp, {"table", "json", "csv"},
                 "the last month that has data");
  add_inputs(command, flags);
  add_commands(command, kOwnersCommands, flags);
  command.footer("Example:\n  gputally owners --register owners.toml");
}

void define_digest(CLI::App& command, Flags& flags) {
  FlagGroup(command, "Options")
      .add_switch("--send", flags.send,
                  "Send each owner theirs, once, by the channels under [notify]");
  add_list_flags(command, flags, kAllRowsHelp, {"table", "json", "csv"}, "the last whole week");
  add_inputs(command, flags);
  command.footer("Examples:\n  gputally digest --from 2026-03-02\n  gputally digest --send");
}

void define_trace(CLI::App& command, Flags& flags) {
  add_list_flags(command, flags, "Show N charges, or all for 0 (default: 25 in a table)");
  add_month_flag(command, flags);
  add_inputs(command, flags);
  command.footer(
      "Example:\n  gputally bill trace --month 2026-03 --where project=vision --format csv");
}

void define_close(CLI::App& command, Flags& flags) {
  command.add_option("month,--month", flags.month, "Such as 2026-03")
      ->required()
      ->type_name("MONTH");
  FlagGroup(command, "Options")
      .add("--rate", "PRICE", flags.rate, "A flat price for a card-hour, such as 2.50");
  add_register_flag(command, flags);
  add_format_flag(command, flags);
  command.footer(
      "It cannot be undone. Late records become corrections in the first open month.\n\nExample:\n "
      " gputally bill close 2026-03");
}

constexpr auto kBillCommands = std::to_array<Subcommand>(
    {{"trace", "List the jobs, cards, times and rates behind the charges", define_trace, run_trace},
     {"close", "Freeze a month's statements", define_close, run_close}});

void define_bill(CLI::App& command, Flags& flags) {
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

void add_log_flags(CLI::App& command, Flags& flags, const std::string& where_help) {
  FlagGroup group(command, "Options");
  group.add("--where", "KEY=VALUE", flags.where, where_help);
  group.add("--format", "table|json|csv", flags.format, "(default: table)")
      ->check(one_of({"table", "json", "csv"}));
}

void define_exempt(CLI::App& command, Flags& flags) {
  command.add_option("job", flags.job, "Slurm's job id, or a pod's name")->type_name("");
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

void define_log(CLI::App& command, Flags& flags) {
  add_log_flags(command, flags, "Keep only this, as in job=41; repeat it for more");
  FlagGroup(command, "Options")
      .add("--top", "N", flags.top, "Show the last N, or all for 0 (default: 25 in a table)")
      ->check(CLI::Range(0, INT_MAX).description(""));
  add_range_flags(command, flags, "Range (default: all of the log)");
  command.footer("Example:\n  gputally reclaim log --where job=41 --format json");
}

void define_resume(CLI::App& command, Flags& flags) {
  add_format_flag(command, flags);
  command.footer("Example:\n  gputally reclaim resume");
}

constexpr auto kReclaimCommands = std::to_array<Subcommand>(
    {{"exempt", "Keep a job or a team from being released, for a time", define_exempt, run_exempt},
     {"log", "Show every decision, with its evidence", define_log, run_log},
     {"resume", "Go on after the breaker has tripped", define_resume, run_resume}});

void define_reclaim(CLI::App& command, Flags& flags) {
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

void define_plan(CLI::App& command, Flags& flags) {
  add_commands(command, kPlans, flags);
  command.footer("No plan changes anything.\n\nExample:\n  gputally plan replay --last 30d");
}

void define_bench_compare(CLI::App& command, Flags& flags) {
  FlagGroup group(command, "What to show");
  group.add("--where", "KEY=VALUE", flags.where, "Show only this cluster, node, card or gpu_model");
  group.add("--top", "N", flags.top, "Show N of each model, or all for 0 (default: 25 in a table)")
      ->check(CLI::Range(0, INT_MAX).description(""));
  group.add("--format", "table|json|csv", flags.format, "(default: table)")
      ->check(one_of({"table", "json", "csv"}));
  add_range_flags(command, flags, "Range (default: all the results)");
  command.footer("Example:\n  gputally bench compare --last 90d");
}

constexpr auto kBenchCommands =
    std::to_array<Subcommand>({{"compare", "Rank cards among their peers, and against their past",
                                define_bench_compare, run_bench_compare}});

void define_bench(CLI::App& command, Flags& flags) {
  FlagGroup group(command, "What to measure");
  group.add("--device", "gpu|cpu", flags.device, "(default: gpu)")->check(one_of({"gpu", "cpu"}));
  group.add("--gpu", "N,...", flags.gpus, "These cards (default: all, at once)");
  group.add("--duration", "LENGTH", flags.duration,
            "The window of each test; a long one is a soak test (default: 30s, or 5s for the suite "
            "on a CPU)");
  group.add("--only", "TEST,...", flags.only, "Just these tests, with no scores");
  group
      .add("--width", "N", flags.width,
           "Of the matrices and the model (default: 4096, or 512 on a CPU)")
      ->check(CLI::Range(32, 16'384).description(""));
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

void define_check(CLI::App& command, Flags& flags) {
  add_format_flag(command, flags);
  command.footer("It exits with 1 if anything is damaged.\n\nExample:\n  gputally store check");
}

void define_backup(CLI::App& command, Flags& flags) {
  command.add_option("folder,-o,--output", flags.folder, "A new folder")
      ->required()
      ->type_name("FOLDER");
  command.footer(
      "A server may go on meanwhile. The copy is a store.\n\nExample:\n  gputally store backup "
      "/backup/gputally-monday");
}

void define_copy(CLI::App& command, Flags& flags) {
  command.add_option("to", flags.folder, "A new database on a cluster, or a new folder")
      ->required()
      ->type_name("STORE");
  command.footer(
      "This store stays as it is.\n\nExample:\n  gputally store copy clickhouse://ch1/gputally");
}

void define_rebuild(CLI::App& command, Flags& flags) {
  FlagGroup(command, "Options")
      .add("--into", "FOLDER", flags.folder,
           "Make a new store of the records that can be read, and leave this one as it is");
  command.footer("Examples:\n  gputally store rebuild\n  gputally store rebuild --into mended");
}

constexpr auto kStoreCommands = std::to_array<Subcommand>(
    {{"check", "Read all of the store, and say what is damaged", define_check, run_check},
     {"backup", "Copy all of the store to a folder", define_backup, run_backup},
     {"copy", "Copy all of the store to a ClickHouse cluster, or back", define_copy, run_backup},
     {"rebuild", "Derive the ledger again from the records", define_rebuild, run_rebuild}});

void define_store(CLI::App& command, Flags& flags) {
  add_commands(command, kStoreCommands, flags);
  command.footer("Example:\n  gputally store check");
}

void define_completion(CLI::App& command, Flags& flags) {
  command.add_option("shell", flags.shell, "")
      ->required()
      ->type_name("bash|zsh|fish")
      ->check(one_of({"bash", "zsh", "fish"}));
  command.footer("Example:\n  source <(gputally completion bash)");
}

void define_manual(CLI::App& command, Flags& /*flags*/) {
  command.footer("Example:\n  gputally manual | man -l -");
}

CommandHelp help_of(const CLI::App& parser, const std::string& path) {
  CommandHelp help{path, parser.get_description(), parser.get_footer()};
  for (const CLI::Option* option : parser.get_options()) {
    OptionHelp& one = help.options.emplace_back(
        OptionHelp{{},
                   option->get_items_expected_max() == 0 ? "" : option->get_type_name(),
                   option->get_description()});
    for (const std::string& name : option->get_snames()) one.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) one.names.push_back("--" + name);
    if (one.names.empty()) one.names.push_back(option->get_name(true));
  }
  for (const CLI::App* inner : parser.get_subcommands({}))
    help.commands.push_back(help_of(*inner, path + " " + inner->get_name()));
  return help;
}

// "plan replay ", or as much of it as was given.
std::string chosen_in(const CLI::App& parser) {
  std::string words;
  for (auto chosen = parser.get_subcommands(); !chosen.empty();
       chosen = chosen.front()->get_subcommands())
    words += chosen.front()->get_name() + " ";
  return words;
}

constexpr auto kCommands = std::to_array<Subcommand>({
    {"import", "Add files, a Prometheus or Slurm's history to the store", define_import,
     run_import},
    {"report", "Show where every GPU-hour went", define_report, run_report},
    {"findings", "Name the causes, with evidence and a next step", define_findings, run_findings},
    {"job", "Show one job: its timeline, throughput and verdict", define_job, run_job},
    {"quadrants", "Place jobs and workloads by how busy and how full", define_quadrants,
     run_quadrants},
    {"plan", "Rehearse a change on the fleet's history: sharing, replay, capacity", define_plan,
     nullptr},
    {"owners", "Show who owns each team's cards, why, and until when", define_owners, run_owners},
    {"bill", "Make statements, trace their charges, and close a month", define_bill, run_bill},
    {"reclaim", "Warn idle jobs, and give their cards back to the queue", define_reclaim,
     run_reclaim},
    {"digest", "Sum up each owner's week", define_digest, run_digest},
    {"bench", "Measure sustained throughput, and compare cards by it", define_bench, run_bench},
    {"top", "Watch the cards of this machine, or of a fleet", define_top, run_top},
    {"run", "Run a command, and report on the cards that it used", define_run, run_run},
    {"agent", "Collect this node's cards for a server", define_agent, run_agent},
    {"serve", "Keep the books current, and serve them", define_serve, run_serve},
    {"doctor", "Try each source, and say what is missing", define_doctor, run_doctor},
    {"export", "Write all of the store's records as CSV tables", define_export, run_export},
    {"store", "Check, back up, copy or rebuild the store", define_store, nullptr},
    {"demo", "Report on a simulated fleet", define_demo, run_demo},
    {"simulate", "Write a simulated fleet's files, with its true hours", define_simulate,
     run_simulate},
    {"completion", "Print a shell's completions", define_completion, nullptr},
    {"manual", "Print the man page", define_manual, nullptr},
});

int run(int argc, char** argv) {
  CLI::App app("gputally tells where every GPU-hour went.", "gputally");
  app.set_version_flag("--version", "gputally " GPUTALLY_VERSION);

  app.footer("`gputally COMMAND --help` has each one's flags.\n\nExample:\n  gputally demo");
  Flags flags;
  // Defining every command's flags would take a third of a report's time.
  const auto* const chosen = std::ranges::find_if(kCommands, [&](const Subcommand& command) {
    return argc > 1 && command.name == std::string_view(argv[1]) &&
           !is_one_of(argv[1], {"completion", "manual"});
  });
  add_commands(
      app,
      chosen == kCommands.end() ? std::span<const Subcommand>(kCommands) : std::span(chosen, 1),
      flags);
  // All that follows -- is the command's own, whatever it looks like.
  if (argc > 1 && is_one_of(argv[1], {"run", "bench"})) {
    char** const mark = std::find(argv, argv + argc, std::string_view("--"));
    const bool needs_one = std::string_view(argv[1]) == "run" || mark != argv + argc;
    if (needs_one && mark + 1 >= argv + argc && !std::any_of(argv, mark, [](std::string_view word) {
          return word == "-h" || word == "--help";
        }))
      refuse_without_command(argv[1]);
    flags.command.assign(std::min(mark + 1, argv + argc), argv + argc);
    argc = static_cast<int>(mark - argv);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what(), "see `gputally " + chosen_in(app) + "--help`");
  }
  if (flags.run != nullptr) return flags.run(flags);
  if (is_one_of(chosen_in(app), {"completion ", "manual "})) {
    const CommandHelp help = help_of(app, "gputally");
    print_result(flags.shell.empty() ? man_page(help, GPUTALLY_VERSION)
                                     : completion(help, flags.shell));
    return EXIT_SUCCESS;
  }
  std::cerr << app.help();
  return kWrongUsage;
}

}  // namespace
}  // namespace gputally

int main(int argc, char** argv) {
  // A limit on file size is then a failed write, which is reported, rather than a sudden end.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  gputally::keep_freed_memory();
  int status = EXIT_FAILURE;
  try {
    status = gputally::run(argc, argv);
  } catch (const gputally::UsageError& error) {
    gputally::print_error(error);
    status = gputally::kWrongUsage;
  } catch (const gputally::Error& error) {
    gputally::print_error(error);
  } catch (const std::exception& error) {
    gputally::print_error(gputally::Error(error.what()));
  }
  // The threads of live sources are still at work, and must not meet static destructors.
  std::cout.flush();
  std::_Exit(status);
}
