// What is running, in the units that are released whole: a job, a gang, or one owner's pods.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/run_activity.h"
#include "ledger/submissions.h"
#include "owners/owners_and_rates.h"
#include "reclaim/audit_entry.h"

namespace gputally {

struct HeldRun {
  Submission record;  // With the register applied to its holder.
  std::optional<RunActivity> activity;
  std::map<std::string, Share> by_node;  // Set only if a policy has only_if_needed.
  bool stirred = false;                  // A sample since the warning shows work.
  bool may_be_on_working_card = false;   // Possible if Slurm's GPU numbers are not the driver's.
  std::vector<DeviceName> cards;
};

struct ReclaimUnit {
  std::string id;  // Changes when a run joins or leaves, so a new run gets its own warning.
  std::string cluster;
  std::string account;    // The scheduler's name for the project, before the register applies.
  std::string scheduler;  // Empty if no scheduler knows the unit.
  Holder holder;          // Its `job` is one name for all the runs.
  Share cards = 0;
  Time start;  // The last time that a run started, or moved to another team.
  std::vector<HeldRun> runs;
  Progress progress;
  std::vector<Holder> aliased;  // Its holders as the audit log names them after `store forget`.
};

// The units running at `now`: jobs and activities that reach `now`, or that have no end and were
// last seen shortly before it.
std::vector<ReclaimUnit> units_at(Time now, const std::vector<Submission>& jobs,
                                  std::vector<RunActivity> activities, const OwnersAndRates& terms,
                                  Duration fresh);

// The jobs that wait for GPUs and for nothing else, longest waiting first.
std::vector<Submission> waiting_at(Time now, std::vector<Submission> jobs, Duration fresh);

// Whether any sample from `since` on shows more activity than the rest before it did. A mean over
// minutes would hide a job that has only just woken.
bool has_stirred(const JobView& job, Time since, Duration before, int below_percent);

// Whether the exemption covers the unit, or any of its runs.
bool exempts(const AuditEntry& exemption, const ReclaimUnit& unit);

}  // namespace gputally
