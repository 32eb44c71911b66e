#include "ledger/outages.h"

#include "core/xid.h"

namespace gputally {
namespace {

// An outage with no end lasts until the scheduler shows the node back in service.
Time end_of_open_outage(Time last_sight, const NodeRecords& records) {
  const auto listed_later = [&](const CardRecord& row) {
    return !row.observed && row.seen > last_sight;
  };
  const auto started_later = [&](const Run& run) { return run.span.from > last_sight; };
  const bool back = std::ranges::any_of(records.cards, listed_later) ||
                    std::ranges::any_of(records.runs, started_later);
  return back ? last_sight : kDistantFuture;
}

// One for each outage record. The records of one outage merge, and one with an end wins.
std::vector<Span> spans_of_outages(const NodeRecords& records) {
  struct Ends {
    std::optional<Time> to;
    std::optional<Time> seen;
  };
  std::map<std::tuple<std::optional<int>, Time, bool>, Ends> outages;
  const auto ends_of = [&](const OutageRecord& record) -> Ends& {
    return outages[{record.gpu, record.from.value_or(kDistantPast),
                    record.state == kReservedState}];
  };
  for (const OutageRecord& record : records.outages) {
    Ends& ends = ends_of(record);
    ends.to = std::max(ends.to, record.to);
    ends.seen = std::max(ends.seen, record.seen);
  }
  // An end that was seen in advance is only planned. A reservation that is deleted gets an earlier.
  std::map<std::pair<std::optional<Time>, std::string>, Time> planned;
  for (const OutageRecord& record : records.outages) {
    if (!record.to || !record.seen) continue;
    Time& end = planned.try_emplace({record.from, record.reason}, *record.to).first->second;
    end = std::min(end, *record.to);
  }
  std::vector<Span> spans;
  for (const OutageRecord& record : records.outages) {
    const Ends& ends = ends_of(record);
    const Time open_end =
        ends.seen && !ends.to ? end_of_open_outage(*ends.seen, records) : kDistantFuture;
    spans.push_back(
        {record.from.value_or(kDistantPast), record.to.value_or(ends.to.value_or(open_end))});
    if (record.to && record.seen) spans.back().to = planned.at({record.from, record.reason});
  }
  return spans;
}

// The gauge keeps its last code until the exporter restarts, so a card that wakes again is back in
// service whatever the gauge shows.
Time back_in_service(const Trace& trace, std::vector<XidShown>::const_iterator error) {
  const auto cleared = std::ranges::find(error, trace.xids.end(), 0, &XidShown::code);
  const auto woke = std::ranges::upper_bound(trace.awake, error->span.from, {}, &Span::from);
  return std::min(cleared == trace.xids.end() ? kDistantFuture : cleared->span.from,
                  woke == trace.awake.end() ? kDistantFuture : woke->from);
}

void add_faults(std::vector<Card>& cards, const std::vector<Trace>& traces) {
  for (const Trace& trace : traces) {
    const auto at = find_card(cards, trace.device.address);
    if (!at || !trace.sighted) continue;
    // A card that takes its place has a trace of its own.
    Time replaced = kDistantFuture;
    for (const Trace& other : traces) {
      if (other.sighted && other.sighted->from > trace.sighted->to &&
          find_card(cards, other.device.address) == at)
        replaced = std::min(replaced, other.sighted->from);
    }
    std::vector<Fault>& faults = cards[*at].faults;
    for (const Span span : trace.unhealthy) faults.push_back({span, {}});
    for (auto shown = trace.xids.begin(); shown != trace.xids.end(); ++shown) {
      // A code that was there from the card's first sample may be months old.
      if (shown->code == 0 || shown->span.from <= trace.sighted->from) continue;
      const bool out = takes_out_of_service(class_of_xid(shown->code));
      faults.push_back({{shown->span.from, out ? std::min(back_in_service(trace, shown), replaced)
                                               : shown->span.from},
                        shown->code});
    }
  }
}

}  // namespace

void add_outages(Plan& plan, const NodeRecords& records, bool not_onboarded) {
  add_faults(plan.inventory.cards, records.traces);
  const std::vector<Span> spans = spans_of_outages(records);
  for (Card& card : plan.inventory.cards) {
    std::map<std::string_view, Spans> by_state;
    if (not_onboarded) by_state[kNotOnboarded].push_back(kAllTime);
    for (const Fault& fault : card.faults) by_state[kFaulty].push_back(fault.span);
    for (std::size_t i = 0; i < spans.size(); ++i) {
      const OutageRecord& record = records.outages[i];
      if (record.gpu.value_or(card.index) != card.index) continue;
      by_state[record.state].push_back(spans[i]);
      if (record.state == kReservedState)
        card.reservations.push_back({spans[i], record.reason, record.owner});
    }
    sort_unique(card.reservations);

    Spans left = card.installed;
    for (std::size_t cause = 0; cause < kOutageCauses.size(); ++cause) {
      card.outages[cause] = intersect(left, unite(by_state[kOutageCauses[cause]]));
      left = subtract(left, card.outages[cause]);
    }
  }
}

}  // namespace gputally
