#include "server/host.h"

#include "ingest/up_to_date.h"

namespace gputally {
namespace {

constexpr Duration kLongestQueue = 30 * kSecond;

}  // namespace

ServerHost::~ServerHost() {
  if (has_turn_) context_.readers.release();
}

Store& ServerHost::store() {
  if (store_) return *store_;
  has_turn_ = has_turn_ || context_.readers.try_acquire_for(kLongestQueue);
  if (!has_turn_) throw Unavailable("too many reports are being made at once", "ask again soon");
  Store store(context_.place, Store::IfAbsent::kFail);
  check_ledger_version(store);
  if (const LedgerState state = state_of(store, context_.config());
      !state.is_readable || state.has_other_settings())
    throw Unavailable(
        "the books are being derived again, after an upgrade or under new settings",
        "ask again soon; servers that share a store need the same release and settings");
  return store_.emplace(std::move(store));
}

std::optional<std::string> ServerHost::register_fault() {
  const std::optional<SourceState> state = context_.watch.state();
  return state && state->is_down() ? std::optional{state->detail} : std::nullopt;
}

}  // namespace gputally
