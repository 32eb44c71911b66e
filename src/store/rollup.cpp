#include "store/rollup.h"

#include "ledger/entries.h"
#include "store/archive.h"

namespace gputally {

void roll_up(Database& database, Time day) {
  std::map<Line, Figures> sums;
  for (Statement rows = database.query("SELECT totals FROM node_days WHERE day = ?", day);
       rows.next();) {
    const auto page = unpack<Page>(rows.get<Blob>(0).bytes);
    for (const Entry& entry : page.entries)
      sums[rollup_line(page.lines[entry.line])].add(entry.figures);
  }

  database.run("DELETE FROM rollup_hours WHERE day = ?", day);
  Statement insert = database.query(
      "INSERT INTO rollup_hours VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  Page page;
  for (const auto& [line, figures] : sums) {
    page.entries.push_back({.line = page.lines.size(), .from = day, .figures = figures});
    page.lines.push_back(line);
    if (line.tenure == Tenure::kUnheld) continue;
    const Holder& holder = line.holder;
    insert.with(day, line.place.cluster, holder.pool, line.place.gpu_model, holder.tenant,
                holder.project, holder.user, holder.job_class, holder.state,
                std::string(kGradeNames[static_cast<std::size_t>(line.grade)]));
    for (const Figure leaf : {Figure::kUnmeasured, Figure::kIdle, Figure::kProductive,
                              Figure::kUnderfilled, Figure::kUngraded}) {
      insert.bind(to_hours(figures[leaf]));
    }
    insert.next();
  }
  database.run("INSERT OR REPLACE INTO rollup VALUES (?, ?)", day, Blob{pack(page)});
}

}  // namespace gputally
