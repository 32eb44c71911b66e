#pragma once

#include <map>
#include <memory>
#include <vector>

#include "store/record_loader.h"
#include "store/signal_buffer.h"
#include "store/store.h"

namespace gputally {

// Adds live records to the store. Adding a record again changes nothing, and seeing a job, GPU or
// outage again only updates its `seen`. The caller must hold the write lock.
class LiveWriter final : public RecordSink {
 public:
  explicit LiveWriter(Store& store);

  void add(const JobRecord& job) override { loader_->add(kLiveImport, aliases_.in(job)); }
  void add(const CardRecord& card) override { loader_->add(kLiveImport, card); }
  void add(const OutageRecord& outage) override { loader_->add(kLiveImport, aliases_.in(outage)); }
  void add(const SignalRecord& signal) override { signals_.add(aliases_.in(signal)); }
  SeriesId open(const Series& series) override;
  void add(SeriesId series, Metric metric, Point point) override;

  // Samples are held in memory until `commit`.
  [[nodiscard]] std::size_t buffered() const { return buffered_; }
  void commit();

 private:
  std::unique_ptr<RecordLoader> loader_;
  Aliases aliases_;
  SignalBuffer signals_;
  std::map<Series, SeriesId> ids_;
  std::vector<Columns> columns_;
  std::size_t buffered_ = 0;
};

}  // namespace gputally
