#include "store/clickhouse/presence.h"

#include <fmt/core.h>

#include <random>

#include "base/files.h"
#include "base/private_files.h"
#include "base/text.h"
#include "store/clickhouse/record_rows.h"

namespace gputally {
namespace {

constexpr Duration kLookEvery{300};

// A number that changes with whatever can give a server something to derive.
std::int64_t news_in(Shards& shards) {
  std::vector<std::int64_t> alive;
  for (const auto& [id, silence] : read_heartbeats(shards)) {
    if (silence < kLongestSilence) alive.push_back(id);
  }
  std::vector<std::string> counts;
  for (const std::string_view table :
       {ChangeRow::kTable, LabelRow::kTable, RebuildRow::kTable, AliasRow::kTable})
    counts.push_back("SELECT count() AS stored FROM " + shards.table(table));
  const std::string total =
      fmt::format("SELECT sum(stored) FROM ({})", join(counts, " UNION ALL "));
  return fingerprint_of(alive, shards.first().select(total).take<std::int64_t>());
}

}  // namespace

// The id is random, because two machines may have the same host name and path. The host name is
// mixed in for machines that were cloned together with the folder.
std::int64_t identity_in(const std::filesystem::path& folder) {
  const std::string own = read_if_there(folder / "identity");
  return own.empty() ? 0 : fingerprint(own + read_if_there("/proc/sys/kernel/hostname")) | 1;
}

void make_identity(const std::filesystem::path& folder) {
  if (identity_in(folder) != 0) return;
  std::error_code error;
  make_private_folder(folder, error);
  if (error)
    throw StoreError(fmt::format("{}: {}", folder.string(), error.message()),
                     "choose another by ending the store's address with ?folder=PATH");
  const Lock lock = lock_file(folder / "identity.lock", IfTaken::kWait);
  if (identity_in(folder) != 0) return;
  std::random_device random;
  FileWriter writer(folder / "identity", FileWriter::Readers::kOwner);
  writer.write(fmt::format("{}\n", std::uniform_int_distribution<std::int64_t>(1)(random)));
  writer.finish();
}

Heartbeats read_heartbeats(Shards& shards) {
  Heartbeats servers;
  for (BinaryRows rows = shards.first().select(
           fmt::format("SELECT id, toInt64(now() - max(stored_at)) FROM {} GROUP BY id",
                       shards.table(ServerRow::kTable)));
       rows.has_more();) {
    const auto id = rows.take<std::int64_t>();
    servers[id] = rows.take<std::int64_t>() * kSecond;
  }
  return servers;
}

Presence::Presence(const ClusterAddress& address, ServerRow self, std::function<void()> on_news)
    : shards_(address), self_(std::move(self)), on_news_(std::move(on_news)) {
  beat();
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

// A heartbeat that is lost does little harm, so this waits for no replica.
void Presence::beat() {
  shards_.first().connect();
  shards_.first().insert(std::vector{self_});
}

void Presence::watch(const std::stop_token& stop) {
  auto last_beat = std::chrono::steady_clock::now();
  std::optional<std::int64_t> known;
  for (std::unique_lock lock(mutex_);
       !stopping_.wait_for(lock, stop, kLookEvery, [&] { return stop.stop_requested(); });) {
    try {
      if (const auto now = std::chrono::steady_clock::now(); now - last_beat >= kHeartbeatEvery) {
        last_beat = now;
        beat();
      }
      if (const std::int64_t news = news_in(shards_); std::exchange(known, news) != news)
        on_news_();
    } catch (const Error&) {
      // The server's rounds meet the same failure, and report it.
      known.reset();
    }
  }
}

}  // namespace gputally
