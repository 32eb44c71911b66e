// A job for people, on one screen.

#include <fmt/core.h>

#include "app/findings.h"
#include "app/job.h"
#include "app/report.h"
#include "core/statistics.h"
#include "core/text.h"

namespace gputally {
namespace {

enum class Scale : std::uint8_t { kRatio, kPercent, kBytes, kMebibytes, kPlainNumber };

struct TrackStyle {
  std::string_view name;
  std::string_view label;
  Scale scale = Scale::kPlainNumber;
  std::string_view unit;
  bool expected = true;  // Its absence is worth a word.
};

constexpr std::array kStyles = {
    TrackStyle{"busy", "busy", Scale::kRatio},
    TrackStyle{"sm_active", "SM activity", Scale::kRatio},
    TrackStyle{"power_w", "power", Scale::kPlainNumber, "W"},
    TrackStyle{"memory_used_mib", "memory", Scale::kMebibytes, "", false},
    TrackStyle{"temp_c", "temperature", Scale::kPlainNumber, "°C", false},
    TrackStyle{"sm_clock_mhz", "clock", Scale::kPlainNumber, "MHz", false},
    TrackStyle{kNetRx, "network in", Scale::kBytes},
    TrackStyle{kNetTx, "network out", Scale::kBytes, "", false},
    TrackStyle{kDiskRead, "storage reads", Scale::kBytes},
    TrackStyle{kCpuIowait, "I/O wait", Scale::kPercent, "", false},
    TrackStyle{kCpuUtil, "CPU", Scale::kPercent},
    TrackStyle{kStepSeconds, "step time", Scale::kPlainNumber, "s"},
    TrackStyle{kTokenRate, "tokens/s", Scale::kPlainNumber, "", false},
    TrackStyle{kQueueDepth, "queue depth"},
    TrackStyle{kLatency, "latency", Scale::kPlainNumber, "s"},
};

std::string number(double value) {
  return value >= 100 ? with_separators(value, 0)
                      : fmt::format("{:.3g}", std::round(value * 1000) / 1000);
}

std::string text_of(double value, const TrackStyle& style) {
  switch (style.scale) {
    case Scale::kRatio: return format_percent(value);
    case Scale::kPercent: return format_percent(value / 100);
    case Scale::kBytes: return with_prefix(value, "B/s");
    case Scale::kMebibytes: return fmt::format("{:.1f} GiB", value / 1024);
    default: return std::string(trim(fmt::format("{} {}", number(value), style.unit)));
  }
}

// From zero to `top`. A gap is a space.
std::string sparkline(const std::vector<double>& values, double top) {
  constexpr std::array<std::string_view, 9> kLevels = {"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string line;
  for (const double value : values) {
    const double height = top > 0 ? std::clamp(value / top, 0.0, 1.0) : 0;
    line += is_blank(value)
                ? " "
                : kLevels[height < 0.01
                              ? 0
                              : static_cast<std::size_t>(std::max(std::lround(8 * height), 1L))];
  }
  return line;
}

void add_heading(Screen& screen, const JobReport& report) {
  const Holder& holder = report.placed.holder;
  std::vector<std::string> parts = {
      "Job " + holder.job + (holder.workload.empty() ? "" : " (" + holder.workload + ")"),
      owner_of(holder), holder.job_class, holder.state};
  std::erase(parts, "");
  screen.add_paragraph("", join(parts, ", "), kBold);

  parts = {!report.started ? "Not started"
                           : fmt::format("{} ({})", format_span(report.span, report.zone),
                                         format_length(report.span.length()))};
  if (report.waited)
    parts.push_back("waited " + format_length(*report.waited) +
                    (report.reason.empty() ? "" : " (" + report.reason + ")"));
  if (!report.cards.empty()) {
    std::vector<std::string> nodes;
    for (const CardSummary& card : report.cards) nodes.push_back(card.device.node);
    sort_unique(nodes);
    const std::string& model = report.cards.front().device.gpu_model;
    parts.push_back(fmt::format("{} × {} on {}", number(report.speed.cards),
                                model.empty() ? "card" : model, some_of(nodes)));
  }
  screen.add_paragraph("", join(parts, "; "));
}

std::string describe_speed(const Speed& speed) {
  std::vector<std::string> parts;
  if (!is_blank(speed.step_seconds)) parts.push_back(number(speed.step_seconds) + " s a step");
  if (!is_blank(speed.tokens_s)) parts.push_back(number(speed.tokens_s) + " tokens/s");
  if (speed.model_flops_s / speed.cards > 0)
    parts.push_back(with_prefix(speed.model_flops_s / speed.cards, "FLOP/s") + " for each card");
  if (!is_blank(speed.mfu)) {
    constexpr std::array<std::string_view, 3> kBases = {"from the framework's FLOP/s",
                                                        "from parameters and tokens",
                                                        "an estimate from tensor activity"};
    parts.push_back(fmt::format("MFU {} ({})", percent(speed.mfu),
                                kBases[static_cast<std::size_t>(speed.basis)]));
  }
  return parts.empty()
             ? "unknown; add its log or vLLM's metrics with `gputally import FILE --job ID`"
             : join(parts, ", ");
}

std::string describe_norms(const Placed& placed) {
  std::vector<std::string> parts;
  const auto add = [&](const Norm& norm, const std::string& whose) {
    parts.push_back(fmt::format(
        "busy {}{} for {}", percent(norm.busy),
        is_blank(norm.sm_while_busy) ? "" : ", SM " + percent(norm.sm_while_busy), whose));
  };
  if (placed.earlier.runs > 0)
    add(placed.earlier,
        count_of(placed.earlier.runs, "earlier run") + " of " + placed.holder.workload);
  if (placed.peers.runs > 1)
    add(placed.peers, count_of(placed.peers.runs, placed.holder.job_class + " run"));
  return join(parts, "; ");
}

void add_summary(Screen& screen, const JobReport& report) {
  const Totals& totals = report.placed.totals;
  const Figures& figures = totals.figures;
  const auto add = [&](std::string_view label, const std::string& text,
                       std::string_view colour = kPlain) {
    if (!text.empty()) screen.add_paragraph(fmt::format("{:12}", label), text, colour);
  };
  add("Verdict", report.verdict + ": " + report.because, kBold);
  if (report.span.empty()) return;
  add("Throughput", describe_speed(report.speed));
  const int decimals = to_hours(figures.allocated()) < 0.1 ? 4 : 2;
  const auto hours = [&](Amount amount) { return with_separators(to_hours(amount), decimals); };
  if (figures.allocated() > 0) {
    const auto cost = cost_of(figures.allocated(), report.rate);
    add("GPU-hours", fmt::format("{} allocated: {} used, {} idle, {} unmeasured{}",
                                 hours(figures.allocated()), hours(figures.used()),
                                 hours(figures[Figure::kIdle]), hours(figures[Figure::kUnmeasured]),
                                 cost ? "; cost " + with_separators(*cost, 2) : ""));
  }
  if (figures.measured() > 0) {
    constexpr std::array<std::string_view, 4> kBounds = {
        "", "; compute-bound", "; memory-bound",
        "; stalled, with room in its math pipes and memory"};
    add("Quadrant",
        fmt::format("{}: busy {}, SM activity while busy {}{}", name_of(quadrant_of(figures)),
                    percent(busy_share(figures)), percent(sm_while_busy(figures), "unknown"),
                    kBounds[static_cast<std::size_t>(report.placed.bound)]));
  }
  add("Usually", describe_norms(report.placed));
  if (report.odd_card) {
    const CardSummary& card = report.cards[*report.odd_card];
    add("Odd card",
        fmt::format("{}: busy {}{}{}", card.device.text(), percent(card.busy),
                    is_blank(card.watts) ? "" : ", " + number(card.watts) + " W",
                    is_blank(card.clock_mhz) ? "" : ", " + number(card.clock_mhz) + " MHz"));
  }
  for (const Grade grade : {Grade::kInferred, Grade::kApportioned}) {
    if (std::ranges::count(report.cards, grade, &CardSummary::grade) == 0) continue;
    add("Cards",
        grade == Grade::kInferred
            ? "inferred from when they woke and slept, since the records give only a count"
            : "some are not known, so its hours are apportioned and no rule judges them",
        kFaint);
  }
}

void add_timeline(Screen& screen, const JobReport& report) {
  if (report.timeline.empty()) return;
  TextTable table("llrr");
  const std::string pattern = report.span.length() >= kDay           ? "%m-%d %H:%M"
                              : report.span.length() >= 10 * kMinute ? "%H:%M"
                                                                     : "%H:%M:%S";
  const std::string start = report.zone.format(pattern, report.span.from);
  table.add({"",
             fmt::format("{}{:>{}}", start, report.zone.format(pattern, report.span.to),
                         kTimelineColumns - start.size()),
             "mean", "peak"});
  for (const Track& track : report.timeline) {
    const TrackStyle& style = *std::ranges::find(kStyles, track.name, &TrackStyle::name);
    Mean mean;
    for (const double value : track.values) mean.add(value);
    const double peak = quantile(track.values, 1);
    const bool odd = report.odd_card && report.cards[*report.odd_card].device.text() == track.card;
    table.add({track.card.empty() ? std::string(style.label)
                                  : printable(track.card) + (odd ? " busy *" : " busy"),
               sparkline(track.values, style.scale == Scale::kRatio     ? 1
                                       : style.scale == Scale::kPercent ? 100
                                                                        : peak),
               text_of(mean.value(), style), text_of(peak, style)});
  }
  for (const Finding& finding : report.findings) {
    std::string line;
    for (std::size_t at = 0; at < kTimelineColumns; ++at) {
      const Span column = column_of(report.span, at);
      line += column.overlaps(finding.span) || column.contains(finding.span.from) ? "^" : " ";
    }
    if (contains(line, "^")) table.add({finding.rule, line});
  }
  screen.add();
  screen.add_with_header(table);

  std::vector<std::string> missing;
  for (const TrackStyle& style : kStyles) {
    if (style.expected && std::ranges::count(report.timeline, style.name, &Track::name) == 0)
      missing.emplace_back(style.label);
  }
  const auto drawn = std::ranges::count(report.timeline, "busy", &Track::name);
  if (drawn > 0 && drawn < std::ssize(report.cards))
    screen.add(fmt::format("Drawn: {} of its {} cards.", drawn, report.cards.size()), kFaint);
  if (!missing.empty()) screen.add_paragraph("Not collected: ", join(missing, ", ") + ".", kFaint);
}

}  // namespace

std::string render_table(const JobReport& report, bool colour) {
  Screen screen(colour);
  add_heading(screen, report);
  screen.add();
  add_summary(screen, report);
  add_timeline(screen, report);
  for (const Finding& finding : report.findings) {
    screen.add();
    screen.add(fmt::format("{} ({}){}", finding.rule, name_of(finding.severity),
                           finding.lost > 0
                               ? ": " + with_separators(to_hours(finding.lost), 2) + " GPU-hours"
                               : ""),
               colour_of(finding.severity));
    add_details(screen, finding);
  }
  if (!report.other_runs.empty()) {
    screen.add();
    screen.add(fmt::format("This is the latest of {} runs; --to or --where picks another.",
                           report.other_runs.size() + 1),
               kFaint);
  }
  return screen.text();
}

}  // namespace gputally
