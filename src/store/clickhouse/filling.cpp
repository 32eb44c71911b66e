#include "store/clickhouse/filling.h"

#include "store/clickhouse/record_reader.h"
#include "store/clickhouse/schema.h"

namespace gputally {
namespace {

[[noreturn]] void refuse_second_attempt(const Shards& shards) {
  throw StoreError(
      shards.address().name + ": another process is copying or upgrading it too",
      "let that end, and if the store is then still unfinished, run this again on one machine");
}

}  // namespace

Filling::Filling(Shards& shards, StoreLabel::State from, StoreLabel::State during)
    : shards_(shards), during_(during), labels_(count_labels()) {
  const auto state = [&] { return find_label(shards.address()).value_or(StoreLabel{}).state; };
  if (state() != from) refuse_second_attempt(shards);
  label_as(during);
  check_alone();
  if (state() == StoreLabel::State::kReady) refuse_second_attempt(shards);
  for (Shard& shard : shards.all()) {
    for (const TableDefinition& table : table_definitions()) {
      if (table.name != StoreLabel::kTable) shard.run("TRUNCATE TABLE " + shards.table(table.name));
    }
  }
}

std::int64_t Filling::count_labels() const {
  return shards_.first().count(shards_.table(StoreLabel::kTable));
}

void Filling::check_alone() const {
  if (count_labels() != labels_) refuse_second_attempt(shards_);
}

void Filling::label_as(StoreLabel::State state) {
  shards_.set_state(state);
  ++labels_;
}

void Filling::finish() {
  check_alone();
  check_no_rows_lost(shards_);
  label_as(StoreLabel::State::kReady);
  if (count_labels() == labels_) return;
  label_as(during_ == StoreLabel::State::kUpgrading ? StoreLabel::State::kOvertaken : during_);
  refuse_second_attempt(shards_);
}

}  // namespace gputally
