#pragma once

#include <chrono>

#include "store/clickhouse/ledger_status.h"

namespace gputally {

// Reads the ledger's rows as they were when this object was created. Each `condition` is SQL.
class LedgerReader {
 public:
  explicit LedgerReader(Shards& shards);

  [[nodiscard]] const Derivations& derivations() const { return current_; }

  // Asks each shard "SELECT `columns` FROM `table` WHERE `condition` `rest`".
  void query(std::string_view table, const std::string& columns, const std::string& condition,
             const std::string& rest, const std::function<void(BinaryRows&)>& read_row);

  // Each piece's rows are together, and in order.
  template <class Row>
  std::vector<Row> select(const std::string& condition) {
    std::vector<Row> rows;
    query(Row::kTable, column_list<Row>(), condition, std::string(kInOrder),
          [&](BinaryRows& answer) { answer.read_row(rows.emplace_back()); });
    return rows;
  }

  template <class T>
  std::vector<T> distinct(std::string_view table, const std::string& column,
                          const std::string& condition) {
    std::vector<T> values;
    query(table, "DISTINCT " + column, condition, "",
          [&](BinaryRows& answer) { values.push_back(answer.take<T>()); });
    sort_unique(values);
    return values;
  }

  // Conditions that split the rows into parts which fit in memory. The rows of one `key` stay
  // together.
  std::vector<std::string> pages(std::string_view table, const std::string& condition,
                                 std::string_view key);
  // For a table of entries: how many rows meet the condition on each day that touches a span.
  // Throws unless those days are whole.
  std::map<Time, std::int64_t> count_by_day(std::string_view table, Span span,
                                            const std::string& condition);
  // Throws unless the table has exactly the rows that were published.
  void check_whole(std::string_view table);

  static constexpr std::string_view kInOrder = "ORDER BY lineage, piece, position";

 private:
  // The lineages that one shard has.
  struct Share {
    std::vector<const DerivationRow*> versions;
    std::string is_published;  // Also holds for retired rows.
    std::string is_own;        // Leaves out the clusters that have moved to another lineage.
    std::set<std::string_view> checked_tables;
  };

  BinaryRows ask(Shard& shard, std::string_view table, const std::string& columns,
                 const std::string& rest);
  static std::map<Time, std::int64_t> published_rows(const Share& share, std::string_view table,
                                                     Span days);

  Shards& shards_;
  Derivations current_;
  std::map<Shard*, Share> shares_;
  std::chrono::steady_clock::time_point begun_ = std::chrono::steady_clock::now();
};

}  // namespace gputally
