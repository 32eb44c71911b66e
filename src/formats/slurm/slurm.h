#pragma once

// Slurm's jobs and nodes, as all of its commands and its API describe them.

#include <optional>
#include <string_view>

#include "formats/reading.h"

namespace gputally {

// Slurm's many words for "none" give empty text, and no time.
std::string slurm_text(std::string_view text);
std::optional<Time> slurm_time(Reading& reading, std::string_view text);
// "1-02:03:04", "02:03:04" or "03:04".
std::optional<Duration> slurm_duration(std::string_view text);

// A time limit in seconds, from a duration or a count of minutes. "UNLIMITED" is none.
std::optional<int> slurm_time_limit(std::string_view text);
// As people write it: "9_0" for an array task, "12+1" for part of a heterogeneous job.
std::string slurm_job_id(const std::string& raw_id, const std::string& array_id,
                         const std::string& task, const std::string& het_id,
                         const std::string& het_offset);

// The controller's end for a job that has none yet is only its time limit, which may be centuries
// off.
bool has_ended(std::string_view state);

struct SlurmJob {
  JobRecord record;  // All but its cards.
  std::string nodes;
  std::string allocated;  // TRES.
  std::string requested;
  // Where accounting does not track GPUs, the controller still knows what was asked for.
  std::string gres_per_job;
  std::string gres_per_node;
  std::vector<std::pair<std::string, std::string>> details;  // Host lists, and each host's GRES.
  std::optional<Duration> held_for;  // Of a running job, including time suspended.
};

// Adds nothing for a job with no GPUs.
void add_slurm_job(Reading& reading, SlurmJob job);
// To be called at the end of a listing of jobs.
void warn_if_no_gpu_jobs(Reading& reading);

struct SlurmNode {
  std::string name;
  std::string gres;
  std::string state;  // "MIXED+DRAIN", or as sinfo writes it: "drained*".
  std::string partitions;
  std::string reason;
  std::optional<Time> reason_since;
  std::string cluster;
};

// The cause of unavailable time that a node's state stands for, if any.
std::optional<std::string_view> outage_cause(std::string_view state);
// Adds one listing of nodes, in which a node may repeat for each of its partitions.
void add_slurm_nodes(Reading& reading, const std::vector<SlurmNode>& nodes);

struct SlurmReservation {
  OutageRecord record;  // All but its node and state.
  std::string nodes;
  std::string flags;
  bool partial = false;  // It is of some cores of its nodes.
};

void add_slurm_reservation(Reading& reading, SlurmReservation reservation);

bool is_powered_down(std::string_view state);

}  // namespace gputally
