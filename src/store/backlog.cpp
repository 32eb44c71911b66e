#include "store/backlog.h"

namespace gputally {

Backlog::Backlog()
    : scratch_(open_scratch(R"sql(
CREATE TABLE subjects (job TEXT, node INTEGER, PRIMARY KEY (job, node)) WITHOUT ROWID;
CREATE TABLE gangs (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE days (node INTEGER, day INTEGER, PRIMARY KEY (node, day)) WITHOUT ROWID;
CREATE TABLE line (
  first_node INTEGER, since INTEGER, job TEXT, node INTEGER,
  PRIMARY KEY (first_node, since, job, node)) WITHOUT ROWID;
)sql")) {}

void Backlog::add(const Subject& subject) {
  scratch_.run("INSERT OR IGNORE INTO subjects VALUES (?, ?)", subject.job, subject.node);
}

void Backlog::add_gang(const std::string& gang) {
  if (!gang.empty()) scratch_.run("INSERT OR IGNORE INTO gangs VALUES (?)", gang);
}

void Backlog::add_day(std::int64_t node, Time day) {
  scratch_.run("INSERT OR IGNORE INTO days VALUES (?, ?)", node, day);
}

void Backlog::for_each_gang(const std::function<void(const std::string&)>& visit) {
  for (Statement rows = scratch_.query("SELECT name FROM gangs"); rows.next();)
    visit(rows.get<std::string>(0));
}

std::size_t Backlog::line_up(const std::function<Turn(const Subject&)>& turn_of) {
  std::size_t count = 0;
  for (Statement rows = scratch_.query("SELECT job, node FROM subjects"); rows.next(); ++count) {
    const Subject subject{rows.get<std::string>(0), rows.get<std::int64_t>(1)};
    const Turn turn = turn_of(subject);
    scratch_.run("INSERT INTO line VALUES (?, ?, ?, ?)", turn.first_node, turn.from, subject.job,
                 subject.node);
  }
  return count;
}

void Backlog::for_each_in_line(const std::function<void(const Subject&, Turn)>& visit) {
  for (Statement rows =
           scratch_.query("SELECT first_node, since, job, node FROM line ORDER BY 1, 2, 3, 4");
       rows.next();) {
    visit({rows.get<std::string>(2), rows.get<std::int64_t>(3)},
          {rows.get<std::int64_t>(0), rows.get<Time>(1)});
  }
}

void Backlog::take_days_before(std::int64_t node,
                               const std::function<void(std::int64_t, Time)>& visit) {
  for (Statement rows =
           scratch_.query("SELECT node, day FROM days WHERE node < ? ORDER BY node, day", node);
       rows.next();)
    visit(rows.get<std::int64_t>(0), rows.get<Time>(1));
  scratch_.run("DELETE FROM days WHERE node < ?", node);
}

}  // namespace gputally
