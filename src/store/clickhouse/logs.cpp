#include "store/clickhouse/logs.h"

#include <fmt/core.h>

#include "base/text.h"
#include "store/clickhouse/record_rows.h"

namespace gputally {
namespace {

// Returns the number of aliases. While one is unfinished, the logs and the ledger may call one
// person by two names, which would give false corrections and miss exemptions.
std::int64_t check_aliases_finished(Shards& shards) {
  const auto aliases = shards.select<AliasRow>(shards.first(), "FINAL");
  for (const AliasRow& row : aliases) {
    if (!row.finished)
      throw Unavailable("a person's name is being replaced by " + row.alias.alias,
                        "wait for `gputally store forget`, or run it again if it was stopped");
  }
  return std::ssize(aliases);
}

class ClickHouseMonths final : public ClosedMonths {
 public:
  explicit ClickHouseMonths(std::shared_ptr<Shards> shards)
      : shards_(std::move(shards)), aliases_(check_aliases_finished(*shards_)) {
    for (const CloseRow& close : first_closes(*shards_)) adopt(close);
  }

  [[nodiscard]] const std::vector<ClosedMonth>& all() const override { return months_; }

  Charges charges_in(const std::string& month, ChargeLevel level) override {
    return charges_where(level, "month = " + sql(month));
  }

  Charges charges_of(const std::string& month, ChargeLevel level) override {
    return charges_where(
        level, fmt::format("(month = {0} AND corrects = '' OR corrects = {0})", sql(month)));
  }

  void close(const ClosedMonth& month, const Charges& lines, const Charges& items,
             const Charges& days) override {
    CloseRow close{std::ssize(months_), new_stamp(), month};
    Shard& shard = shards_->first();
    Upload upload(*shards_);
    for (const auto& [level, charges] : {std::pair{ChargeLevel::kLines, &lines},
                                         {ChargeLevel::kItems, &items},
                                         {ChargeLevel::kDays, &days}}) {
      for (const Charge& charge : *charges) {
        ChargeRow row{close.id, month.month, level, close.charges++, charge};
        for (const Span span : charge.intervals) {
          row.starts.push_back(span.from);
          row.ends.push_back(span.to);
        }
        put_row(upload.next<ChargeRow>(shard).rows, row);
      }
    }
    upload.finish();
    if (check_aliases_finished(*shards_) != aliases_)
      throw Unavailable("a person's name was replaced during this close", "run it again");
    close.written = new_stamp();
    shard.insert(std::vector{close});
    shard.confirm();
    shard.await_all_inserts(CloseRow::kTable);
    if (const CloseRow first = first_closes(*shards_).at(months_.size()); first.id != close.id)
      throw Error(
          fmt::format("{} was closed by {} at {}, just before this close was stored",
                      first.month.month, first.month.closed_by, format_time(first.month.closed_at)),
          "that close counts, and this one does not; see `gputally bill --month " +
              first.month.month + "`");
    adopt(close);
  }

 private:
  void adopt(const CloseRow& close) {
    months_.push_back(close.month);
    ids_.push_back(close.id);
    charges_ += close.charges;
    is_checked_ = false;
  }

  Charges charges_where(ChargeLevel level, const std::string& condition) {
    Shard& shard = shards_->first();
    const std::string is_closed = is_among("close", ids_);
    if (!is_checked_ &&
        shard.count(shards_->table(ChargeRow::kTable) + " WHERE " + is_closed) != charges_)
      throw DamagedStore(
          fmt::format("the shard {} has lost charges of closed months", shard.name()));
    is_checked_ = true;
    Charges charges;
    for (ChargeRow& row : shards_->select<ChargeRow>(
             shard,
             fmt::format("WHERE {} AND level = '{}' AND {} ORDER BY month, position", is_closed,
                         ChargeRow::kLevelNames[static_cast<std::size_t>(level)], condition))) {
      for (std::size_t at = 0; at < row.starts.size(); ++at)
        row.charge.intervals.push_back({row.starts[at], row.ends.at(at)});
      charges.push_back(std::move(row.charge));
    }
    return charges;
  }

  std::shared_ptr<Shards> shards_;
  std::int64_t aliases_;
  std::vector<ClosedMonth> months_;
  std::vector<std::int64_t> ids_;
  std::int64_t charges_ = 0;  // How many those closes have.
  bool is_checked_ = true;
};

class ClickHouseAudit final : public AuditRows {
 public:
  explicit ClickHouseAudit(std::shared_ptr<Shards> shards) : shards_(std::move(shards)) {}

  // Two servers that add at once may give the same number. Both entries count.
  void add(std::span<const AuditEntry> entries) override {
    Shard& shard = shards_->first();
    BinaryRows greatest =
        shard.select("SELECT max(number) FROM " + shards_->table(AuditRow::kTable));
    std::int64_t last = greatest.has_more() ? greatest.take<std::int64_t>() : 0;
    std::vector<AuditRow> rows;
    for (const AuditEntry& entry : entries) {
      rows.push_back({entry, new_stamp()});
      last = rows.back().entry.number = entry.number == 0 ? last + 1 : entry.number;
    }
    shard.insert(rows);
    shard.confirm();
  }

  void read(const AuditFilter& filter, const std::function<void(AuditEntry)>& visit) override {
    check_aliases_finished(*shards_);
    for (AuditRow& row : shards_->select<AuditRow>(
             shards_->first(),
             fmt::format("WHERE {0} ORDER BY number {1}, written {1}", condition_of(filter),
                         filter.latest_first ? "DESC" : "ASC")))
      visit(std::move(row.entry));
  }

  std::int64_t count(const AuditFilter& filter) override {
    return shards_->first().count(shards_->table(AuditRow::kTable) + " WHERE " +
                                  condition_of(filter));
  }

 private:
  static std::string condition_of(const AuditFilter& filter) {
    std::vector<std::string_view> events;
    events.reserve(filter.events.size());
    for (const AuditEvent event : filter.events) events.push_back(name_of(event));
    return fmt::format("{} AND {} AND {}", is_within("time", filter.span),
                       events.empty() ? "1" : is_among("event", events),
                       filter.subject ? "subject = " + sql(*filter.subject) : "1");
  }

  std::shared_ptr<Shards> shards_;
};

class ClickHouseBench final : public BenchRows {
 public:
  explicit ClickHouseBench(std::shared_ptr<Shards> shards) : shards_(std::move(shards)) {}

  void add(std::span<const BenchRow> rows) override {
    shards_->first().insert(std::vector(rows.begin(), rows.end()));
    shards_->first().confirm();
  }

  std::vector<BenchRow> read(Span span) override {
    return shards_->select<BenchRow>(
        shards_->first(), "FINAL WHERE " + is_within("time", span) + " ORDER BY time, device");
  }

  std::int64_t version() override {
    BinaryRows row = shards_->first().select(fmt::format(
        "SELECT sum(cityHash64(json)) FROM {} FINAL", shards_->table(BenchRow::kTable)));
    return row.has_more() ? row.take<std::int64_t>() : 0;
  }

 private:
  std::shared_ptr<Shards> shards_;
};

}  // namespace

// A part's name starts with the number of its first insert, and a merge keeps the order of rows
// with equal keys.
std::vector<CloseRow> first_closes(Shards& shards) {
  std::map<std::int64_t, std::pair<std::int64_t, CloseRow>> by_position;
  for (BinaryRows rows = shards.first().select(fmt::format(
           "SELECT _part, {} FROM {}", column_list<CloseRow>(), shards.table(CloseRow::kTable)));
       rows.has_more();) {
    const std::int64_t block =
        to_integer(before(after(rows.take<std::string>(), "_"), "_")).value_or(0);
    CloseRow close;
    rows.read_row(close);
    auto& first = by_position.try_emplace(close.position, block, close).first->second;
    if (block < first.first) first = {block, close};
  }
  std::vector<CloseRow> closes;
  for (auto& [position, first] : by_position) {
    if (position != std::ssize(closes))
      throw DamagedStore(
          fmt::format("the shard {} has lost a closed month", shards.first().name()));
    closes.push_back(std::move(first.second));
  }
  return closes;
}

std::unique_ptr<ClosedMonths> ClickHouseLogs::months(OpenMode /*mode*/) const {
  return std::make_unique<ClickHouseMonths>(shards_);
}

std::unique_ptr<AuditRows> ClickHouseLogs::audit(OpenMode /*mode*/) const {
  return std::make_unique<ClickHouseAudit>(shards_);
}

std::unique_ptr<BenchRows> ClickHouseLogs::bench(OpenMode /*mode*/) const {
  return std::make_unique<ClickHouseBench>(shards_);
}

}  // namespace gputally
