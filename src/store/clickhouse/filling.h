#pragma once

#include "store/clickhouse/shards.h"

namespace gputally {

// One attempt to fill a store by a copy or an upgrade. It starts from empty tables, and others
// refuse the store until it has finished. Each step adds a label and then counts the labels. So if
// two attempts overlap, at least one notices, and no store that the other has emptied is left
// ready.
class Filling {
 public:
  // Throws if the store's state is no longer `from`.
  Filling(Shards& shards, StoreLabel::State from, StoreLabel::State during);

  // Throws unless each import has all its rows.
  void finish();

 private:
  [[nodiscard]] std::int64_t count_labels() const;
  void check_alone() const;
  void label_as(StoreLabel::State state);

  Shards& shards_;
  StoreLabel::State during_;
  std::int64_t labels_;
};

}  // namespace gputally
