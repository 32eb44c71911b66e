#include <fmt/core.h>

#include <map>

#include "core/text.h"
#include "simulate/behaviour.h"
#include "simulate/planted.h"
#include "simulate/writers.h"

namespace gputally {
namespace {

struct TrueHours {
  Duration allocated{};
  Duration measured{};
  double used_seconds = 0;

  void add(const Phase& phase, Span span, const Spans& gaps) {
    const Duration watched = span.length() - overlap(gaps, span);
    allocated += span.length();
    measured += watched;
    used_seconds += phase.busy * to_seconds(watched);
  }

  [[nodiscard]] std::string json() const {
    return fmt::format(R"("allocated": {}, "unmeasured": {}, "used": {}, "idle": {})",
                       to_seconds(allocated) / 3600, to_seconds(allocated - measured) / 3600,
                       used_seconds / 3600, (to_seconds(measured) - used_seconds) / 3600);
  }
};

}  // namespace

void write_truth(const Fleet& fleet, const ByteSink& sink) {
  const Span span = fleet.options.span;
  TrueHours total;
  std::map<std::string, TrueHours> projects;
  std::vector<std::string> jobs;
  for (const SimulatedJob& job : fleet.jobs) {
    std::vector<std::string> cards;
    int untouched = 0;
    for (std::size_t i = 0; i < job.cards.size(); ++i) {
      const SimulatedNode& node = fleet.nodes[job.cards[i].node];
      cards.push_back(fmt::format("\"{}:{}\"", node.name, job.cards[i].index));
      const std::vector<Phase> phases = phases_of(job, i);
      untouched += std::ranges::none_of(phases,
                                        [&](const Phase& phase) {
                                          return phase.busy > 0 && phase.span.overlaps(span);
                                        })
                       ? 1
                       : 0;
      for (const Phase& phase : phases) {
        for (TrueHours* hours : {&total, &projects[job.project]})
          hours->add(phase, phase.span.within(span).within(job.span), node.exporter_gaps);
      }
    }
    jobs.push_back(fmt::format(R"("{}": {{"hours": {}, "cards": [{}], "untouched_cards": {}}})",
                               job.id, to_seconds(job.span.within(span).length()) / 3600,
                               join(cards, ", "), untouched));
  }
  Duration installed{};
  Duration unavailable{};
  for (const SimulatedNode& node : fleet.nodes) {
    installed += span.length() * std::ssize(node.uuids);
    unavailable += overlap(node.outages, span) * std::ssize(node.uuids);
  }
  std::vector<std::string> planted;
  for (const Planted& one : planted_in(fleet)) {
    planted.push_back(fmt::format(
        R"({{"rule": "{}", "from": "{}", "to": "{}", "job": "{}", "node": "{}", "pool": "{}"}})",
        one.rule, format_time(one.span.from), format_time(one.span.to), one.job, one.node,
        one.partition));
  }
  std::vector<std::string> by_project;
  by_project.reserve(projects.size());
  for (const auto& [name, hours] : projects)
    by_project.push_back(fmt::format("\"{}\": {{{}}}", name, hours.json()));
  sink(
      fmt::format("{{\"simulated\": true, \"seed\": {}, \"from\": \"{}\", \"to\": \"{}\",\n"
                  " \"gpu_hours\": {{\"installed\": {}, \"unavailable\": {}, {}}},\n \"projects\": "
                  "{{\n  {}}},\n \"jobs\": {{\n  {}}},\n \"planted\": [\n  {}]}}\n",
                  fleet.options.seed, format_time(span.from), format_time(span.to),
                  to_seconds(installed) / 3600, to_seconds(unavailable) / 3600, total.json(),
                  join(by_project, ",\n  "), join(jobs, ",\n  "), join(planted, ",\n  ")));
}

}  // namespace gputally
