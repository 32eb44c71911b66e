#include "ingest/removal.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "formats/text/numbers.h"
#include "ingest/up_to_date.h"
#include "store/audit_log.h"

namespace gputally {
namespace {

std::string describe(const LiveSelection& live) {
  std::string text = "live records";
  if (!live.source.empty()) text += " of the source " + quote(live.source);
  if (!live.nodes.empty()) text += " on " + some_of(live.nodes);
  if (!live.cluster.empty()) text += " in cluster " + live.cluster;
  if (live.span.from != kDistantPast) text += " from " + format_time(live.span.from);
  if (live.span.to != kDistantFuture) text += " to " + format_time(live.span.to);
  return text;
}

Removal remove_imports_named(Store& store, std::vector<std::string> names, RemovalMode mode) {
  sort_unique(names);
  const std::vector<ImportEntry> all = list_imports(store);
  Removal removal;
  std::vector<std::int64_t> ids;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(all, to_integer(name), &ImportEntry::id);
    if (found == all.end())
      throw NotFound("there is no import " + quote(name),
                     "`gputally store imports` lists their ids");
    removal.what.push_back(gputally::describe(*found));
    ids.push_back(found->id);
  }
  removal.counts = remove_imports(store, ids, mode);
  return removal;
}

Removal remove_live_records(Store& store, const LiveSelection& live, RemovalMode mode) {
  // Flush first, or records that wait in the inbox would be added after the removal.
  if (const auto missing = flush_live_records(store)) throw Error(*missing, "run this again");
  Removal removal{{describe(live)}, remove_live(store, live, mode)};
  if (removal.counts != RecordCounts{}) return removal;
  const std::vector<std::string> sources = known_sources(store);
  throw NotFound("there are no " + describe(live),
                 fmt::format("what came from a file goes by its import's id; live sources: {}",
                             sources.empty() ? "none" : join(sources, ", ")));
}

}  // namespace

std::string flags_of(const ImportTarget& target) {
  std::vector<std::string> flags;
  for (const auto& [flag, value] :
       {std::pair{"--cluster", target.cluster}, {"--node", target.node}, {"--job", target.job}}) {
    if (!value.empty()) flags.push_back(fmt::format("{} {}", flag, shell_word(value)));
  }
  return join(flags, " ");
}

std::string describe(const ImportEntry& import) {
  const std::string flags = flags_of(import.target());
  return fmt::format("import {} ({}{}, at {})", import.id, import.name,
                     flags.empty() ? "" : " with " + flags, format_time(import.imported_at));
}

std::string describe(const RecordCounts& counts) {
  return fmt::format("{}, {}, {}, {} and {}", count_of(counts.jobs, "job row"),
                     count_of(counts.cards, "card row"), count_of(counts.outages, "outage"),
                     count_of(counts.signals, "signal"), count_of(counts.samples, "reading"));
}

Removal remove_records(Store& store, const Config& config, const RemovalRequest& request) {
  check_ledger_version(store);
  const RemovalMode mode = request.confirmed ? RemovalMode::kRemove : RemovalMode::kCountOnly;
  Removal removal = request.live ? remove_live_records(store, *request.live, mode)
                                 : remove_imports_named(store, request.imports, mode);
  removal.done = request.confirmed;
  if (!removal.done) return removal;
  AuditLog(store).add(
      {.time = clock_now(),
       .event = AuditEvent::kRecordsRemoved,
       .detail = fmt::format("Removed {}: {}.", some_of(removal.what), describe(removal.counts)),
       .by = request.by});
  if (const auto outdated = bring_up_to_date(store, config)) removal.warnings.push_back(*outdated);
  return removal;
}

}  // namespace gputally
