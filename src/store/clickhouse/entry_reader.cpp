#include "store/clickhouse/entry_reader.h"

#include <fmt/core.h>

#include "base/text.h"

namespace gputally {
namespace {

constexpr std::int64_t kEntriesInAnswer = 50'000;

// Which of EntryRow's line columns a line keeps at that detail. It follows job_line and its like.
std::vector<bool> kept_columns(Detail detail) {
  Line line;
  EntryRow::line_columns(line, []<class FieldType>(std::string_view, FieldType&& field) {
    if constexpr (IsText<std::remove_cvref_t<FieldType>>) field = "kept";
  });
  line.place.card = 0;
  if (detail <= Detail::kJobs)
    line = (detail == Detail::kJobs     ? job_line
            : detail == Detail::kRollup ? rollup_line
                                        : project_line)(line);
  std::vector<bool> kept;
  EntryRow::line_columns(line, [&]<class FieldType>(std::string_view, const FieldType& field) {
    if constexpr (IsNamed<FieldType>) {
      kept.push_back(true);
    } else {
      kept.push_back(field != FieldType{});
    }
  });
  return kept;
}

class EntrySums {
 public:
  EntrySums(LedgerReader& ledger, const EntryQuery& query, const VisitPage& visit)
      : ledger_(ledger), query_(query), visit_(visit), kept_(kept_columns(query.lines)) {
    const Line line;
    for_each_kept(line, [&](std::string_view name, const auto&) {
      keys_ += fmt::format("{}`{}`", keys_.empty() ? "" : ", ", name);
    });
    if (query.by_quarter) keys_ += ", `from`, quarters";
    for (const std::string& figure : figure_names())
      sums_ += fmt::format(", sum({}{})", figure, query.by_quarter ? "" : " * quarters");
  }

  void read(Span days, std::int64_t rows) {
    const std::int64_t pages =
        has_few_lines() ? 1 : (rows + kEntriesInAnswer - 1) / kEntriesInAnswer;
    for (std::int64_t page = 0; page < pages; ++page)
      read_page(days,
                pages == 1 ? "1" : fmt::format("cityHash64(job, node) % {} = {}", pages, page));
  }

  [[nodiscard]] bool has_few_lines() const { return query_.lines <= Detail::kRollup; }

 private:
  void for_each_kept(auto& line, auto&& visit) const {
    auto is_kept = kept_.begin();
    EntryRow::line_columns(line, [&](std::string_view name, auto&& field) {
      if (*is_kept++) visit(name, field);
    });
  }

  void read_page(Span days, const std::string& is_on_page) {
    Page page;
    ledger_.query(
        query_.table, keys_ + sums_,
        fmt::format("{} AND {} AND {}", is_within("day", days), query_.condition, is_on_page),
        "GROUP BY " + keys_, [&](BinaryRows& row) {
          Entry& entry = page.entries.emplace_back(Entry{page.lines.size(), days.from});
          for_each_kept(page.lines.emplace_back(),
                        [&](std::string_view, auto& field) { row.read(field); });
          if (query_.by_quarter) {
            row.read(entry.from);
            row.read(entry.quarters);
          }
          for (Amount& figure : entry.figures.values) row.read(figure);
        });
    visit_(page);
  }

  LedgerReader& ledger_;
  const EntryQuery& query_;
  const VisitPage& visit_;
  std::vector<bool> kept_;
  std::string keys_;
  std::string sums_;
};

}  // namespace

void read_entry_pages(LedgerReader& ledger, const EntryQuery& query, const VisitPage& visit) {
  EntrySums sums(ledger, query, visit);
  std::optional<Span> days;
  std::int64_t rows = 0;
  for (const auto& [day, count] : ledger.count_by_day(query.table, query.span, query.condition)) {
    if (days && rows + count > kEntriesInAnswer && !sums.has_few_lines()) {
      sums.read(*days, std::exchange(rows, 0));
      days.reset();
    }
    extend(days, {day, day + kDay});
    rows += count;
  }
  if (days) sums.read(*days, rows);
}

}  // namespace gputally
