#include "store/clickhouse/publisher.h"

#include <fmt/core.h>

#include "store/clickhouse/garbage.h"
#include "store/clickhouse/pieces.h"
#include "store/sqlite/rows.h"

namespace gputally {
namespace {

constexpr const char* kPublisherTables = R"sql(
CREATE TABLE IF NOT EXISTS publisher (state BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS unpublished (
  kind INTEGER, node INTEGER, time INTEGER, job TEXT, PRIMARY KEY (kind, node, time, job)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS published (
  kind INTEGER, node INTEGER, time INTEGER, job TEXT, of_table TEXT, slot INTEGER, piece INTEGER,
  hash INTEGER, day INTEGER, rows INTEGER, PRIMARY KEY (kind, node, time, job, of_table, slot)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS daily_pieces ON published (slot, piece) WHERE of_table = 'ledger_daily_hours';
CREATE TABLE IF NOT EXISTS published_rows (
  of_table TEXT, day INTEGER, rows INTEGER, PRIMARY KEY (of_table, day)) WITHOUT ROWID;
)sql";

constexpr const char* kIsOfPart = " WHERE kind = ? AND node = ? AND time = ? AND job = ?";

// More than one version can have.
constexpr std::int64_t kMostPieces = std::int64_t{1} << 32;

}  // namespace

Publisher::Publisher(Shards& shards, Database& workspace) : shards_(shards), db_(workspace) {
  db_.script(kPublisherTables);
  state_ = unpack_first<State>(db_.query("SELECT state FROM publisher")).value_or(State{});
}

void Publisher::save(const State& state) {
  db_.run("INSERT OR REPLACE INTO publisher (rowid, state) VALUES (1, ?)", Blob{pack(state)});
}

void Publisher::note_change(const LedgerPart& part) {
  if (state_.version != 0)
    db_.run("INSERT OR IGNORE INTO unpublished VALUES (?, ?, ?, ?)", static_cast<int>(part.kind),
            part.node, part.time, part.job);
}

// Keeps others from taking the lineage's rows for garbage.
void Publisher::announce(std::int64_t lineage, std::int64_t version) {
  shards_.first().insert(std::vector{
      DerivationRow{.lineage = lineage, .version = version, .generation = DerivationRow::kBegun}});
  shards_.first().confirm();
}

void Publisher::check_may_publish() {
  if (state_.version == 0)
    shards_.first().run(fmt::format("INSERT INTO {0} SELECT * FROM {0} WHERE 0",
                                    shards_.table(RetiredRow::kTable)));
}

// Another lineage may have replaced this one, whose rows are then deleted after kReadersTime.
bool Publisher::can_continue(bool is_current) {
  // Every reader's query lists the void versions, so there must be few.
  constexpr std::size_t kMostVoid = 100;
  return state_.version != 0 && state_.void_versions.size() < kMostVoid &&
         shards_.first().count(fmt::format("{} WHERE lineage = {} AND version = {} AND generation "
                                           "> 0 AND ({} OR stored_at > now() - {})",
                                           shards_.table(DerivationRow::kTable), state_.lineage,
                                           state_.version, is_current ? 1 : 0,
                                           kReadersTime / 2 / kSecond)) > 0;
}

// Saves the new version as void. If this process stops, the next version tells readers to skip it.
Publisher::State Publisher::begin_version(const std::string& cluster, bool is_current) {
  const bool continues = can_continue(is_current);
  Transaction transaction(db_, OpenMode::kWrite);
  State saved = state_;
  if (!continues) {
    // The lineage's number chooses its shard.
    const auto shards = static_cast<std::int64_t>(shards_.all().size());
    saved = {new_stamp() / shards * shards + hash_of_job(cluster) % shards};
    db_.script("DELETE FROM published; DELETE FROM published_rows; DELETE FROM unpublished");
    db_.script("INSERT OR IGNORE INTO unpublished " + select_every_part());
  }
  db_.run("INSERT OR IGNORE INTO unpublished VALUES (?, 0, 0, '')",
          static_cast<int>(LedgerPart::Kind::kClusters));
  State next = saved;
  next.version = next.last_piece = std::max(new_stamp(), saved.last_piece + 1);
  saved.void_versions.push_back(next.version);
  saved.last_piece = next.version + kMostPieces;
  save(saved);
  transaction.commit();
  state_ = saved;
  if (!continues || !is_current) announce(next.lineage, next.version);
  return next;
}

void Publisher::count(std::string_view table, Time day, std::int64_t rows) {
  db_.run(
      "INSERT INTO published_rows VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET rows = rows + ?3",
      std::string(table), day, rows);
}

void Publisher::send_part(const LedgerPart& part, State& next, Upload& upload) {
  const auto query = [&](const std::string& sql, const auto&... more) {
    return db_.query(sql, static_cast<int>(part.kind), part.node, part.time, part.job, more...);
  };
  const auto hash_of = [](const LedgerPiece& piece) { return fingerprint_of(piece.rows); };
  Shard& home = shards_.of(next.lineage);
  Pieces pieces = pieces_of(db_, part);

  std::vector<std::pair<std::string, std::int64_t>> retired;
  for (Statement old = query(
           std::string("SELECT of_table, slot, piece, hash, day, rows FROM published") + kIsOfPart);
       old.next();) {
    const auto [table, slot] = std::pair{old.get<std::string>(0), old.get<std::int64_t>(1)};
    if (const auto same = pieces.find({table, slot});
        same != pieces.end() && hash_of(same->second) == old.get<std::int64_t>(3)) {
      pieces.erase(same);
      continue;
    }
    put_row(upload.next<RetiredRow>(home).rows,
            RetiredRow{next.lineage, table, next.version, old.get<std::int64_t>(2)});
    count(table, old.get<Time>(4), -old.get<std::int64_t>(5));
    retired.emplace_back(table, slot);
  }
  for (const auto& [table, slot] : retired)
    query(std::string("DELETE FROM published") + kIsOfPart + " AND of_table = ? AND slot = ?",
          table, slot)
        .next();

  for (const auto& [key, piece] : pieces) {
    const auto& [table, slot] = key;
    ++next.last_piece;
    for (Shard& shard : shards_.all()) {
      if (&shard != &home && table != DailyHoursRow::kTable) continue;
      std::string& rows = upload.next(shard, table, *piece.columns).rows;
      RowVersion version{next.lineage, next.version, next.last_piece};
      for (const std::string& row : piece.rows) {
        put_row(rows, version);
        rows += row;
        ++version.position;
      }
    }
    query("INSERT INTO published VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", std::string(table), slot,
          next.last_piece, hash_of(piece), piece.day, std::ssize(piece.rows))
        .next();
    count(table, piece.day, std::ssize(piece.rows));
  }
}

void Publisher::describe(DerivationRow& row, const State& next) {
  row.lineage = next.lineage;
  row.version = next.version;
  row.void_versions = next.void_versions;
  for (Statement counts = db_.query("SELECT * FROM published_rows WHERE rows > 0");
       counts.next();) {
    row.counted_tables.push_back(counts.get<std::string>(0));
    row.counted_days.push_back(counts.get<Time>(1));
    row.counts.push_back(counts.get<std::int64_t>(2));
  }
  row.daily_pieces = db_.column<std::int64_t>(
      "SELECT piece FROM published WHERE of_table = 'ledger_daily_hours' AND slot = ?",
      fingerprint(row.cluster));
}

void Publisher::publish(std::vector<DerivationRow> rows, const Derivations& current) {
  const auto last = current.find(rows.front().cluster);
  State next = begin_version(rows.back().cluster,
                             last != current.end() && last->second.lineage == state_.lineage);
  Transaction transaction(db_, OpenMode::kWrite);
  Upload upload(shards_);
  for (Statement parts = db_.query("SELECT * FROM unpublished"); parts.next();)
    send_part({static_cast<LedgerPart::Kind>(parts.get<int>(0)), parts.get<std::int64_t>(1),
               parts.get<Time>(2), parts.get<std::string>(3)},
              next, upload);
  upload.finish();
  for (DerivationRow& row : rows) describe(row, next);
  // Each shard's views need these rows. gputally reads the first shard's, so those come last.
  for (Shard& shard : shards_.all() | std::views::reverse) {
    shard.insert(rows);
    shard.confirm();
  }
  db_.script("DELETE FROM unpublished");
  save(next);
  transaction.commit();
  state_ = std::move(next);
}

void Publisher::collect_garbage() {
  const std::int64_t collected =
      gputally::collect_garbage(shards_, state_.lineage, state_.collected);
  if (std::exchange(state_.collected, collected) != collected) save(state_);
}

}  // namespace gputally
