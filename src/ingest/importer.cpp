#include "ingest/importer.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/console.h"
#include "base/hash.h"
#include "base/text.h"
#include "derive/derive.h"
#include "derive/retention.h"
#include "formats/read.h"
#include "ingest/removal.h"
#include "ingest/up_to_date.h"
#include "sources/redfish/bmc.h"
#include "sources/slurm/commands.h"
#include "store/import.h"
#include "store/server_lock.h"
#include "store/snapshot.h"

namespace gputally {
namespace {

constexpr std::string_view kPastRetention =
    "if that is past its retention, the samples are gone: Thanos's downsampled ones cannot serve";
namespace fs = std::filesystem;

constexpr Duration kUsualHistory = 30 * kDay;
// A server may not yet have, or may withhold, its newest samples.
constexpr Duration kIngestDelay = kMinute;
constexpr std::string_view kSlurmPrefix = "slurm:";

// Hashes the bytes that are read through it, and shows a progress bar.
class WatchedSource final : public ByteSource {
 public:
  WatchedSource(ByteSource& source, std::string_view name, std::uintmax_t size)
      : source_(source), size_(size), bar_(name) {}

  std::size_t read(std::span<char> buffer) override {
    const std::size_t count = source_.read(buffer);
    digest_.add({buffer.data(), count});
    done_ += count;
    size_ > 0 ? bar_.show(static_cast<double>(done_) / static_cast<double>(size_))
              : bar_.show_bytes(done_);
    return count;
  }
  [[nodiscard]] std::string digest() const { return digest_.hex(); }

 private:
  ByteSource& source_;
  std::uintmax_t size_;
  std::uintmax_t done_ = 0;
  StreamHash digest_;
  ProgressBar bar_;
};

// The text is equal for two sets of flags that read an input in the same way.
std::string describe(const ReadOptions& options) {
  std::string text = fmt::format(
      "tz={} cluster={} node={} start={} interval={} columns={} metric={} dates={} decimal={}",
      options.zone.name(), options.cluster, options.node,
      options.start ? format_time(*options.start) : "",
      options.interval.value_or(Duration{}).count(), join(options.columns, ","),
      options.metric ? info(*options.metric).column : "", static_cast<int>(options.date_order),
      static_cast<int>(options.decimal_mark));
  if (!options.job.empty()) text += " --job=" + options.job;
  for (const auto& [ours, theirs] : options.map) text += fmt::format(" {}={}", ours, theirs);
  return text;
}

std::string describe(const ReadSummary& summary) {
  std::vector<std::string> parts;
  for (const auto& [count, noun] : {std::pair{summary.jobs, "job row"},
                                    {summary.cards, "card row"},
                                    {summary.outages, "outage"},
                                    {summary.signals, "signal"},
                                    {summary.samples, "reading"}}) {
    if (count > 0) parts.push_back(count_of(count, noun));
  }
  return fmt::format("{}, {}", summary.format, parts.empty() ? "no records" : join(parts, ", "));
}

class Importer {
 public:
  Importer(Store& store, const Config& config, const ImportRequest& request)
      : store_(store), config_(config), request_(request) {}

  ImportResult run() && {
    for (const std::string& input : request_.inputs) attempt([&] { import_input(input); });
    return std::move(result_);
  }

 private:
  void attempt(auto&& work) {
    try {
      work();
    } catch (const StoreError&) {
      throw;
    } catch (const Error& error) {
      print_error(error);
      ++result_.failures;
    }
  }

  void warn(const std::string& message) {
    if (!warned_.insert(message).second) return;
    print_warning(message);
    result_.warnings.push_back(message);
  }

  void note(const std::string& message) const {
    if (!request_.quiet) print_note(message);
  }

  void import_input(const std::string& input) {
    std::error_code absent;  // Ignored here: opening the file reports the error.
    if (input.starts_with("http://") || input.starts_with("https://")) {
      import_prometheus(input);
    } else if (input.starts_with(kSlurmPrefix)) {
      import_slurm(input.substr(kSlurmPrefix.size()));
    } else if (is_saved_bmc(input)) {
      import_bmc(input);
    } else if (fs::is_directory(input, absent)) {
      import_folder(input);
    } else {
      import_file(input);
    }
  }

  void import_bmc(const fs::path& folder) {
    Import import(store_, fs::weakly_canonical(folder).string());
    StreamHash digest;
    const ReadSummary summary = read_saved_bmc(folder, request_.options, import, digest);
    const ImportOutcome outcome =
        import.commit({summary.format, digest.hex(), describe(request_.options), request_.now},
                      request_.replace ? Replace::kSameContentOrName : Replace::kNothing);
    for (const std::string& warning : summary.warnings) warn(warning);
    tell_of(folder.string(), summary, outcome);
  }

  void import_folder(const fs::path& folder) {
    std::vector<fs::path> files = files_under(folder);
    bool any_data = false;
    for (const fs::path& tree : entries_of(folder)) {
      if (!is_saved_bmc(tree)) continue;
      any_data = true;
      attempt([&] { import_bmc(tree); });
      std::erase_if(files, [&](const fs::path& file) {
        return file.string().starts_with(tree.string() + "/");
      });
    }
    for (const fs::path& file : files) {
      attempt([&] {
        const bool had_data = std::exchange(any_data, true);
        try {
          std::error_code dangling;
          if (!fs::is_regular_file(file, dangling))
            throw NotData(file.string() + ": it is not a regular file");
          import_file(file);
        } catch (const NotData& reason) {
          warn(fmt::format("passed over {}", reason.what()));
          any_data = had_data;
        }
      });
    }
    if (!any_data)
      throw Error(folder.string() + ": the folder holds no data that we read",
                  "give one of its files by name to see how to read it");
  }

  void import_file(const fs::path& path) {
    FileSource file(path);
    std::error_code no_size;
    const std::uintmax_t size = fs::file_size(path, no_size);
    // A pipe has no name that a later import could share.
    const bool named = path != "-" && !no_size;
    const Replace replace = !request_.replace ? Replace::kNothing
                            : named           ? Replace::kSameContentOrName
                                              : Replace::kSameContent;
    const std::string shown = path == "-" ? "standard input" : path.string();
    import_stream(shown, named ? fs::weakly_canonical(path).string() : shown, file,
                  named ? size : 0, request_.options, replace);
  }

  void import_stream(const std::string& shown, const std::string& name, ByteSource& source,
                     std::uintmax_t size, ReadOptions options, Replace replace) {
    options.now = request_.now;
    Import import(store_, name);
    auto watched = std::make_unique<WatchedSource>(source, shown, size);
    const ReadSummary summary = read_input(shown, *watched, options, import);
    check_nameless(shown, watched->digest(), summary);
    const ImportOutcome outcome = import.commit(
        {summary.format, watched->digest(), describe(options), request_.now}, replace);
    watched.reset();
    for (const std::string& warning : summary.warnings) warn(warning);
    if (replace != Replace::kNothing && outcome.replaced.empty())
      warn(
          shown +
          ": it corrects no earlier import with the same flags and nodes, so nothing was replaced; "
          "`gputally store imports` lists them all");
    if (!outcome.earlier_zone.empty())
      warn(
          fmt::format("{}: it was imported before with times in {}, and counts once; to correct "
                      "its zone, add --replace",
                      shown, outcome.earlier_zone));
    if (outcome.shifted_jobs > 0)
      warn(fmt::format(
          "{}: it repeats {} at other times, so it or an earlier import was read in the wrong time "
          "zone; those count once, at the earlier import's times; import the wrong one again with "
          "--replace --tz ZONE",
          shown, count_of(outcome.shifted_jobs, "stored job")));
    if (outcome.stored && outcome.replaced.empty() && !name.starts_with(kSlurmPrefix))
      warn_of_same_bytes(shown, outcome.same_bytes, target_of_import(describe(options)));
    tell_of(shown, summary, outcome);
  }

  // Logs of several machines that name no node would be merged into one, keeping only the greatest
  // reading at each time.
  void check_nameless(const std::string& shown, const std::string& digest,
                      const ReadSummary& summary) {
    for (const auto& [series, span] : summary.nameless) {
      for (const NamelessLog& other : nameless_[series]) {
        if (other.digest != digest && span.within(other.span).length() > Duration{})
          throw Error(fmt::format("{} and {} name no node, and have the same GPU at the same time",
                                  other.name, shown),
                      "import each with its --node; logs of one machine get the same one");
      }
    }
    for (const auto& [series, span] : summary.nameless)
      nameless_[series].push_back({shown, digest, span});
  }

  void warn_of_same_bytes(const std::string& shown, const std::vector<ImportEntry>& earlier,
                          const ImportTarget& target) {
    if (earlier.empty()) return;
    const bool corrects = std::ranges::any_of(
        earlier, [&](const ImportEntry& one) { return completes(target, one.target()); });
    warn(fmt::format(
        "{}: the same bytes were imported before with other flags, and both count; {}", shown,
        corrects ? "to correct the first, add --replace"
                 : fmt::format("if {} was a mistake, run `gputally store remove {}`",
                               gputally::describe(earlier.back()), earlier.back().id)));
  }

  void tell_of(const std::string& shown, const ReadSummary& summary,
               const ImportOutcome& outcome) const {
    note(fmt::format("{}: {}", shown, outcome.stored ? describe(summary) : "already imported"));
    for (const ImportEntry& earlier : outcome.replaced)
      note("removed the earlier " + gputally::describe(earlier));
  }

  [[nodiscard]] Span span_until(Time latest) const {
    const Time to = std::min(request_.to.value_or(latest), latest);
    return {request_.from.value_or(to - kUsualHistory), to};
  }

  void import_slurm(const std::string& cluster) {
    ReadOptions options = request_.options;
    options.zone = Zone();
    if (options.cluster.empty()) options.cluster = cluster;
    const auto import_output = [&](CommandLine command) {
      const std::string program = command.arguments.front();
      CommandSource output(std::move(command));
      import_stream(program, fmt::format("{}{} {}", kSlurmPrefix, cluster, program), output, 0,
                    options, Replace::kNothing);
    };
    const Span span = span_until(request_.now);
    check_nothing_hidden();
    in_allowed_ranges(span, [&](Span part) { import_output(sacct_jobs(cluster, part)); });
    // These commands may fail: jobs alone still give a report, with fewer GPUs and no outages.
    for (CommandLine command : {scontrol_show("nodes", cluster), sacctmgr_events(cluster, span),
                                sacctmgr_reservations(cluster, span)}) {
      try {
        import_output(std::move(command));
      } catch (const StoreError&) {
        throw;
      } catch (const Error& error) {
        warn(fmt::format("{}; installed, unavailable or reserved hours may be too low",
                         error.what()));
      }
    }
  }

  // Each hour is a separate import, so a later run asks only for the missing hours.
  void import_prometheus(const std::string& url) {
    PrometheusOptions options = config_.prometheus;
    if (!config_.token_file.empty()) options.token = trim(read_small_file(config_.token_file));
    PrometheusClient client(url, options);
    const Span span = span_until(request_.now - kIngestDelay);
    const Spans pulled =
        request_.replace
            ? Spans{}
            : clip(pulled_spans(store_, client.name(), request_.options.cluster), span);
    ReadSummary total{.format = "Prometheus"};
    std::vector<ImportEntry> replaced;
    {
      ProgressBar bar(client.name());
      std::vector<Span> hours;
      for (const Span missing : subtract({span}, pulled)) {
        for (Time from = missing.from; from < missing.to; from = floor_to(from, kHour) + kHour)
          hours.push_back(missing.within({from, floor_to(from, kHour) + kHour}));
      }
      client.read_ahead(hours);
      for (const Span hour : hours) {
        pull(client, hour, total, replaced);
        bar.show(ratio_of(hour.from - span.from, span.length()));
      }
    }
    if (pulled.empty() && total.samples + total.jobs + total.cards == 0) {
      throw Error(fmt::format("{}: it has no GPU metrics from {} to {}", client.name(),
                              format_time(span.from), format_time(span.to)),
                  "check the range, and that it scrapes dcgm-exporter, AMD's exporter, "
                  "nvidia_gpu_exporter or kube-state-metrics; " +
                      std::string(kPastRetention));
    }
    const Spans empty =
        subtract({span}, pulled_spans(store_, client.name(), request_.options.cluster));
    if (!empty.empty() && empty.front().from == span.from && empty.front().length() >= kHour)
      warn(fmt::format("{}: it has nothing from {} to {}; {}", client.name(),
                       format_time(span.from), format_time(empty.front().to), kPastRetention));
    for (const std::string& warning : total.warnings) warn(warning);
    const double hours_before = ratio_of(overlap(pulled, span), kHour);
    note(fmt::format(
        "{}: {}{}", client.name(), describe(total),
        pulled.empty() ? "" : fmt::format("; {:.1f} hours were already imported", hours_before)));
    if (!replaced.empty())
      note(fmt::format(
          "removed {} of it, from {} to {}", count_of(std::ssize(replaced), "earlier import"),
          format_time(replaced.front().pulled->from), format_time(replaced.back().pulled->to)));
  }

  void pull(PrometheusClient& client, Span hour, ReadSummary& total,
            std::vector<ImportEntry>& replaced) {
    Import import(store_, client.name());
    const ReadSummary part = client.pull(hour, request_.options, import);
    // Do not record an empty hour. Its data may still arrive, so the next run asks for it again.
    if (part.samples + part.jobs + part.cards == 0) return;
    add_all(replaced, import
                          .commit({.format = part.format,
                                   .options = describe(request_.options),
                                   .imported_at = request_.now,
                                   .pulled = hour},
                                  request_.replace ? Replace::kSameContent : Replace::kNothing)
                          .replaced);
    total.samples += part.samples;
    total.jobs += part.jobs;
    total.cards += part.cards;
    total.outages += part.outages;
    total.signals += part.signals;
    add_all(total.warnings, part.warnings);
  }

  Store& store_;
  const Config& config_;
  const ImportRequest& request_;
  ImportResult result_;
  struct NamelessLog {
    std::string name;
    std::string digest;
    Span span;
  };
  std::map<Series, std::vector<NamelessLog>> nameless_;
  std::set<std::string> warned_;
};

bool is_known_job(Snapshot& snapshot, const std::string& job) {
  return snapshot.knows_job(job) || !snapshot.submissions_of_array(job).empty();
}

}  // namespace

ImportResult import_inputs(Store& store, const Config& config, const ImportRequest& request) {
  store.check_writable();
  check_ledger_version(store);
  Lock lock = store.try_lock();
  if (!lock) {
    print_note("waiting for the store's write lock");
    lock = store.lock();
  }
  ImportResult result = Importer(store, config, request).run();
  if (request.defer) return result;
  // If a server has the store, it derives the ledger and applies retention, under its own settings.
  const bool served = is_kept_by_server(store.folder());
  if (served) lock.reset();
  if (const auto outdated = served ? bring_up_to_date(store, config) : derive_store(store, config))
    print_warning(result.warnings.emplace_back(*outdated));
  if (const std::string& job = request.options.job;
      !job.empty() && result.failures == 0 && !is_known_job(*store.snapshot(), job)) {
    result.warnings.push_back(
        "no record names job " + quote(job) +
        " yet, so its signals meet no GPUs; check the id, or import its jobs");
    print_warning(result.warnings.back());
  }
  if (config.retain_samples && !served) {
    const std::int64_t downsampled =
        apply_retention(store, config.ledger, request.now - *config.retain_samples);
    derive_store(store, config);
    if (downsampled > 0)
      print_note("retention: kept only the quarter-hour means of " +
                 count_of(downsampled, "node-day"));
  }
  return result;
}

}  // namespace gputally
