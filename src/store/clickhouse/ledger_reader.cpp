#include "store/clickhouse/ledger_reader.h"

#include <fmt/core.h>

#include "base/text.h"
#include "store/clickhouse/garbage.h"

namespace gputally {
namespace {

[[noreturn]] void throw_incomplete(const Shard& shard) {
  throw StoreError(fmt::format("the ClickHouse shard {} lacks a part of the ledger", shard.name()),
                   "`gputally store rebuild` derives the ledger again");
}

std::int64_t total_of(const std::map<Time, std::int64_t>& by_day) {
  std::int64_t total = 0;
  for (const auto& [day, rows] : by_day) total += rows;
  return total;
}

}  // namespace

LedgerReader::LedgerReader(Shards& shards)
    : shards_(shards), current_(current_derivations(shards)) {
  std::map<std::int64_t, const DerivationRow*> latest;
  for (const auto& [cluster, row] : current_) {
    const DerivationRow*& known = latest[row.lineage];
    if (known == nullptr || known->version < row.version) known = &row;
  }
  for (const auto& [lineage, row] : latest) {
    Share& share = shares_[&shards.of(lineage)];
    share.versions.push_back(row);
    share.is_published += fmt::format("{}(lineage = {} AND version <= {} AND NOT {})",
                                      share.is_published.empty() ? "" : " OR ", lineage,
                                      row->version, is_among("version", row->void_versions));
    for (const std::string& cluster : row->group) {
      if (const auto now = current_.find(cluster);
          now != current_.end() && now->second.lineage != lineage)
        share.is_own +=
            fmt::format(" AND NOT (lineage = {} AND cluster = {})", lineage, sql(cluster));
    }
  }
}

std::map<Time, std::int64_t> LedgerReader::published_rows(const Share& share,
                                                          std::string_view table, Span days) {
  std::map<Time, std::int64_t> by_day;
  for (const DerivationRow* version : share.versions) {
    for (std::size_t at = 0; at < version->counts.size(); ++at) {
      if (version->counted_tables.at(at) == table && days.contains(version->counted_days.at(at)))
        by_day[version->counted_days[at]] += version->counts[at];
    }
  }
  return by_day;
}

// `rest` follows a condition.
BinaryRows LedgerReader::ask(Shard& shard, std::string_view table, const std::string& columns,
                             const std::string& rest) {
  BinaryRows answer =
      shard.select(fmt::format("SELECT {0} FROM {1} WHERE ({2}) AND (lineage, piece) NOT IN "
                               "(SELECT lineage, piece FROM {3} WHERE "
                               "of_table = '{4}' AND ({2})) {5}",
                               columns, shards_.table(table), shares_.at(&shard).is_published,
                               shards_.table(RetiredRow::kTable), table, rest));
  if (std::chrono::steady_clock::now() - begun_ > kReadersTime)
    throw StoreError(
        "this has read the ledger for over an hour, and replaced rows are kept no longer",
        "ask for a shorter range");
  return answer;
}

void LedgerReader::query(std::string_view table, const std::string& columns,
                         const std::string& condition, const std::string& rest,
                         const std::function<void(BinaryRows&)>& read_row) {
  for (Shard& shard : shards_.all()) {
    const auto found = shares_.find(&shard);
    if (found == shares_.end()) continue;
    Share& share = found->second;
    const std::int64_t published = total_of(published_rows(share, table, kAllTime));
    if (published == 0) continue;
    // Counting only the current rows would read the whole table. This notices all but a small loss.
    if (share.checked_tables.insert(table).second && shard.count(shards_.table(table)) < published)
      throw_incomplete(shard);
    for (BinaryRows answer = ask(shard, table, columns,
                                 fmt::format("{} AND ({}) {}", share.is_own, condition, rest));
         answer.has_more();)
      read_row(answer);
  }
}

std::vector<std::string> LedgerReader::pages(std::string_view table, const std::string& condition,
                                             std::string_view key) {
  constexpr std::int64_t kRowsInPage = 50'000;
  std::int64_t rows = 0;
  query(table, "count()", condition, "",
        [&](BinaryRows& answer) { rows += answer.take<std::int64_t>(); });
  const std::int64_t count = (rows + kRowsInPage - 1) / kRowsInPage;
  std::vector<std::string> all;
  for (std::int64_t page = 0; page < count; ++page)
    all.push_back(fmt::format("{} AND cityHash64({}) % {} = {}", condition, key, count, page));
  return all;
}

std::map<Time, std::int64_t> LedgerReader::count_by_day(std::string_view table, Span span,
                                                        const std::string& condition) {
  const Span days{floor_to(span.from, kDay), span.to};
  std::map<Time, std::int64_t> wanted;
  for (auto& [shard, share] : shares_) {
    const std::map<Time, std::int64_t> published = published_rows(share, table, days);
    if (published.empty()) continue;
    std::map<Time, std::int64_t> found;
    for (BinaryRows rows = ask(*shard, table, fmt::format("day, count(), countIf({})", condition),
                               fmt::format("AND {} GROUP BY day", is_within("day", days)));
         rows.has_more();) {
      const auto day = rows.take<Time>();
      found[day] = rows.take<std::int64_t>();
      if (const auto count = rows.take<std::int64_t>(); count > 0) wanted[day] += count;
    }
    if (found != published) throw_incomplete(*shard);
    share.checked_tables.insert(table);
  }
  return wanted;
}

void LedgerReader::check_whole(std::string_view table) {
  for (const auto& [shard, share] : shares_) {
    if (ask(*shard, table, "count()", "").take<std::int64_t>() !=
        total_of(published_rows(share, table, kAllTime)))
      throw_incomplete(*shard);
  }
}

}  // namespace gputally
