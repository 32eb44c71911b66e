#pragma once

// The second pass of settling. It is told what the first pass changed, diagnoses what that bears
// on, and puts the causes into the entries.

#include "diagnose/finding.h"
#include "diagnose/thresholds.h"
#include "store/backlog.h"
#include "store/job_reader.h"

namespace gputally {

class Diagnoser {
 public:
  Diagnoser(Database& database, const LedgerSettings& settings, const Thresholds& limits)
      : db_(database), settings_(settings), limits_(limits) {}

  void start_over();

  // The jobs of one start time, or those with none at kDistantPast.
  void replace_submissions(Time start, const std::vector<Submission>& submissions);

  void note_plan(std::int64_t node, const Plan& plan, const std::vector<Trace>& traces);

  // For each day whose entries are posted again, from this plan, or deleted.
  void note_day(std::int64_t node, Span day, const Plan& plan, std::optional<Profile> profile);
  void forget_day(std::int64_t node, Time day);
  void forget_node(std::int64_t node);

  // Returns the days whose entries it changed.
  std::set<Time> finish(const std::function<void(std::size_t, std::size_t)>& progress);

 private:
  void mark(std::int64_t node, const std::string& job) {
    backlog_.add({job, job.empty() ? node : 0});
  }
  void mark_stays(std::int64_t node, Span span);
  void mark_days(std::int64_t node, Span span);
  void mark_what_signals_touch(const JobReader& reader);
  void diagnose(const Subject& subject, JobReader& reader);
  std::vector<Finding> diagnose_cards(std::int64_t id, const Node& node);

  Database& db_;
  const LedgerSettings& settings_;
  const Thresholds& limits_;
  Backlog backlog_;
};

// Whether the diagnosis includes every signal, under these thresholds.
bool is_diagnosed(Database& database, const Thresholds& limits);

}  // namespace gputally
