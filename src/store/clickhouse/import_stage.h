#pragma once

#include "store/backend.h"
#include "store/clickhouse/record_writer.h"

namespace gputally {

// An input is read into a temporary store, and sent only if all of it could be read.
class TemporaryStage final : public ImportStage {
 public:
  TemporaryStage(Shards& shards, SentRows& sent) : shards_(shards), sent_(sent) {}

  Database& database() override;
  void prepare(const std::vector<ImportEntry>& replaced, Span starts) override;
  void finish(const ImportEntry& import, Transaction& batch) override;

 private:
  Shards& shards_;
  SentRows& sent_;
  Store store_;
  std::vector<std::int64_t> replaced_;
};

}  // namespace gputally
