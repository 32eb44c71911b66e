#pragma once

// The jobs that ever waited in a queue. Only one day's are in memory at a time.

#include <functional>
#include <map>

#include "ledger/submissions.h"
#include "store/sqlite.h"

namespace gputally {

class Waits {
 public:
  struct Wait {
    Time until;
    std::string job;  // Packed, it takes a fifth of the room, and most days need no more.
  };
  // In the order in which they were added.
  using Day = std::map<std::int64_t, Wait>;

  Waits();

  void add(const std::string& cluster, const Submission& job);
  void forget(const std::string& cluster);

  // Calls `visit` for each of some whole UTC days, with the jobs that waited in it.
  void for_each_day(const std::string& cluster, Span days,
                    const std::function<void(Span, const Day&)>& visit);
  static std::vector<Submission> jobs_of(const Day& day);

 private:
  Database scratch_;
  std::int64_t count_ = 0;
};

}  // namespace gputally
