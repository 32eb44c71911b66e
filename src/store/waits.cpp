#include "store/waits.h"

#include "store/archive.h"

namespace gputally {

Waits::Waits()
    : scratch_(open_scratch(R"sql(
CREATE TABLE waits (
  cluster TEXT, day INTEGER, number INTEGER, until INTEGER, job BLOB,
  PRIMARY KEY (cluster, day, number)) WITHOUT ROWID;
)sql")) {}

void Waits::add(const std::string& cluster, const Submission& job) {
  if (job.wait.empty()) return;
  std::string packed;
  pack_into(packed, job);
  scratch_.run("INSERT INTO waits VALUES (?, ?, ?, ?, ?)", cluster, floor_to(job.wait.from, kDay),
               count_++, job.wait.to, Blob{packed});
}

void Waits::forget(const std::string& cluster) {
  scratch_.run("DELETE FROM waits WHERE cluster = ?", cluster);
}

void Waits::for_each_day(const std::string& cluster, Span days,
                         const std::function<void(Span, const Day&)>& visit) {
  Statement rows = scratch_.query(
      "SELECT day, number, until, job FROM waits WHERE cluster = ? AND until > ? ORDER BY day",
      cluster, days.from);
  bool more = rows.next();
  Day waiting;
  for (Time day = days.from; day < days.to; day += kDay) {
    std::erase_if(waiting, [&](const auto& wait) { return wait.second.until <= day; });
    for (; more && rows.get<Time>(0) <= day; more = rows.next())
      waiting[rows.get<std::int64_t>(1)] = {rows.get<Time>(2), rows.get<std::string>(3)};
    visit({day, day + kDay}, waiting);
  }
}

std::vector<Submission> Waits::jobs_of(const Day& day) {
  std::vector<Submission> jobs;
  jobs.reserve(day.size());
  for (const auto& [number, wait] : day) {
    std::string_view bytes = wait.job;
    unpack_from(bytes, jobs.emplace_back());
  }
  return jobs;
}

}  // namespace gputally
