#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "store/codec/binary.h"
#include "store/sqlite/logs.h"

namespace gputally {

namespace {

constexpr std::array kAuditMigrations = {Migration{1, R"sql(
CREATE TABLE entries (
  number INTEGER PRIMARY KEY, time INTEGER NOT NULL, event TEXT NOT NULL, subject TEXT NOT NULL,
  cluster TEXT, job TEXT, tenant TEXT, project TEXT, user TEXT, workload TEXT, class TEXT, pool TEXT,
  reason TEXT, detail TEXT, until INTEGER, "by" TEXT, evidence TEXT);
CREATE INDEX entries_by_subject ON entries (subject);
CREATE INDEX entries_by_event ON entries (event, time);
CREATE TRIGGER entries_stay BEFORE UPDATE ON entries BEGIN SELECT raise(ABORT, 'the log is append-only'); END;
CREATE TRIGGER entries_last BEFORE DELETE ON entries BEGIN SELECT raise(ABORT, 'the log is append-only'); END;
)sql"},
                                         Migration{2, R"sql(
DROP TRIGGER entries_stay;
ALTER TABLE entries ADD COLUMN checksum INTEGER;
UPDATE entries SET checksum = checksum(
  time, event, subject, cluster, job, tenant, project, user, workload, class, pool, reason, detail,
  until, "by", evidence);
CREATE TRIGGER entries_stay BEFORE UPDATE ON entries BEGIN SELECT raise(ABORT, 'the log is append-only'); END;
)sql"}};

AuditEntry entry_in(const Statement& row) {
  const auto text = [&](int column) { return row.get<std::string>(column); };
  const auto* const event = std::ranges::find(kEventNames, text(2));
  if (event == kEventNames.end()) throw_damaged_blob();
  return {row.get<std::int64_t>(0),
          row.get<Time>(1),
          static_cast<AuditEvent>(event - kEventNames.begin()),
          text(3),
          text(4),
          {.job = text(5),
           .tenant = text(6),
           .project = text(7),
           .user = text(8),
           .workload = text(9),
           .job_class = text(10),
           .pool = text(11)},
          text(12),
          text(13),
          row.get<std::optional<Time>>(14),
          text(15),
          text(16)};
}

class SqliteAudit final : public AuditRows {
 public:
  explicit SqliteAudit(Database database) : database_(std::move(database)) {}

  void add(std::span<const AuditEntry> entries) override {
    Transaction transaction(database_, OpenMode::kWrite);
    for (const AuditEntry& entry : entries) {
      const Holder& holder = entry.holder;
      database_.run(entries_table().insert("number,"),
                    entry.number == 0 ? std::nullopt : std::optional{entry.number}, entry.time,
                    std::string(name_of(entry.event)), entry.subject, entry.cluster, holder.job,
                    holder.tenant, holder.project, holder.user, holder.workload, holder.job_class,
                    holder.pool, entry.reason, entry.detail, entry.until, entry.by, entry.evidence);
    }
    transaction.commit();
  }

  void read(const AuditFilter& filter, const std::function<void(AuditEntry)>& visit) override {
    for (Statement rows =
             select("*", filter, filter.latest_first ? "ORDER BY number DESC" : "ORDER BY number");
         rows.next();)
      visit(entry_in(rows));
  }

  std::int64_t count(const AuditFilter& filter) override {
    Statement row = select("count(*)", filter, "");
    row.next();
    return row.get<std::int64_t>(0);
  }

 private:
  Statement select(std::string_view columns, const AuditFilter& filter, std::string_view order) {
    std::vector<std::string_view> events(filter.events.size());
    std::ranges::transform(filter.events, events.begin(),
                           [](AuditEvent one) { return name_of(one); });
    Statement rows = database_.query(
        fmt::format(
            "SELECT {} FROM entries WHERE time >= ? AND time < ? {} {} {}", columns,
            events.empty() ? "" : fmt::format("AND event IN ('{}')", fmt::join(events, "', '")),
            filter.subject ? "AND subject = ?" : "", order),
        filter.span.from, filter.span.to);
    if (filter.subject) rows.bind(*filter.subject);
    return rows;
  }

  Database database_;
};

}  // namespace

CheckedTable entries_table() {
  return {"entries",
          "time, event, subject, cluster, job, tenant, project, user, workload, class, pool, "
          R"(reason, detail, until, "by", evidence)"};
}

std::span<const Migration> audit_migrations() { return kAuditMigrations; }

std::unique_ptr<AuditRows> SqliteLogs::audit(OpenMode mode) const {
  return std::make_unique<SqliteAudit>(open("audit", mode, kAuditMigrations));
}

}  // namespace gputally
