#pragma once

// The jobs that waited in a queue. Only one day's are in memory at a time.

#include <functional>

#include "ledger/submissions.h"
#include "store/sqlite.h"

namespace gputally {

class WaitsByDay {
 public:
  WaitsByDay();

  void add(Submission job);

  // Calls `visit` for each of some whole UTC days, with the jobs that waited in it. They stay the
  // same when a job is only seen again later, whether it runs or still waits.
  void for_each_day(Span days, const std::function<void(Span, std::vector<Submission>)>& visit);

 private:
  Database scratch_;
  std::int64_t count_ = 0;
};

}  // namespace gputally
