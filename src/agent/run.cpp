#include "agent/run.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "agent/collector.h"
#include "base/child.h"
#include "base/console.h"
#include "base/no_destructor.h"
#include "base/text.h"
#include "features/job/job.h"
#include "features/operation.h"
#include "features/report/report.h"
#include "ingest/up_to_date.h"
#include "render/screen.h"
#include "render/text.h"
#include "store/live_writer.h"

namespace gputally {

namespace fs = std::filesystem;

namespace {

// Short enough to see a process that lives for a second.
constexpr Duration kTick{250};
constexpr Duration kWindow = kSecond;
constexpr std::size_t kRowsInMemory = 20'000;
constexpr int kDeepestTree = 256;
constexpr Duration kShortestFinding = 15 * kSecond;

// Tells the command's processes from the others.
class Tree {
 public:
  Tree(fs::path root, std::string job) : root_(std::move(root)), occupant_{.job = std::move(job)} {
    if (const auto facts = facts_of_process(root_, getpid())) occupant_.user = facts->user;
    // Linux gives this number to the host's PID namespace.
    std::error_code unknown;
    in_container_ = fs::read_symlink(root_ / "proc/self/ns/pid", unknown) != "pid:[4026531836]";
  }

  std::optional<Occupant> claim(int pid) {
    if (!started) return std::nullopt;
    std::optional<ProcessFacts> facts = facts_of_process(root_, pid);
    // The driver reports the host's PIDs, which are not visible in a container.
    if (!facts && in_container_) {
      guessed = true;
      return occupant_;
    }
    for (int depth = 0; facts && depth < kDeepestTree; ++depth) {
      if (facts->parent == getpid()) return occupant_;
      facts = facts_of_process(root_, facts->parent);
    }
    return std::nullopt;
  }

  [[nodiscard]] const Occupant& occupant() const { return occupant_; }

  std::atomic<bool> started = false;
  std::atomic<bool> guessed = false;

 private:
  fs::path root_;
  Occupant occupant_;
  bool in_container_ = false;
};

// Keeps the readings of a run in a temporary store.
class Recording {
 public:
  explicit Recording(Occupant ours) : ours_(std::move(ours)) {}

  void add(Batch batch) {
    for (const Samples& samples : batch.samples) {
      const Series& series = samples.series;
      if (series.label().empty()) continue;
      const Series device{.node = series.node,
                          .gpu = series.gpu,
                          .uuid = series.uuid,
                          .instance = series.instance,
                          .mig_profile = series.mig_profile,
                          .cluster = series.cluster};
      (series.job == ours_.job ? used_ : used_by_others_).insert(device);
    }
    rows_ += batch.samples.size();
    waiting_.push_back(std::move(batch));
    if (rows_ > kRowsInMemory) write();
  }

  // Absent if the command used no GPU.
  std::optional<JobReport> report(const Config& config, Span span, const std::string& state) {
    if (used_.empty()) return std::nullopt;
    // If the command shared none of its GPUs, record it as a job that held them for the whole run.
    const bool shared = std::ranges::any_of(
        used_, [&](const Series& device) { return used_by_others_.contains(device); });
    Batch records;
    for (const Series& device : shared ? std::set<Series>{} : used_)
      records.jobs.push_back({.job = ours_.job,
                              .start = span.from,
                              .end = span.to,
                              .node = device.node,
                              .gpu = device.gpu,
                              .uuid = device.uuid,
                              .instance = device.instance,
                              .mig_profile = device.mig_profile,
                              .state = state,
                              .user = ours_.user,
                              .snapshot = true,
                              .cluster = device.cluster,
                              .source = std::string(kAgentSource)});
    waiting_.push_back(std::move(records));
    write();
    bring_up_to_date(store_, config);
    JobReport report = make_job_report(*store_.snapshot(), config,
                                       {ours_.job, {.zone = config.zone, .terms = config.terms()}});
    if (shared)
      report.warnings.emplace_back(
          "others used its GPUs too, so it is given its own use and an equal part of the idle "
          "time, while it had a process there");
    return report;
  }

 private:
  void write() {
    LiveWriter writer(store_);
    for (const Batch& batch : std::exchange(waiting_, {})) batch.add_to(writer);
    writer.commit();
    rows_ = 0;
  }

  Occupant ours_;
  Store store_;
  std::vector<Batch> waiting_;
  std::size_t rows_ = 0;
  std::set<Series> used_;
  std::set<Series> used_by_others_;
};

// The rules' default durations suit jobs that run for hours. Shorten them, so that a problem that
// lasts half of this run is reported.
Thresholds fitted(Thresholds limits, Duration run) {
  for (Duration* length : {&limits.shortest, &limits.slow_start_after, &limits.hoarding_after,
                           &limits.unused_cards_after, &limits.hang_after})
    *length = std::min(*length, std::max(run / 2, kShortestFinding));
  return limits;
}

std::string render_books(const Totals& totals) {
  TextTable table("lrr");
  table.add({"", "GPU time", "share"});
  const Amount allocated = totals.figures.allocated();
  for (const Account& account : accounts()) {
    const bool of_used = is_one_of(account.name, {"productive", "underfilled", "ungraded"});
    if (!of_used && !is_one_of(account.name, {"allocated", "unmeasured", "idle", "used"})) continue;
    const Amount amount = account.amount(totals);
    if (amount > 0)
      table.add({std::string(of_used                       ? 4
                             : account.name == "allocated" ? 0
                                                           : 2,
                             ' ') +
                     std::string(account.name),
                 format_length(Duration{static_cast<std::int64_t>(amount / kWholeCard)}),
                 percent(to_hours(amount) / to_hours(allocated))});
  }
  if (const auto energy = energy_kwh(totals))
    table.add({"energy", with_prefix(1000 * *energy, "Wh"), ""});
  Screen screen(false);
  screen.add();
  screen.add_with_header(table);
  return screen.text();
}

void print_report(const JobReport& report, const RunRequest& request,
                  std::optional<FileWriter>& file) {
  const std::string text =
      request.json
          ? render(report, {.warnings = report.warnings})
          : render_table(report, {.colour = request.output.empty() && asides_take_colour()}) +
                render_books(report.placed.totals);
  if (file) {
    file->write(text);
    file->finish();
  } else if (request.output == "-") {
    print_result(text);
  } else {
    print_aside(request.json ? text : "\n" + text);
  }
  if (!request.json) std::ranges::for_each(report.warnings, print_warning);
}

}  // namespace

void run_and_report(Config config, CollectorOptions options, const RunRequest& request) {
  // A site's ledger settings describe its fleet, and do not apply to this run.
  config.ledger = {};
  Child child;
  std::optional<FileWriter> file;
  if (!request.output.empty() && request.output != "-") file.emplace(request.output);
  auto& tree = never_destroyed<Tree>(
      options.host_root, to_utf8(fs::path(request.command.front()).filename().string()));
  Recording recording(tree.occupant());
  options.tick = kTick;
  options.closes_idle_cards = false;
  options.window = kWindow;
  options.claim = [&tree](int pid) { return tree.claim(pid); };
  auto& workers = never_destroyed<Workers>();
  auto& collector = never_destroyed<Collector>(options, workers);

  tree.started = true;
  const Time start = clock_now();
  if (const int error = child.start(request.command); error != 0) {
    print_error(Error(fmt::format("cannot run {}: {}", quote(request.command.front()),
                                  std::generic_category().message(error)),
                      "check its name, and that it may be run"));
    file.reset();
    std::_Exit(error == ENOENT ? 127 : 126);
  }

  // Even if collecting fails, the command runs to its end and its exit status is kept.
  std::optional<int> status;
  try {
    while (!(status = child.wait(kWindow))) recording.add(collector.take());
    const Time end = clock_now();
    if (collector.has_cards()) std::this_thread::sleep_until(ceil_to(end, kTick) + kTick / 4);
    recording.add(collector.take(true));
    config.rules = fitted(config.rules, end - start);
    if (std::optional<JobReport> report = recording.report(config, {start, end},
                                                           *status == 0           ? "COMPLETED"
                                                           : WIFSIGNALED(*status) ? "CANCELLED"
                                                                                  : "FAILED")) {
      if (tree.guessed)
        report->warnings.emplace_back(
            "this container hides which process is whose, so each that started on a GPU meanwhile "
            "is taken for the command's");
      print_report(*report, request, file);
    } else {
      print_note(fmt::format("gputally: {}", collector.has_cards()
                                                 ? "none of its processes was seen on a GPU"
                                                 : Collector::why_no_cards(workers).what()));
      // Overwrite the file, so that an earlier run's report is not taken for this run's.
      if (file) file->finish();
    }
  } catch (const std::exception& error) {
    print_warning(fmt::format("there is no report: {}", error.what()));
  }
  while (!status) status = child.wait(kHour);
  file.reset();
  Child::end_like(*status);
}

}  // namespace gputally
