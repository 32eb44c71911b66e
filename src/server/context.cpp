#include "server/context.h"

#include <fmt/format.h>

#include <filesystem>
#include <memory>

#include "base/console.h"
#include "derive/derive.h"
#include "store/place.h"

namespace gputally {
namespace {

constexpr std::ptrdiff_t kMostReaders = 4;
}  // namespace

ServerContext::ServerContext(const Config& settings, LiveConfig live_settings,
                             RegisterWatch& register_watch, const Access& who_may, Inbox& mail,
                             const ServerLock& lock)
    : InboxOutlet(mail),
      place(settings.store),
      live(std::move(live_settings)),
      watch(register_watch),
      access(who_may),
      largest_body(static_cast<std::size_t>(live.server.max_body_mib) << 20),
      inbox(mail),
      updater([this] { return watch.config(); }, mail, lock, live.interval, live.acting.own_name),
      workers(log_change),
      writers(mail, clock_now()),
      view(settings),
      cache(settings.store),
      readers(kMostReaders) {}

void ServerContext::deliver(const Batch& batch) {
  InboxOutlet::deliver(batch);
  view.add(batch, clock_now());
}

std::vector<SourceState> ServerContext::sources() {
  std::vector<SourceState> all = {updater.state()};
  if (const auto state = watch.state()) all.push_back(*state);
  add_all(all, workers.states());
  add_all(all, writers.states(clock_now()));
  return all;
}

void log_change(const SourceState& source) {
  if (source.is_down()) {
    print_warning(fmt::format("{}: {}{}", source.name, source.detail,
                              source.remedy.empty() ? "" : "; " + source.remedy));
  } else {
    print_note(source.name + ": it works again");
  }
}

}  // namespace gputally
