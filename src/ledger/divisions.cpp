#include "ledger/divisions.h"

#include <algorithm>

#include "core/spans.h"

namespace gputally {

Divisions::Divisions(const std::vector<CardRecord>& rows) {
  for (const CardRecord& row : rows) {
    CardDivision division{row.replicas, row.shards, row.mps, row.mig_profile};
    if (division == CardDivision{}) continue;
    const Time sight = row.seen.value_or(row.from.value_or(kDistantPast));
    rows_.push_back(
        {sight, row.from ? Span{*row.from, row.to.value_or(sight)} : Span{}, std::move(division)});
  }
  sort_unique(rows_);
}

CardDivision Divisions::at(Time time) const {
  if (rows_.empty()) return {};
  const auto distance = [&](const Row& row) {
    return std::tuple<bool, Duration, const CardDivision&>{
        !row.in_force.contains(time), std::chrono::abs(row.sight - time), row.division};
  };
  return std::ranges::min_element(rows_, {}, distance)->division;
}

Divisions Divisions::during(Span span) const {
  Span near = kAllTime;
  for (const Row& row : rows_) {
    if (row.sight <= span.from) near.from = row.sight;
    if (row.sight >= span.to) near.to = std::min(near.to, row.sight);
  }
  Divisions part;
  for (const Row& row : rows_) {
    if (row.in_force.overlaps(span) || (near.from <= row.sight && row.sight <= near.to))
      part.rows_.push_back(row);
  }
  const auto change =
      std::ranges::adjacent_find(part.rows_, std::ranges::not_equal_to{}, &Row::division);
  if (change == part.rows_.end() && !part.rows_.empty())
    part.rows_ = {{.division = part.rows_.front().division}};
  return part;
}

}  // namespace gputally
