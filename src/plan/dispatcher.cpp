#include "plan/dispatcher.h"

#include <algorithm>

namespace gputally {
namespace {

// Slurm's bf_interval, and about as far into the queue as its bf_max_job_test reaches.
constexpr Duration kBackfillInterval = 30 * kSecond;
constexpr std::size_t kBackfillDepth = 100;

bool overlap(const Reach& a, const Reach& b) { return std::ranges::find_first_of(a, b) != a.end(); }

}  // namespace

Dispatcher::Dispatcher(const Scene& scene)
    : scene_(scene),
      stock_(scene),
      lanes_(scene),
      charged_(scene.caps.size()),
      expected_ends_(scene.jobs.size()),
      promised_nodes_(scene.nodes.size()),
      no_nodes_(scene.nodes.size()) {}

void Dispatcher::enqueue(std::span<const std::size_t> jobs) {
  Lane& lane = lanes_.lane_for(jobs);
  if (!lane.possible) return;
  Ticket ticket{tickets_++, jobs.front(), jobs.size() > 1};
  for (const std::size_t job : jobs)
    ticket.limit = std::max({ticket.limit, scene_.jobs[job].limit, scene_.jobs[job].length});
  if (lane.tickets.empty()) waiting_.push_back(&lane);
  lane.tickets.push_back(ticket);
}

void Dispatcher::cancel(std::size_t job) {
  Lane& lane = lanes_.lane_for({&job, 1});
  std::erase_if(lane.tickets, [&](const Ticket& ticket) { return ticket.job == job; });
  if (lane.tickets.empty()) std::erase(waiting_, &lane);
}

void Dispatcher::set_in_service(std::size_t card, bool in_service) {
  stock_.set_in_service(card, in_service);
  service_changed_ = true;
}

void Dispatcher::expect_end(std::size_t job, Time time, const Grants& grants) {
  if (scene_.habits.order == Order::kBackfill) by_end_[{expected_ends_[job] = time, job}] = &grants;
}

void Dispatcher::release(std::size_t job, const Grants& grants, Time now) {
  stock_.give_back(grants);
  if (const auto cap = scene_.jobs[job].cap) charged_[*cap] -= scene_.jobs[job].charge;
  by_end_.erase({expected_ends_[job], job});
  if (expected_ends_[job] != now) surprised_ = now;
}

void Dispatcher::dispatch(Time now, const Start& start) {
  if (std::exchange(service_changed_, false)) surprised_ = now;
  closed_.clear();
  for (const Promise& promise : promises_) {
    for (const std::size_t node : promise.nodes) promised_nodes_.erase(node);
  }
  earlier_promises_ = std::exchange(promises_, {});

  std::vector<Cursor> cursors;
  cursors.reserve(waiting_.size());
  for (Lane* lane : waiting_) cursors.push_back({lane->tickets.front().number, lane});
  std::ranges::make_heap(cursors, std::greater{}, &Cursor::number);
  while (!cursors.empty() && closed_.size() < scene_.kinds) {
    std::ranges::pop_heap(cursors, std::greater{}, &Cursor::number);
    Lane& lane = *cursors.back().lane;
    const std::optional<std::size_t> next = try_ticket(lane, cursors.back().at, now, start);
    cursors.pop_back();
    if (!next || *next >= lane.tickets.size()) continue;
    cursors.push_back({lane.tickets[*next].number, &lane, *next});
    std::ranges::push_heap(cursors, std::greater{}, &Cursor::number);
  }
  std::erase_if(waiting_, [](const Lane* lane) { return lane->tickets.empty(); });
}

std::optional<std::size_t> Dispatcher::try_ticket(Lane& lane, std::size_t at, Time now,
                                                  const Start& start) {
  // A job that its cap holds back does not hold back others.
  if (lane.cap && charged_[*lane.cap] + lane.charge > scene_.caps[*lane.cap]) return std::nullopt;
  if (!stock_.may_fit(lane.sum, lane.kinds)) {
    note_blocked(lane);
    return std::nullopt;
  }
  const Ticket ticket = lane.tickets[at];
  const Duration slack = keep_promises(lane, now) - now;
  const bool borrows = ticket.limit <= slack;
  if (auto found = find_for(lane, stock_, borrows ? no_nodes_ : promised_nodes_, closed_)) {
    lane.tickets.erase(lane.tickets.begin() + static_cast<std::ptrdiff_t>(at));
    if (lane.cap) charged_[*lane.cap] += lane.charge;
    // It may have taken what an earlier round promised to a job behind it.
    std::erase_if(earlier_promises_,
                  [&](const Promise& promise) { return overlap(promise.lane->kinds, lane.kinds); });
    start(ticket, std::move(*found));
    return at;
  }
  note_blocked(lane);
  for (++at; !borrows && at < std::min(lane.tickets.size(), kBackfillDepth); ++at) {
    if (lane.tickets[at].limit <= slack) return at;
  }
  return std::nullopt;
}

void Dispatcher::note_blocked(const Lane& lane) {
  const Order order = scene_.habits.order;
  const auto is_ahead = [&](const Promise& promise) {
    return overlap(promise.lane->kinds, lane.kinds);
  };
  // Nor does a job hold back others while too few of its nodes are in service.
  if (order == Order::kFirstFit || std::ranges::any_of(promises_, is_ahead) ||
      !stock_.may_fit_when_empty(lane.sum, lane.kinds))
    return;
  if (order == Order::kFifo) {
    add_all(closed_, lane.kinds);
    sort_unique(closed_);
    return;
  }
  const std::size_t ticket = lane.tickets.front().number;
  const auto earlier = std::ranges::find(earlier_promises_, ticket, &Promise::ticket);
  const Promise& promise = promises_.emplace_back(
      earlier == earlier_promises_.end() ? Promise{&lane, ticket} : *earlier);
  for (const std::size_t node : promise.nodes) promised_nodes_.insert(node);
}

// Returns when the first promise on the lane's kinds falls due. One is worked out only when a job
// could make use of it.
Time Dispatcher::keep_promises(const Lane& lane, Time now) {
  Time due = kDistantFuture;
  for (Promise& promise : promises_) {
    if (!overlap(promise.lane->kinds, lane.kinds)) continue;
    const bool outdated =
        promise.made && surprised_ > *promise.made && now >= *promise.made + kBackfillInterval;
    if (!promise.made || outdated || promise.time <= now) make(promise, now);
    due = std::min(due, promise.time);
  }
  return due;
}

// Lets jobs end in their expected order until the ticket fits, and then puts all back.
void Dispatcher::make(Promise& promise, Time now) {
  for (const std::size_t node : promise.nodes) promised_nodes_.erase(node);
  promise = {promise.lane, promise.ticket, now};
  const Lane& lane = *promise.lane;
  auto ended = by_end_.begin();
  while (ended != by_end_.end() && promise.nodes.empty()) {
    const Time time = ended->first.first;
    stock_.give_back(*ended++->second);
    const auto found =
        stock_.may_fit(lane.sum, lane.kinds) ? find_for(lane, stock_, no_nodes_) : std::nullopt;
    if (!found) continue;
    promise.time = time;
    for (const Grants& grants : *found) {
      stock_.give_back(grants);
      for (const Grant& grant : grants)
        promised_nodes_.insert(promise.nodes.emplace_back(stock_.node_of(grant.card)));
    }
  }
  for (auto job = by_end_.begin(); job != ended; ++job) stock_.take(*job->second);
}

}  // namespace gputally
