#include "cli/commands.h"

#include <fmt/core.h>

#include "app/console.h"
#include "app/export.h"
#include "app/report.h"
#include "app/simulation.h"
#include "connect/files.h"
#include "core/text.h"

namespace gputally {
namespace {

Time now() { return std::chrono::ceil<std::chrono::seconds>(std::chrono::system_clock::now()); }

std::size_t groups_to_show(const Flags& flags, const Query& query) {
  constexpr std::size_t kUsual = 25;
  const bool by_time =
      std::ranges::all_of(query.by, [](const Key* key) { return key->period.has_value(); });
  if (flags.top > 0) return static_cast<std::size_t>(flags.top);
  return flags.top == 0 || by_time || flags.format != "table"
             ? std::numeric_limits<std::size_t>::max()
             : kUsual;
}

// `earlier` are warnings that have been printed, and belong in the report too.
void print_report(Store& store, const Config& config, const Query& query, const Flags& flags,
                  const std::vector<std::string>& earlier) {
  Report report = make_report(store, config, query, now());
  const std::vector<std::string> fresh = report.warnings;
  report.warnings.insert(report.warnings.begin(), earlier.begin(), earlier.end());
  const std::size_t most = groups_to_show(flags, query);
  if (flags.format == "table") {
    print_result(render_table(report, most, results_take_colour()));
  } else {
    report.books.groups.resize(std::min(most, report.books.groups.size()));
    print_result(flags.format == "json" ? render_json(report) : render_csv(report));
  }
  std::ranges::for_each(fresh, print_warning);
}

int report_on_inputs(const Flags& flags, Config config, ImportRequest request, const Query& query,
                     std::vector<std::string> warnings) {
  config.retain_samples.reset();
  request.quiet = true;
  Store store;
  const ImportResult result = import_inputs(store, config, request);
  // A report on some of the inputs would look like one on all of them.
  if (result.failures > 0) return EXIT_FAILURE;
  add_all(warnings, result.warnings);
  print_report(store, config, query, flags, warnings);
  return EXIT_SUCCESS;
}

std::string describe(const Fleet& fleet) {
  const FleetOptions& options = fleet.options;
  return fmt::format("a simulated fleet of {} and {}, seed {}",
                     count_of(std::int64_t{options.nodes} * options.cards_per_node, "card"),
                     count_of(std::ssize(fleet.jobs), "job"), options.seed);
}

}  // namespace

int run_import(const Flags& flags) {
  const Config config = config_from(flags);
  const ImportRequest request = import_request_from(flags, config, now());
  Store store(config.store, Store::IfAbsent::kCreate);
  return import_inputs(store, config, request).failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run_report(const Flags& flags) {
  const Config config = config_from(flags);
  const Time time = now();
  const Query query = query_from(flags, config, time);
  if (!flags.inputs.empty())
    return report_on_inputs(flags, config, import_request_from(flags, config, time), query, {});
  Store store(config.store, Store::IfAbsent::kFail);
  print_report(store, config, query, flags, {});
  return EXIT_SUCCESS;
}

int run_export(const Flags& flags) {
  Store store(config_from(flags).store, Store::IfAbsent::kFail);
  export_tables(store, flags.folder, flags.force);
  print_note("wrote jobs, cards, outages, signals and samples to " + flags.folder);
  return EXIT_SUCCESS;
}

int run_simulate(const Flags& flags) {
  const Fleet fleet = simulate_fleet(fleet_options_from(flags, config_from(flags)));
  write_simulation(fleet, flags.folder,
                   {.slurm = flags.only != kTablesFolder,
                    .tables = flags.only != kSlurmFolder,
                    .compress = !flags.no_compress});
  print_note(fmt::format("wrote {} to {}", describe(fleet), flags.folder));
  return EXIT_SUCCESS;
}

int run_demo(const Flags& flags) {
  // A site's own settings do not fit a made-up fleet, and its own store must never get one.
  const Config given = config_from(flags);
  const Config config{.zone = flags.tz.empty() ? Zone() : given.zone, .rate = given.rate};
  const Query query = query_from(flags, config, now());
  FleetOptions options = fleet_options_from(flags, config);
  options.interval = kMinute;
  const Fleet fleet = simulate_fleet(options);
  const TemporaryFolder folder;
  write_simulation(fleet, folder.path(), {.tables = false});

  const std::string notice = fmt::format("This is {}: none of it is real.", describe(fleet));
  flags.format == "table" ? print_result(notice + "\n\n") : print_note(notice);
  const ImportRequest request{
      .inputs = {folder.path() / kSlurmFolder}, .quiet = true, .now = now()};
  if (flags.store.empty()) return report_on_inputs(flags, config, request, query, {notice});

  if (std::error_code absent; !std::filesystem::is_empty(flags.store, absent) && !absent) {
    throw Error(flags.store + ": the folder is not empty",
                "the demo's data must not mix with real data; name a new folder");
  }
  Store store(flags.store, Store::IfAbsent::kCreate);
  if (import_inputs(store, config, request).failures > 0) return EXIT_FAILURE;
  print_report(store, config, query, flags, {notice});
  return EXIT_SUCCESS;
}

}  // namespace gputally
