#include "store/inbox.h"

#include <array>
#include <exception>
#include <utility>

#include "store/codec/binary.h"
#include "store/sqlite/journal.h"
#include "store/sqlite/migration.h"

namespace gputally {
namespace {

constexpr std::string_view kInboxFile = "inbox.db";

// Part of the store's format. Never change a released migration: add a new one.
constexpr std::array kInboxMigrations = {Migration{1, R"sql(
CREATE TABLE entries (
  id INTEGER PRIMARY KEY AUTOINCREMENT, kind INTEGER NOT NULL, received INTEGER NOT NULL,
  data BLOB NOT NULL);
CREATE INDEX entries_by_kind ON entries (kind, id);
CREATE TABLE memories (source TEXT PRIMARY KEY, data BLOB NOT NULL);
)sql"}};

int number_of(Inbox::Kind kind) { return static_cast<int>(kind); }

}  // namespace

struct Inbox::Waiting {
  Kind kind;
  Time received;
  std::string blob;
  bool done = false;
  std::exception_ptr failure;
};

bool Inbox::exists(const std::filesystem::path& folder) {
  std::error_code unknown;
  return !folder.empty() && std::filesystem::exists(folder / kInboxFile, unknown);
}

Inbox::Inbox(const std::filesystem::path& folder)
    : database_(std::filesystem::absolute(folder / kInboxFile).string()) {
  database_.script("PRAGMA synchronous = FULL");
  migrate(database_, kInboxMigrations, (folder / kInboxFile).string());
  choose_journal(database_, folder);
}

void Inbox::append(Kind kind, std::string_view bytes, Time now) {
  Waiting ours{kind, now, compress(bytes)};
  {
    const std::scoped_lock lock(queue_mutex_);
    queue_.push_back(&ours);
  }
  const std::scoped_lock writing(database_mutex_);
  if (!ours.done) {
    std::unique_lock lock(queue_mutex_);
    const std::vector<Waiting*> group = std::exchange(queue_, {});
    lock.unlock();
    try {
      Transaction transaction(database_, OpenMode::kWrite);
      Statement insert = database_.query("INSERT INTO entries VALUES (NULL, ?, ?, ?)");
      for (const Waiting* one : group)
        insert.with(number_of(one->kind), one->received, Blob{one->blob}).next();
      transaction.commit();
    } catch (const std::exception&) {
      for (Waiting* one : group) one->failure = std::current_exception();
    }
    for (Waiting* one : group) one->done = true;
  }
  if (ours.failure) std::rethrow_exception(ours.failure);
}

std::vector<Inbox::Entry> Inbox::read(Kind kind, std::int64_t after) {
  const std::scoped_lock lock(database_mutex_);
  std::vector<Entry> entries;
  for (Statement rows = database_.query(
           "SELECT id, received, data FROM entries WHERE kind = ? AND id > ? ORDER BY id LIMIT 64",
           number_of(kind), after);
       rows.next();)
    entries.push_back({rows.get<std::int64_t>(0), rows.get<Time>(1), rows.get<std::string>(2)});
  return entries;
}

std::int64_t Inbox::last_id(Kind kind) {
  const std::scoped_lock lock(database_mutex_);
  return database_
      .value<std::int64_t>("SELECT max(id) FROM entries WHERE kind = ?", number_of(kind))
      .value_or(0);
}

std::int64_t Inbox::count(Kind kind) {
  const std::scoped_lock lock(database_mutex_);
  return database_
      .value<std::int64_t>("SELECT count(*) FROM entries WHERE kind = ?", number_of(kind))
      .value_or(0);
}

void Inbox::remove(Kind kind, std::int64_t through) {
  const std::scoped_lock lock(database_mutex_);
  database_.run("DELETE FROM entries WHERE kind = ? AND id <= ?", number_of(kind), through);
}

void Inbox::set_aside(std::int64_t id) {
  const std::scoped_lock lock(database_mutex_);
  database_.run("UPDATE entries SET kind = ? WHERE id = ?", number_of(Kind::kDamaged), id);
}

std::string Inbox::recall(const std::string& source) {
  const std::scoped_lock lock(database_mutex_);
  const auto blob =
      database_.value<std::string>("SELECT data FROM memories WHERE source = ?", source);
  return blob ? decompress(*blob) : "";
}

void Inbox::remember(const std::string& source, std::string_view bytes) {
  const std::string blob = compress(bytes);
  const std::scoped_lock lock(database_mutex_);
  database_.run("INSERT OR REPLACE INTO memories VALUES (?, ?)", source, Blob{blob});
}

void Inbox::forget(const std::string& source) {
  const std::scoped_lock lock(database_mutex_);
  database_.run("DELETE FROM memories WHERE source = ?", source);
}

std::vector<std::string> Inbox::remembered(const std::string& prefix) {
  const std::scoped_lock lock(database_mutex_);
  return database_.column<std::string>(
      "SELECT source FROM memories WHERE substr(source, 1, length(?1)) = ?1", prefix);
}

}  // namespace gputally
