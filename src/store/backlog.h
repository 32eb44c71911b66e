#pragma once

// What the diagnosis has still to do. After a first import that is every job of the fleet's
// history, so it is kept out of memory.

#include <functional>

#include "store/job_reader.h"

namespace gputally {

class Backlog {
 public:
  // A subject's place in the line.
  struct Turn {
    std::int64_t first_node = 0;
    Time from;
  };

  Backlog();

  // Each of these counts once, however often it is added.
  void add(const Subject& subject);
  void add_gang(const std::string& gang);
  void add_day(std::int64_t node, Time day);

  void for_each_gang(const std::function<void(const std::string&)>& visit);

  // Puts the subjects in order, and returns how many there are.
  std::size_t line_up(const std::function<Turn(const Subject&)>& turn_of);
  void for_each_in_line(const std::function<void(const Subject&, Turn)>& visit);

  // Visits the days of the nodes before this one, and forgets them.
  void take_days_before(std::int64_t node, const std::function<void(std::int64_t, Time)>& visit);

 private:
  Database scratch_;
};

}  // namespace gputally
