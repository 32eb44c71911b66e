#include "ledger/entries.h"

namespace gputally {

Page total_by_line(const Page& page, Time day) {
  Page totals{.lines = page.lines};
  for (std::size_t line = 0; line < page.lines.size(); ++line)
    totals.entries.push_back({.line = line, .from = day});
  for (const Entry& entry : page.entries)
    totals.entries[entry.line].figures.add(entry.figures, entry.quarters);
  return totals;
}

Line rollup_line(Line line) {
  line.place.node.clear();
  line.place.card.reset();
  line.holder.job.clear();
  line.holder.workload.clear();
  return line;
}

}  // namespace gputally
