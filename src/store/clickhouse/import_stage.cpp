#include "store/clickhouse/import_stage.h"

#include <fmt/core.h>

#include "store/clickhouse/record_reader.h"
#include "store/clickhouse/removal.h"
#include "store/sqlite/backend.h"
#include "store/sqlite/loader.h"

namespace gputally {

Database& TemporaryStage::database() { return connection_of(store_); }

void TemporaryStage::prepare(const std::vector<ImportEntry>& replaced, Span starts) {
  for (const ImportEntry& earlier : replaced) replaced_.push_back(earlier.id);
  if (starts.empty()) return;
  const RecordReader reader(shards_);
  Statement insert = database().query(
      R"(INSERT INTO jobs (import, source, job, user, node, cluster, start, "end") VALUES (?, 'slurm', ?, ?, ?, ?, ?, ?))");
  for (Shard& shard : shards_.all()) {
    for (BinaryRows rows = shard.select(
             fmt::format("SELECT DISTINCT import, job, user, node, cluster, start, `end` FROM {} "
                         "WHERE source = 'slurm' AND {}",
                         shards_.table(JobRecord::kTable), is_within("start", starts)));
         rows.has_more();) {
      const auto import = rows.take<std::int64_t>();
      insert.with(kLiveImport);
      for (int name = 0; name < 4; ++name) insert.bind(rows.take<std::string>());
      for (int end = 0; end < 2; ++end) insert.bind(rows.take<std::optional<Time>>());
      if (reader.counts(import) && std::ranges::count(replaced_, import) == 0) insert.next();
    }
  }
}

void TemporaryStage::finish(const ImportEntry& import, Transaction& batch) {
  // These are what `prepare` fetched.
  database().run("DELETE FROM jobs WHERE import = ?", kLiveImport);
  batch.commit();
  // An id is a time in microseconds. It must be the greatest, even if this machine's clock is
  // behind.
  ImportEntry stored = import;
  stored.id = std::max(new_stamp() / 1000,
                       shards_.first()
                           .select("SELECT max(import) + 1 FROM " +
                                   shards_.table(ChangeRow::kTable) + " WHERE kind = 'import'")
                           .take<std::int64_t>());
  RecordWriter writer(shards_, sent_);
  writer.add(stored);
  copy_records(database(), writer, [&](std::int64_t staged) {
    return staged == import.id ? std::optional{stored.id} : std::nullopt;
  });
  std::vector<ChangeRow> changes = writer.finish();
  add_all(changes, removals_of(shards_, replaced_));
  RecordWriter::write_changes(shards_, std::move(changes));
  if (!replaced_.empty()) erase_unused_imports(shards_);
}

}  // namespace gputally
