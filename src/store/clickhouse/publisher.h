#pragma once

// Sends a workspace's ledger to ClickHouse as a series of versions, which is a *lineage*. A version
// adds the pieces that have changed, and retires those that they replace. Readers see none of that
// until the version's rows are in the table `derivations`.

#include "store/clickhouse/ledger_status.h"
#include "store/sqlite/database.h"
#include "store/upstream.h"

namespace gputally {

class Publisher {
 public:
  Publisher(Shards& shards, Database& workspace);

  [[nodiscard]] std::int64_t lineage() const { return state_.lineage; }
  // Throws StoreUnwritable at once if the user may only read, and not after a long derivation.
  void check_may_publish();
  // Must be called in the transaction that changes the part.
  void note_change(const LedgerPart& part);

  // `rows` has one row for each cluster of the group. This fills in what describes the version.
  void publish(std::vector<DerivationRow> rows, const Derivations& current);
  // Deletes what no reader can need any more, of this lineage and of abandoned ones.
  void collect_garbage();

 private:
  struct State {
    std::int64_t lineage = 0;
    std::int64_t version = 0;     // The last that is known to be stored, or 0.
    std::int64_t last_piece = 0;  // No attempt has used a greater number.
    std::vector<std::int64_t> void_versions;
    std::int64_t collected = 0;  // Garbage has been collected up to this version.

    static auto fields(auto& self) {
      return std::tie(self.lineage, self.version, self.last_piece, self.void_versions,
                      self.collected);
    }
  };

  void save(const State& state);
  bool can_continue(bool is_current);
  void announce(std::int64_t lineage, std::int64_t version);
  State begin_version(const std::string& cluster, bool is_current);
  void send_part(const LedgerPart& part, State& next, Upload& upload);
  void count(std::string_view table, Time day, std::int64_t rows);
  void describe(DerivationRow& row, const State& next);

  Shards& shards_;
  Database& db_;
  State state_;
};

}  // namespace gputally
