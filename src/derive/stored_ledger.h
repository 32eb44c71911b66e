#pragma once

#include <string>

#include "ledger/tally.h"
#include "store/snapshot.h"

namespace gputally {

// A snapshot's ledger. Entries are stored by quarter-hour, so for a shorter window they are posted
// again from the samples.
class StoredLedger final : public Ledger {
 public:
  // If a job is named, the nodes that the job never ran on may be left out.
  explicit StoredLedger(Snapshot& snapshot, std::string job = {})
      : snapshot_(snapshot), job_(std::move(job)) {}

  const std::vector<Outline>& outlines() override { return snapshot_.outlines(); }
  const std::vector<Inventory>& inventories() override { return snapshot_.inventories(); }
  void read(Span span, Detail detail, const VisitPage& visit) override;
  void read_quarters(Span span, Detail lines, const VisitPage& visit) override {
    snapshot_.read_quarters(span, lines, job_, visit);
  }
  void read_unallocated(Span span, Detail detail, const VisitPage& visit) override;
  JobDays job_days(Span span) override { return JobDays(snapshot_.job_hashes(span)); }

 private:
  Snapshot& snapshot_;
  std::string job_;
};

}  // namespace gputally
