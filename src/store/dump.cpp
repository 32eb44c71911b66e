#include "store/dump.h"

#include <map>

#include "store/sqlite/backend.h"
#include "store/sqlite/records.h"
#include "store/sqlite/samples.h"
#include "store/sqlite/signals.h"

namespace gputally {

namespace {

template <class Record>
void dump_records(Database& database, const std::function<void(const Record&)>& visit) {
  Statement rows =
      database.query(select_records<Record>("1 ORDER BY " + for_each_column<Record>("{}")));
  while (rows.next()) visit(read_record<Record>(rows));
}

MetricSet stored_metrics(Database& database) {
  MetricSet all;
  for (const std::int64_t bits :
       database.column<std::int64_t>("SELECT DISTINCT metrics FROM series"))
    all |= static_cast<std::uint64_t>(bits);
  return all;
}

void dump_samples(Database& database, const std::function<void(const Samples&, MetricSet)>& visit) {
  for (const std::int64_t host :
       database.column<std::int64_t>("SELECT id FROM hosts ORDER BY cluster, name")) {
    std::map<std::string, MetricSet> collected;
    for (Statement rows = database.query("SELECT source, metrics FROM series WHERE host = ?", host);
         rows.next();) {
      collected[rows.get<std::string>(0)] |= static_cast<std::uint64_t>(rows.get<std::int64_t>(1));
    }
    for (const Time day : database.column<Time>(
             "SELECT DISTINCT hour - hour % 86400000 FROM blocks WHERE host = ? ORDER BY 1",
             host)) {
      for (const auto& [series, encoded] :
           load_samples(database, std::array{host}, {day, day + kDay}))
        visit({series, decode_blocks(encoded.blocks)}, collected[series.source]);
    }
  }
}

void dump_database(Database& database, const DumpVisitor& visit) {
  const Transaction snapshot(database, OpenMode::kRead);
  dump_records(database, visit.job);
  dump_records(database, visit.card);
  dump_records(database, visit.outage);
  dump_signals(database, visit.signal);
  visit.metrics(stored_metrics(database));
  dump_samples(database, visit.samples);
}

}  // namespace

void dump_store(Store& store, const DumpVisitor& visit) {
  if (!store.is_shared()) return dump_database(connection_of(store), visit);
  backend_of(store).check_records();
  // A temporary store merges the repeats, and sorts.
  Store copy;
  const std::unique_ptr<RecordLoader> loader = backend_of(copy).loader();
  backend_of(store).read_records(*loader);
  loader->commit();
  dump_database(connection_of(copy), visit);
}

}  // namespace gputally
