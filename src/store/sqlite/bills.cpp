#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text.h"
#include "store/codec/binary.h"
#include "store/sqlite/logs.h"

namespace gputally {

namespace {

// Times are milliseconds since 1970, and figures that may exceed 64 bits are decimal text.
constexpr std::array kBillMigrations = {Migration{1, R"sql(
CREATE TABLE months (
  month TEXT PRIMARY KEY, "from" INTEGER NOT NULL, "to" INTEGER NOT NULL, closed_at INTEGER NOT NULL,
  closed_by TEXT NOT NULL, terms TEXT NOT NULL);
CREATE TABLE charges (
  month TEXT NOT NULL, item INTEGER NOT NULL, corrects TEXT NOT NULL, tenant TEXT, project TEXT,
  cluster TEXT, gpu_model TEXT, pool TEXT, user TEXT, class TEXT, job TEXT, workload TEXT, node TEXT,
  card TEXT, card_time TEXT, used TEXT, idle TEXT, microjoules TEXT, power_known TEXT, carbon_mg TEXT,
  carbon_known TEXT, worth TEXT, kind TEXT NOT NULL, price INTEGER, cents INTEGER NOT NULL,
  "from" INTEGER, "to" INTEGER, intervals TEXT);
CREATE INDEX charges_by_month ON charges (item, month);
CREATE INDEX charges_by_correction ON charges (item, corrects) WHERE corrects != '';
CREATE TRIGGER months_stay BEFORE UPDATE ON months BEGIN SELECT raise(ABORT, 'the month is closed'); END;
CREATE TRIGGER months_last BEFORE DELETE ON months BEGIN SELECT raise(ABORT, 'the month is closed'); END;
CREATE TRIGGER charges_stay BEFORE UPDATE ON charges BEGIN SELECT raise(ABORT, 'the month is closed'); END;
CREATE TRIGGER charges_last BEFORE DELETE ON charges BEGIN SELECT raise(ABORT, 'the month is closed'); END;
CREATE TRIGGER charges_end BEFORE INSERT ON charges WHEN new.month IN (SELECT month FROM months)
  BEGIN SELECT raise(ABORT, 'the month is closed'); END;
)sql"},
                                        Migration{2, R"sql(
DROP TRIGGER months_stay;
DROP TRIGGER charges_stay;
ALTER TABLE months ADD COLUMN checksum INTEGER;
UPDATE months SET checksum = checksum(month, "from", "to", closed_at, closed_by, terms);
ALTER TABLE charges ADD COLUMN checksum INTEGER;
UPDATE charges SET checksum = checksum(
  month, item, corrects, tenant, project, cluster, gpu_model, pool, user, class, job, workload, node,
  card, card_time, used, idle, microjoules, power_known, carbon_mg, carbon_known, worth, kind, price,
  cents, "from", "to", intervals);
ALTER TABLE charges ADD COLUMN model TEXT NOT NULL DEFAULT '';
CREATE TRIGGER months_stay BEFORE UPDATE ON months BEGIN SELECT raise(ABORT, 'the month is closed'); END;
CREATE TRIGGER charges_stay BEFORE UPDATE ON charges BEGIN SELECT raise(ABORT, 'the month is closed'); END;
)sql"}};

std::string select_from(const CheckedTable& table) {
  return fmt::format("SELECT {}, {} FROM {}", table.columns, table.verified(), table.name);
}

// In the order of the table's columns.
constexpr std::array kNameColumns = {&Charge::corrects, &Charge::tenant,    &Charge::project,
                                     &Charge::cluster,  &Charge::gpu_model, &Charge::pool,
                                     &Charge::user,     &Charge::job_class, &Charge::job,
                                     &Charge::workload, &Charge::node,      &Charge::card};
constexpr std::array kFigureColumns = {&Consumption::time,         &Consumption::used,
                                       &Consumption::idle,         &Consumption::microjoules,
                                       &Consumption::power_known,  &Consumption::carbon_mg,
                                       &Consumption::carbon_known, &Consumption::money};

Amount figure_in(std::string_view text) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  if (!all_digits(text)) throw_damaged_blob();
  Amount figure = 0;
  for (const char digit : text) figure = 10 * figure + (digit - '0');
  return negative ? -figure : figure;
}

Charges read_charges(Statement rows) {
  Charges charges;
  while (rows.next()) {
    Charge& charge = charges.emplace_back();
    int column = 2;
    for (const auto name : kNameColumns) rows.read(column++, charge.*name);
    for (const auto figure : kFigureColumns)
      charge.had.*figure = figure_in(rows.get<Blob>(column++).bytes);
    const auto* const kind = std::ranges::find(kChargeKindNames, rows.get<Blob>(column++).bytes);
    if (kind == kChargeKindNames.end()) throw_damaged_blob();
    charge.kind = static_cast<ChargeKind>(kind - kChargeKindNames.begin());
    rows.read(column++, charge.price);
    rows.read(column++, charge.had.cents);
    rows.read(column++, charge.span.from);
    rows.read(column++, charge.span.to);
    const auto time_in = [](std::string_view text) {
      return Time{Duration{static_cast<std::int64_t>(figure_in(text))}};
    };
    for (const std::string_view span : split_words(rows.get<Blob>(column++).bytes))
      charge.intervals.push_back({time_in(before(span, "/")), time_in(after(span, "/"))});
    rows.read(column, charge.model);
  }
  return charges;
}

void write_charges(Database& database, const std::string& month, ChargeLevel level,
                   const Charges& charges) {
  Statement insert = database.query(charges_table().insert());
  for (const Charge& charge : charges) {
    insert.with(month, static_cast<int>(level));
    for (const auto name : kNameColumns) insert.bind(charge.*name);
    for (const auto figure : kFigureColumns) insert.bind(fmt::format("{}", charge.had.*figure));
    insert.bind(std::string(name_of(charge.kind)));
    insert.bind(charge.price);
    insert.bind(charge.had.cents);
    insert.bind(charge.span.from);
    insert.bind(charge.span.to);
    std::vector<std::string> intervals;
    for (const Span span : charge.intervals)
      intervals.push_back(fmt::format("{}/{}", span.from.time_since_epoch().count(),
                                      span.to.time_since_epoch().count()));
    insert.bind(join(intervals, " "));
    insert.bind(charge.model);
    insert.next();
  }
}

class SqliteMonths final : public ClosedMonths {
 public:
  SqliteMonths(Database database, OpenMode mode)
      : database_(std::move(database)), transaction_(database_, mode) {
    for (Statement rows = database_.query(select_from(months_table()) + " ORDER BY month");
         rows.next();)
      months_.push_back({rows.get<std::string>(0),
                         {rows.get<Time>(1), rows.get<Time>(2)},
                         rows.get<Time>(3),
                         rows.get<std::string>(4),
                         rows.get<std::string>(5)});
  }

  [[nodiscard]] const std::vector<ClosedMonth>& all() const override { return months_; }

  Charges charges_in(const std::string& month, ChargeLevel level) override {
    return read_charges(database_.query(
        select_from(charges_table()) + " WHERE item = ? AND month = ? ORDER BY rowid",
        static_cast<int>(level), month));
  }

  Charges charges_of(const std::string& month, ChargeLevel level) override {
    return read_charges(database_.query(
        fmt::format("{0} WHERE item = ?1 AND month = ?2 AND corrects = '' UNION ALL "
                    "{0} WHERE item = ?1 AND corrects = ?2 AND corrects != ''",
                    select_from(charges_table())),
        static_cast<int>(level), month));
  }

  void close(const ClosedMonth& month, const Charges& lines, const Charges& items,
             const Charges& days) override {
    write_charges(database_, month.month, ChargeLevel::kLines, lines);
    write_charges(database_, month.month, ChargeLevel::kItems, items);
    write_charges(database_, month.month, ChargeLevel::kDays, days);
    database_.run(months_table().insert(), month.month, month.span.from, month.span.to,
                  month.closed_at, month.closed_by, month.terms);
    transaction_.commit();
    months_.push_back(month);
  }

 private:
  Database database_;
  Transaction transaction_;
  std::vector<ClosedMonth> months_;
};

}  // namespace

CheckedTable months_table() {
  return {"months", R"(month, "from", "to", closed_at, closed_by, terms)"};
}

CheckedTable charges_table() {
  return {"charges",
          "month, item, corrects, tenant, project, cluster, gpu_model, pool, user, class, job, "
          "workload, node, card, card_time, used, idle, microjoules, power_known, carbon_mg, "
          R"(carbon_known, worth, kind, price, cents, "from", "to", intervals, model)"};
}

std::span<const Migration> bill_migrations() { return kBillMigrations; }

std::unique_ptr<ClosedMonths> SqliteLogs::months(OpenMode mode) const {
  return std::make_unique<SqliteMonths>(open("bills", mode, kBillMigrations), mode);
}

}  // namespace gputally
