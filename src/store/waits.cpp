#include "store/waits.h"

#include <map>
#include <utility>

#include "store/archive.h"

namespace gputally {

WaitsByDay::WaitsByDay()
    : scratch_(open_scratch(R"sql(
CREATE TABLE waits (
  day INTEGER, number INTEGER, until INTEGER, job BLOB, PRIMARY KEY (day, number)) WITHOUT ROWID;
)sql")) {}

void WaitsByDay::add(Submission job) {
  if (job.wait.empty()) return;
  if (job.run) job.run = Span{};
  job.open = false;
  std::string packed;
  pack_into(packed, job);
  scratch_.run("INSERT INTO waits VALUES (?, ?, ?, ?)", floor_to(job.wait.from, kDay), count_++,
               job.wait.to, Blob{packed});
}

void WaitsByDay::for_each_day(Span days,
                              const std::function<void(Span, std::vector<Submission>)>& visit) {
  Statement rows =
      scratch_.query("SELECT day, number, job FROM waits WHERE until > ? ORDER BY day", days.from);
  bool more = rows.next();
  std::map<std::int64_t, Submission> waiting;
  for (Time day = days.from; day < days.to; day += kDay) {
    for (; more && rows.get<Time>(0) <= day; more = rows.next()) {
      std::string_view bytes = rows.get<Blob>(2).bytes;
      unpack_from(bytes, waiting[rows.get<std::int64_t>(1)]);
    }
    const Time end = day + kDay;
    std::vector<Submission> jobs;
    jobs.reserve(waiting.size());
    for (const auto& [number, job] : waiting) {
      jobs.push_back(job);
      if (!job.run && job.wait.to >= end) jobs.back().wait.to = kDistantFuture;
    }
    std::erase_if(waiting, [end](const auto& wait) { return wait.second.wait.to <= end; });
    visit({day, end}, std::move(jobs));
  }
}

}  // namespace gputally
