#include "server/ledger_updater.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/console.h"
#include "base/text.h"
#include "derive/derive.h"
#include "derive/retention.h"
#include "ingest/inbox_flush.h"
#include "ingest/up_to_date.h"

namespace gputally {
namespace {

// A report waits for a round only if rounds take less than this.
constexpr Duration kQuickRound = 3 * kSecond;
constexpr Duration kLongestWait = 10 * kSecond;
constexpr Duration kLookForCommandsEvery{100};
// After these waits, the updater counts as stalled.
constexpr Duration kLongestLockWait = 15 * kSecond;
constexpr Duration kLongestStep = 30 * kMinute;
constexpr const char* kLockedOut = "another process holds the store's write lock";
constexpr const char* kStuck = "a round has stopped making progress";

}  // namespace

LedgerUpdater::LedgerUpdater(std::function<Config()> settings, Inbox& inbox,
                             const ServerLock& server_lock, Duration interval,
                             std::string server_name)
    : settings_(std::move(settings)),
      inbox_(inbox),
      server_lock_(server_lock),
      interval_(interval),
      server_name_(std::move(server_name)) {
  std::thread([this] { work(); }).detach();
}

void LedgerUpdater::expect_progress(Duration patience, const char* or_else) {
  const std::scoped_lock lock(mutex_);
  stalled_at_ = Clock::now() + patience;
  stall_ = or_else;
}

SourceState LedgerUpdater::state_now() const {
  if (!stalled_at_ || Clock::now() < *stalled_at_) return state_;
  return {state_.name, std::string(SourceState::kHung), state_.last_success, stall_,
          "wait for an import that is running, or look at the store's disk; what was acknowledged "
          "waits in the inbox"};
}

void LedgerUpdater::note_news() {
  const std::scoped_lock lock(mutex_);
  has_news_ = true;
  changed_.notify_all();
}

Store& LedgerUpdater::open_store(const Config& config) {
  // A store that was opened on a full disk is read-only, so open it again.
  if (store_ && !store_->is_writable()) store_.reset();
  if (store_) store_->reconnect();
  Store& store = store_ ? *store_ : store_.emplace(config.store, Store::IfAbsent::kFail);
  store.join_servers(server_name_, [this] { note_news(); });
  return store;
}

// Returns whether there was anything to do.
bool LedgerUpdater::run_round(Time now, bool flushes) {
  expect_progress(kLongestStep, kStuck);
  const Config config = settings_();
  Store& store = open_store(config);
  const bool downsamples = config.retain_samples && now - downsampled_at_ >= kHour;
  flushes = flushes && has_unflushed(inbox_);
  bool is_current = state_of(store, config).is_current;
  bool has_worked = downsamples || flushes;
  if (has_worked || !is_current) {
    expect_progress(kLongestLockWait, kLockedOut);
    const Lock lock = store.lock();
    const auto progress = [this](double /*done*/) { expect_progress(kLongestStep, kStuck); };
    const auto derive = [&] { return derive_ledger(store, config.ledger, config.rules, progress); };
    progress(0);
    if (flushes) flush_inbox(inbox_, store, now);
    has_worked |= derive();
    if (downsamples) {
      downsampled_at_ = now;
      apply_retention(store, config.ledger, now - *config.retain_samples);
      derive();
    }
    is_current = state_of(store, config).is_current;
  }
  const std::scoped_lock lock(mutex_);
  others_are_behind_ = !is_current;
  return has_worked;
}

void LedgerUpdater::work() {
  Clock::time_point flushed_at = Clock::now();
  Clock::time_point takes_news_at;
  for (std::unique_lock lock(mutex_);;) {
    // Rest for at least as long as the last round took, so that a large fleet delays the books
    // instead of slowing the server.
    const Clock::time_point rested_at = Clock::now() + cost_;
    const auto is_due = [&] {
      return std::max(wanted_, server_lock_.round_wanted()) > begun_ ||
             Clock::now() >= std::max(flushed_at + interval_, rested_at);
    };
    while (!is_due() && !(has_news_ && Clock::now() >= takes_news_at))
      changed_.wait_for(lock, kLookForCommandsEvery);
    // A round for news alone only derives. If it flushed, that would be news to the other servers,
    // and they would never rest.
    const bool flushes = is_due();
    has_news_ = false;
    if (flushes) server_lock_.note_begun(++begun_);
    SourceState state{state_.name, std::string(SourceState::kFailing), state_.last_success};
    lock.unlock();

    const Time now = clock_now();
    const Clock::time_point start = Clock::now();
    bool worked = false;
    try {
      worked = run_round(now, flushes);
      state.state = SourceState::kOk;
      if (flushes) state.last_success = floor_to(now, kSecond);
    } catch (const std::exception& error) {
      state.detail = error.what();
      state.remedy = "mend that; what was acknowledged waits in the inbox";
    }

    lock.lock();
    // Another server may be waiting for the news to be entered, so only such a round delays the
    // next.
    if (flushes) {
      flushed_at = Clock::now();
    } else {
      takes_news_at = Clock::now() + (Clock::now() - start);
    }
    if (worked) cost_ = std::chrono::duration_cast<Duration>(Clock::now() - start);
    if (!state.is_down()) state.detail = fmt::format("a round takes {:.1f} s", to_seconds(cost_));
    if (state.is_down() && !state_.is_down())
      print_error(Error("the books cannot be kept: " + state.detail, state.remedy));
    // Only a whole round shows that a failure is over.
    if (flushes || state.is_down()) state_ = std::move(state);
    stalled_at_.reset();
    if (!flushes) continue;
    finished_ = begun_;
    server_lock_.note_finished(finished_, !state_.is_down());
    changed_.notify_all();
  }
}

std::string LedgerUpdater::shortfall() const {
  const std::string since = state_.last_success
                                ? "what came after " + format_time(*state_.last_success)
                                : "the newest records";
  const SourceState state = state_now();
  return fmt::format("the books lack {}: {}", since,
                     state.is_down() ? state.detail : "the server is still entering it");
}

std::optional<std::string> LedgerUpdater::await_round(std::unique_lock<std::mutex>& lock,
                                                      Duration longest) {
  const std::int64_t round = wanted_ = begun_ + 1;
  changed_.notify_all();
  const Clock::time_point deadline = Clock::now() + longest;
  bool done = changed_.wait_until(lock, deadline, [&] { return finished_ >= round; });
  if (done && !state_.is_down() && others_are_behind_) {
    lock.unlock();
    Store store(settings_().store, Store::IfAbsent::kFail);
    done =
        await_other_servers(store, std::chrono::duration_cast<Duration>(deadline - Clock::now()));
    lock.lock();
    if (!done) return "the books lack the newest records: another server is still entering them";
  }
  return done && !state_.is_down() ? std::nullopt : std::optional{shortfall()};
}

std::optional<std::string> LedgerUpdater::catch_up() {
  std::unique_lock lock(mutex_);
  if (cost_ <= kQuickRound) return await_round(lock, kLongestWait);
  lock.unlock();
  const Config config = settings_();
  // Check in this order, because records move from the inbox to the store to the ledger.
  if (!has_unflushed(inbox_)) {
    Store store(config.store, Store::IfAbsent::kFail);
    if (state_of(store, config).is_current) return std::nullopt;
  }
  lock.lock();
  return shortfall();
}

std::optional<std::string> LedgerUpdater::finish_round() {
  std::unique_lock lock(mutex_);
  return await_round(lock, kHour);
}

SourceState LedgerUpdater::state() {
  const std::scoped_lock lock(mutex_);
  return state_now();
}

}  // namespace gputally
