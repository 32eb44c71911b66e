#include "store/store.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/private_files.h"
#include "base/text.h"
#include "store/clickhouse/backend.h"
#include "store/clickhouse/format_1.h"
#include "store/inbox.h"
#include "store/snapshot.h"
#include "store/sqlite/backend.h"

namespace gputally {
namespace {

constexpr std::string_view kPartial = ".partial-";

std::unique_ptr<Backend> open_backend(const std::filesystem::path& place,
                                      Store::IfAbsent if_absent) {
  if (is_on_cluster(place))
    return std::make_unique<ClickHouseBackend>(cluster_address(place), if_absent);
  return std::make_unique<SqliteBackend>(place, if_absent);
}

}  // namespace

bool Store::exists(const std::filesystem::path& place) {
  return is_on_cluster(place) ? find_label(cluster_address(place)).has_value()
                              : SqliteBackend::exists(place);
}

Store::Store() : Store({}, IfAbsent::kCreate) {}

Store::Store(const std::filesystem::path& place, IfAbsent if_absent)
    : place_(place), folder_(folder_of(place)), backend_(open_backend(place, if_absent)) {}

Store::Store(Store&& other) noexcept = default;
Store::~Store() = default;

std::unique_ptr<Snapshot> Store::snapshot(Bills bills) { return backend_->snapshot(bills); }

std::optional<int> Store::ledger_version() { return backend_->ledger_version(); }

DerivationState Store::derivation_state(const LedgerSettings& settings, const Thresholds& limits) {
  return backend_->derivation_state(settings, limits);
}

void Store::reconnect() { backend_->reconnect(); }

std::int64_t Store::change_count() { return backend_->change_count(); }

bool Store::derive(const LedgerRequest& request, const InWorkspace& work) {
  return backend_->derive(*this, request, work);
}

void Store::downsample(const LedgerSettings& settings, const InWorkspace& work) {
  backend_->downsample(*this, settings, work);
}

void Store::join_servers(const std::string& name, const std::function<void()>& on_news) {
  backend_->join_servers(name, on_news);
}

LedgerWatch Store::watch_other_servers() { return backend_->watch_other_servers(); }

bool Store::is_shared() const { return is_shared_place(place_); }

bool Store::is_writable() { return is_shared() || connection_of(*this).is_writable(); }

void Store::check_writable() {
  if (!is_shared()) connection_of(*this).check_writable();
}

void Store::change_private_copy(const StoreUnwritable& why, const std::function<void()>& change) {
  if (is_shared()) throw StoreUnwritable(why);
  connection_of(*this).refuse_writes(why);
  connection_of(*this).change_private_copy(change);
}

bool Store::has_records() { return backend_->has_records(); }

Lock Store::lock() { return backend_->lock(IfTaken::kWait); }

Lock Store::try_lock() { return backend_->lock(IfTaken::kGiveUp); }

void prepare_for_server(const std::filesystem::path& place) {
  try {
    Store(place, Store::IfAbsent::kCreate).check_writable();
  } catch (const StoreError&) {
    // A server that has run here before takes writes into its inbox while ClickHouse is down.
    if (!is_on_cluster(place) || !Inbox::exists(folder_of(place))) throw;
  }
}

bool upgrade_store_at(const std::filesystem::path& place) {
  return is_on_cluster(place) && upgrade_store(cluster_address(place));
}

bool is_in_use(const std::filesystem::path& place) {
  std::error_code absent;
  return is_on_cluster(place) ? Store::exists(place)
                              : !std::filesystem::is_empty(place, absent) && !absent;
}

std::filesystem::path unfinished_copy_of(const std::filesystem::path& folder) {
  return fmt::format("{}{}{}", folder.string(), kPartial, getpid());
}

std::optional<std::filesystem::path> target_of_unfinished_copy(
    const std::filesystem::path& folder) {
  const std::string name = (folder.has_filename() ? folder : folder.parent_path()).string();
  const std::size_t mark = name.rfind(kPartial);
  if (mark == std::string::npos) return std::nullopt;
  const auto maker = to_integer(name.substr(mark + kPartial.size()));
  if (!maker || maker == getpid()) return std::nullopt;
  return name.substr(0, mark);
}

void refuse_unfinished_copy(const std::string& name) {
  throw StoreError(name + ": it is a copy that has not been finished",
                   "wait for that copy, or if it was stopped, run it again");
}

Lock lock_task(const std::filesystem::path& place, const std::string& task) {
  const std::filesystem::path folder = folder_of(place);
  if (std::error_code reported_by_lock; is_on_cluster(place))
    make_private_folder(folder, reported_by_lock);
  return lock_file(folder / (task + ".lock"), IfTaken::kWait);
}

}  // namespace gputally
