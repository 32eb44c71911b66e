#include "derive/retention.h"

#include <array>

#include "ledger/downsample.h"
#include "store/tables.h"

namespace gputally {
namespace {

std::int64_t downsample_host(Tables& tables, const LedgerSettings& settings, NodeId node,
                             HostId host, Time cutoff) {
  const auto days = tables.records.days_to_downsample(host, floor_to(cutoff, kDay));
  // Replace a day only after the next day's means are computed, because those need this day's
  // samples near midnight.
  std::optional<std::pair<Time, std::vector<Samples>>> waiting;
  const auto replace_waiting = [&] {
    if (waiting) tables.records.replace_samples(host, waiting->first, std::move(waiting->second));
  };
  for (const Time day : days) {
    const auto plan = tables.entries.plan_of(node, day);
    if (!plan) continue;
    const Span span{day, day + kDay};
    std::vector<Samples> means =
        downsample(*plan, decode_around(tables.reads.samples_near(std::array{host}, span), span),
                   span, settings);
    replace_waiting();
    waiting.emplace(day, std::move(means));
  }
  replace_waiting();
  return std::ssize(days);
}

}  // namespace

std::int64_t apply_retention(Store& store, const LedgerSettings& settings, Time cutoff) {
  std::int64_t days = 0;
  store.downsample(settings, [&](Store& workspace) {
    const std::map<NodeId, Node> nodes = workspace.snapshot()->nodes();
    for (const auto& [id, node] : nodes) {
      Tables tables(workspace);
      for (const HostId host : node.hosts)
        days += downsample_host(tables, settings, id, host, cutoff);
      tables.commit();
    }
  });
  return days;
}

}  // namespace gputally
