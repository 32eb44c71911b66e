#include "connect/slurm.h"

namespace gputally {
namespace {

// Slurm reads and prints local times with no offset, which are ambiguous when clocks go back.
Command in_utc(std::vector<std::string> arguments, const std::string& cluster,
               const std::string& cluster_flag) {
  if (!cluster.empty()) arguments.push_back(cluster_flag + cluster);
  return {std::move(arguments), {"TZ=UTC", "SLURM_TIME_FORMAT=%s", "LC_ALL=C"}};
}

std::string slurm_time(Time time) {
  std::string text = format_time(floor_to(time, kSecond));
  text.pop_back();
  return text;
}

}  // namespace

Command sacct_jobs(const std::string& cluster, Span span) {
  const std::string fields =
      "Cluster,JobID,JobIDRaw,User,Account,Partition,State,Reason,Submit,Eligible,Start,End,"
      "ElapsedRaw,"
      "Suspended,NodeList,ReqTRES,AllocTRES,JobName";
  // Job names may hold any printable delimiter.
  return in_utc({"sacct", "--allusers", "--allocations", "--duplicates", "--parsable2",
                 "--delimiter=\x1f", "--starttime=" + slurm_time(span.from),
                 "--endtime=" + slurm_time(ceil_to(span.to, kSecond)), "--format=" + fields},
                cluster, "--clusters=");
}

Command scontrol_nodes(const std::string& cluster) {
  return in_utc({"scontrol", "--all", "show", "nodes"}, cluster, "--clusters=");
}

Command sacctmgr_events(const std::string& cluster, Span span) {
  return in_utc({"sacctmgr", "--parsable2", "show", "event", "event=node",
                 "start=" + slurm_time(span.from), "end=" + slurm_time(ceil_to(span.to, kSecond)),
                 "format=Cluster,NodeName,TimeStart,TimeEnd,State,Reason"},
                cluster, "clusters=");
}

Command sacctmgr_reservations(const std::string& cluster, Span span) {
  return in_utc({"sacctmgr", "--parsable2", "show", "reservation", "start=" + slurm_time(span.from),
                 "end=" + slurm_time(ceil_to(span.to, kSecond)),
                 "format=Cluster,Name,TimeStart,TimeEnd,NodeNames,Flags"},
                cluster, "clusters=");
}

}  // namespace gputally
