#include "store/sqlite/imports.h"

#include <fmt/format.h>

namespace gputally {

std::string select_imports(std::string_view condition) {
  return fmt::format(
      "SELECT id, name, format, content, options, imported_at, pulled_from, pulled_to FROM imports "
      "WHERE complete AND id > 0 AND ({}) ORDER BY id",
      condition);
}

std::vector<ImportEntry> read_imports(Statement rows) {
  std::vector<ImportEntry> imports;
  while (rows.next()) {
    imports.push_back({rows.get<std::int64_t>(0), rows.get<std::string>(1),
                       rows.get<std::string>(2), rows.get<std::string>(3), rows.get<std::string>(4),
                       rows.get<Time>(5)});
    if (const auto to = rows.get<std::optional<Time>>(7))
      imports.back().pulled = Span{rows.get<Time>(6), *to};
  }
  return imports;
}

void save_import(Database& database, const ImportEntry& import) {
  const auto& pulled = import.pulled;
  database.run("INSERT OR REPLACE INTO imports VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1)", import.id,
               import.name, import.format, import.content, import.options, import.imported_at,
               pulled ? std::optional{pulled->from} : std::nullopt,
               pulled ? std::optional{pulled->to} : std::nullopt);
}

ImportSubject subject_of_import(Database& database, std::int64_t import,
                                const std::set<std::int64_t>& sampled) {
  ImportSubject subject{
      .is_recording = !sampled.empty() ||
                      database
                          .value<bool>("SELECT 1 FROM jobs WHERE import = ?1 UNION ALL SELECT 1 "
                                       "FROM signal_blocks WHERE import = ?1 LIMIT 1",
                                       import)
                          .has_value()};
  for (Statement rows = database.query(
           "SELECT cluster, node FROM jobs WHERE import = ?1 UNION SELECT cluster, node FROM cards "
           "WHERE import = ?1 UNION SELECT cluster, node FROM outages WHERE import = ?1 UNION "
           "SELECT cluster, node FROM signal_series WHERE id IN (SELECT series FROM signal_blocks "
           "WHERE import = ?1)",
           import);
       rows.next();)
    subject.add(rows.get<std::string>(0), rows.get<std::string>(1));
  for (const std::int64_t host : sampled) {
    if (Statement row = database.query("SELECT cluster, name FROM hosts WHERE id = ?", host);
        row.next())
      subject.nodes.emplace(row.get<std::string>(0), row.get<std::string>(1));
  }
  return subject;
}

}  // namespace gputally
