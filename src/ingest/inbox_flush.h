#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sources/outlet.h"
#include "store/inbox.h"
#include "store/store.h"

namespace gputally {

// Puts live records in a store's inbox.
class InboxOutlet : public Outlet {
 public:
  explicit InboxOutlet(Inbox& inbox) : inbox_(inbox) {}

  void deliver(const Batch& batch) override;
  void deliver(std::vector<PushedSeries> series, const std::string& cluster) override;
  std::string recall(const std::string& source) override { return inbox_.recall(source); }
  void remember(const std::string& source, std::string_view bytes) override {
    inbox_.remember(source, bytes);
  }

 private:
  Inbox& inbox_;
};

bool has_unflushed(Inbox& inbox);

// Moves the inbox's current entries into the store. If the process is killed, some records may be
// moved twice, but they count once. The caller must hold the write lock.
void flush_inbox(Inbox& inbox, Store& store, Time now);

}  // namespace gputally
