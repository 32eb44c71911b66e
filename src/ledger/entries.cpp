#include "ledger/entries.h"

#include <utility>

namespace gputally {

Page total_by_line(const Page& page, Time day) {
  Page totals{.lines = page.lines};
  for (std::size_t line = 0; line < page.lines.size(); ++line)
    totals.entries.push_back({.line = line, .from = day});
  for (const Entry& entry : page.entries)
    totals.entries[entry.line].figures.add(entry.figures, entry.quarters);
  return totals;
}

Figures unmixed(Figures figures, Mixed mixed) {
  using enum Figure;
  const auto take = [&](std::initializer_list<Figure> some) {
    Amount sum = 0;
    for (const Figure figure : some) sum += std::exchange(figures[figure], 0);
    return sum;
  };
  if (mixed >= Mixed::kPower) take({kMicrojoules, kPowerKnown});
  if (mixed >= Mixed::kActivity) {
    take({kSmActivity, kSmKnown, kMemoryBus, kMemoryBusKnown});
    for (const CauseInfo& cause : kCauses) take({lost_to(cause.cause)});
    figures[kUngraded] += take({kProductive, kUnderfilled});
  }
  if (mixed >= Mixed::kBusyTime) figures[kUnmeasured] += take({kIdle, kUngraded});
  return figures;
}

Line job_line(Line line) {
  line.place.node.clear();
  line.place.card.reset();
  return line;
}

Line rollup_line(Line line) {
  line = job_line(std::move(line));
  line.holder.job.clear();
  line.holder.workload.clear();
  return line;
}

Line project_line(Line line) {
  line = job_line(std::move(line));
  Holder& holder = line.holder;
  holder = {.tenant = holder.tenant, .project = holder.project, .pool = holder.pool};
  return line;
}

}  // namespace gputally
