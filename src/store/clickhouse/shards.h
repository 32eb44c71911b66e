#pragma once

// The shards that hold one store, and the label that lists them.

#include <map>

#include "store/clickhouse/shard.h"

namespace gputally {

constexpr std::int64_t kClusterFormat = 2;

// Nanoseconds since 1970. No two of one process are equal.
std::int64_t new_stamp();

// A row of the table `store`, which every shard has. Every release can read the first three
// columns.
struct StoreLabel {
  // The latest label counts, except that kUpgrading never replaces another state. So a late attempt
  // cannot reopen an upgrade that is finished. kOvertaken takes back a kReady that came too soon.
  enum class State : std::uint8_t { kReady, kCopying, kUpgrading, kOvertaken };
  static constexpr std::array<std::string_view, 4> kStateNames = {"ready", "copying", "upgrading",
                                                                  "overtaken"};

  std::int64_t format = kClusterFormat;
  std::int64_t id = 0;  // A store that is created again at the same address gets another.
  std::string shards;   // As in an address.
  State state = State::kReady;
  std::int64_t written = 0;

  static constexpr std::string_view kTable = "store";
  static void columns(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("id", self.id);
    visit("shards", self.shards);
    visit("state", Named{self.state, kStateNames});
    visit("written", self.written);
  }
};

// Asks the address's hosts in turn. Throws if the store is of a later format.
std::optional<StoreLabel> find_label(const ClusterAddress& address);

// Not thread-safe.
class Shards {
 public:
  // Throws unless the store is ready for use. If a shard is down, the error names it.
  explicit Shards(ClusterAddress address);
  // Checks nothing.
  Shards(ClusterAddress address, StoreLabel label);

  // Repeats the first constructor's checks, and chooses the replicas afresh.
  void reconnect();
  void set_state(StoreLabel::State state);

  [[nodiscard]] const ClusterAddress& address() const { return address_; }
  [[nodiscard]] std::int64_t store_id() const { return label_.id; }
  // The table's name, qualified with the database.
  [[nodiscard]] std::string table(std::string_view name) const;

  std::deque<Shard>& all() { return shards_; }
  // It also holds the tables that are not sharded.
  Shard& first() { return shards_.front(); }
  Shard& of(std::int64_t key) { return shards_[static_cast<std::uint64_t>(key) % shards_.size()]; }
  Shard& of(const std::string& cluster, const std::string& node);

  // `rest` is the query after FROM TABLE.
  template <class Row>
  std::vector<Row> select(Shard& shard, const std::string& rest) const {
    return shard.select("SELECT " + column_list<Row>() + " FROM " + table(Row::kTable) + " " + rest)
        .template rest<Row>();
  }
  // One column of a query, from every shard.
  template <class T>
  std::vector<T> gather(const std::string& query) {
    std::vector<T> values;
    for (Shard& shard : shards_)
      std::ranges::move(shard.select(query).template column<T>(), std::back_inserter(values));
    return values;
  }
  void confirm();

 private:
  void adopt(StoreLabel label);

  ClusterAddress address_;
  StoreLabel label_;
  std::deque<Shard> shards_;
};

// Gathers rows into large inserts. Each insert is of one partition, and so is atomic.
class Upload {
 public:
  explicit Upload(Shards& shards) : shards_(shards) {}

  struct Insert {
    std::int64_t stamp = 0;  // No other insert has the same.
    std::string rows;
    const std::string* columns = nullptr;
  };

  // The caller adds at least one row to the result. `columns` must outlive this object.
  Insert& next(Shard& shard, std::string_view table, const std::string& columns,
               std::int64_t partition = 0);
  template <class Row>
  Insert& next(Shard& shard, std::int64_t partition = 0) {
    return next(shard, Row::kTable, column_list<Row>(), partition);
  }
  // Sends the rest, and waits for the replicas.
  void finish();

 private:
  void send_all();

  Shards& shards_;
  std::map<std::tuple<Shard*, std::string_view, std::int64_t>, Insert> inserts_;
  Insert* last_ = nullptr;
  std::size_t size_of_last_ = 0;  // When it was returned.
  std::size_t held_ = 0;
};

}  // namespace gputally
