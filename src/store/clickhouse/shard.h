#pragma once

// One shard: a ClickHouse server, or several that are replicas of one another. ClickHouse copies
// the rows between them, but only after it has acknowledged an insert. So a writer waits for those
// copies, and no one uses a replica that is still fetching what it missed.

#include <deque>
#include <set>

#include "store/clickhouse/client.h"

namespace gputally {

class Shard {
 public:
  Shard(const ClusterAddress& address, const std::vector<std::string>& hosts);

  // Such as "ch1:8123|ch2:8123".
  [[nodiscard]] std::string name() const;
  std::deque<ClickHouse>& replicas() { return replicas_; }

  // Chooses a replica afresh. Throws an error that names the shard if none has the whole store.
  void connect();
  // For a store that has no label yet.
  void use_first_replica() { chosen_ = 0; }
  // Whether every replica is up and has caught up.
  bool is_whole();

  // Goes on with another replica if this one fails, unless there are inserts to confirm.
  BinaryRows select(const std::string& query);
  std::int64_t count(const std::string& from_where) {
    return select("SELECT count() FROM " + from_where).take<std::int64_t>();
  }

  void insert(std::string_view table, const std::string& columns, std::string_view rows);
  template <class Row>
  void insert(const std::vector<Row>& rows) {
    std::string bytes;
    for (const Row& row : rows) put_row(bytes, row);
    insert(Row::kTable, column_list<Row>(), bytes);
  }
  void insert_select(std::string_view table, const std::string& query);
  // Returns once every replica in use has the rows that were inserted here.
  void confirm();
  // Returns once this replica has all inserts into the table that have begun, on any replica.
  void await_all_inserts(std::string_view table);

  void run(const std::string& statement) { replica().run(statement); }
  // ClickHouse deletes in the background.
  void erase(std::string_view table, const std::string& condition);
  // Returns whether all deletions finished in that time.
  bool await_erasures(Duration patience);

 private:
  ClickHouse& replica();
  // Throws ServerDown if the replica is down or lacks the store.
  bool has_caught_up(ClickHouse& server);
  bool is_in_use(ClickHouse& server);
  bool await_fetches(ClickHouse& server, const std::string& tables, const std::string& sources);

  std::string store_;  // For messages.
  std::string database_;
  std::deque<ClickHouse> replicas_;
  std::optional<std::size_t> chosen_;
  std::set<std::string> unconfirmed_;  // Tables.
};

// Calls `is_done` until it returns true or the time is up. Returns its last result.
bool poll_until(Duration patience, const std::function<bool()>& is_done);

// A machine that has lost power gives no refusal, so asking it takes a timeout. This skips a server
// for a while after one, if there are others to ask. Throws ServerDown.
std::optional<BinaryRows> probe_one_of_several(ClickHouse& server, const std::string& query);

[[noreturn]] void throw_lost(const std::string& shard, const std::string& store);

}  // namespace gputally
