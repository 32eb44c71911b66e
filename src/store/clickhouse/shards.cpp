#include "store/clickhouse/shards.h"

#include <fmt/core.h>

#include <mutex>

#include "base/hash.h"
#include "base/no_destructor.h"
#include "base/text.h"
#include "store/store.h"

namespace gputally {
namespace {

constexpr std::size_t kBytesInUpload = std::size_t{48} << 20;

// The shards that this process has learnt of, by address. With these, a server that runs for long
// outlives the one host that its address names.
struct KnownShards {
  std::mutex mutex;
  std::map<std::string, std::string> by_address;
};

KnownShards& known_shards() {
  static auto& known = never_destroyed<KnownShards>();
  return known;
}

std::vector<std::string> hosts_to_ask(const ClusterAddress& address) {
  std::vector<std::string> hosts;
  const std::scoped_lock lock(known_shards().mutex);
  for (const auto& list : {address.shards, shards_in(known_shards().by_address[address.name])}) {
    for (const std::vector<std::string>& replicas : list) {
      std::ranges::copy_if(replicas, std::back_inserter(hosts), [&](const std::string& host) {
        return std::ranges::count(hosts, host) == 0;
      });
    }
  }
  return hosts;
}

// If two processes create a store at once, both write a label, and the earlier id counts.
std::optional<StoreLabel> label_on(ClickHouse& server, const ClusterAddress& address,
                                   bool is_alone) {
  const std::string query = fmt::format(
      "SELECT format, id, shards FROM {}.store ORDER BY format DESC, id LIMIT 1", address.database);
  auto row = is_alone ? server.probe(query) : probe_one_of_several(server, query);
  if (!row || !row->has_more()) return std::nullopt;
  StoreLabel label{row->take<std::int64_t>(), row->take<std::int64_t>(), row->take<std::string>()};
  if (label.format > kClusterFormat)
    throw StoreError(fmt::format("{}: the store has format {}, and this gputally reads up to {}",
                                 address.name, label.format, kClusterFormat),
                     "upgrade gputally; the store was not changed");
  if (label.format == kClusterFormat)
    server
        .select(fmt::format(
            "SELECT state FROM {}.store ORDER BY state = 'upgrading', written DESC LIMIT 1",
            address.database))
        .read(Named{label.state, StoreLabel::kStateNames});
  return label;
}

StoreLabel ready_label(const ClusterAddress& address) {
  std::optional<StoreLabel> label = find_label(address);
  if (!label)
    throw StoreError(
        "there is no store at " + address.name,
        "check the database's name; `gputally import`, `serve` and `store copy` make a new one");
  if (label->state == StoreLabel::State::kCopying) refuse_unfinished_copy(address.name);
  if (label->format < kClusterFormat || label->state != StoreLabel::State::kReady)
    throw StoreError(address.name + ": the store has the format of an earlier release",
                     "stop that release's servers, and run `gputally store upgrade`");
  return std::move(*label);
}

}  // namespace

std::int64_t new_stamp() {
  static std::mutex mutex;
  static std::int64_t last = 0;
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  const std::scoped_lock lock(mutex);
  return last = std::max(last + 1, now.count());
}

std::optional<StoreLabel> find_label(const ClusterAddress& address) {
  const std::vector<std::string> hosts = hosts_to_ask(address);
  std::optional<ServerDown> first_down;
  for (const std::string& host : hosts) {
    try {
      ClickHouse server(address, host);
      if (auto label = label_on(server, address, hosts.size() == 1)) return label;
    } catch (const ServerDown& error) {
      if (!first_down) first_down = error;
    }
  }
  if (first_down) throw ServerDown(*first_down);
  return std::nullopt;
}

Shards::Shards(ClusterAddress address) : address_(std::move(address)) { reconnect(); }

Shards::Shards(ClusterAddress address, StoreLabel label) : address_(std::move(address)) {
  adopt(std::move(label));
}

void Shards::adopt(StoreLabel label) {
  if (label.shards != label_.shards) {
    shards_.clear();
    for (const std::vector<std::string>& hosts : shards_in(label.shards))
      shards_.emplace_back(address_, hosts);
  }
  label_ = std::move(label);
  if (shards_.empty()) throw DamagedStore(address_.name + ": its label lists no shard");
}

void Shards::reconnect() {
  adopt(ready_label(address_));
  {
    const std::scoped_lock lock(known_shards().mutex);
    known_shards().by_address[address_.name] = label_.shards;
  }
  for (Shard& shard : shards_) shard.connect();
}

void Shards::set_state(StoreLabel::State state) {
  label_.state = state;
  label_.written = new_stamp();
  for (Shard& shard : shards_) shard.insert(std::vector{label_});
  confirm();
}

std::string Shards::table(std::string_view name) const {
  return fmt::format("{}.{}", address_.database, name);
}

Shard& Shards::of(const std::string& cluster, const std::string& node) {
  return of(fingerprint(cluster + "\n" + node));
}

void Shards::confirm() {
  for (Shard& shard : shards_) shard.confirm();
}

Upload::Insert& Upload::next(Shard& shard, std::string_view table, const std::string& columns,
                             std::int64_t partition) {
  if (last_ != nullptr) held_ += last_->rows.size() - size_of_last_;
  if (held_ >= kBytesInUpload) send_all();
  last_ = &inserts_[{&shard, table, partition}];
  if (last_->columns == nullptr) *last_ = {new_stamp(), "", &columns};
  size_of_last_ = last_->rows.size();
  return *last_;
}

void Upload::send_all() {
  last_ = nullptr;
  held_ = 0;
  for (const auto& [where, insert] : std::exchange(inserts_, {}))
    std::get<0>(where)->insert(std::get<1>(where), *insert.columns, insert.rows);
}

void Upload::finish() {
  send_all();
  shards_.confirm();
}

}  // namespace gputally
