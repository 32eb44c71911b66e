#include "ledger/demand.h"

namespace gputally {
namespace {

// Cards first seen this soon after a node's first were there from the start.
constexpr Duration kFirstSightings = kHour;
// One job's end may be recorded a little after the next one's start.
constexpr Duration kHandover = kMinute;

struct Need {
  Span span;
  int cards = 0;
};

// Three cards over two nodes do not show that each has two.
Share proven_share(const Holding& holding) {
  const bool uneven = holding.basis == Basis::kEvenSplit && holding.share > kWholeCard;
  return holding.share - (uneven ? holding.share % kWholeCard : 0);
}

// The number of cards that the holdings need, over time.
std::vector<Need> needs_of(const std::vector<Holding>& holdings, bool count_even_splits) {
  std::map<Time, std::vector<std::pair<const Holding*, int>>> changes;
  for (const Holding& holding : holdings) {
    if (holding.basis == Basis::kEvenSplit && !count_even_splits) continue;
    changes[holding.span.from].emplace_back(&holding, 1);
    changes[holding.span.to].emplace_back(&holding, -1);
  }
  std::vector<Need> needs;
  std::map<std::optional<std::size_t>, Share> held;
  for (const auto& [time, list] : changes) {
    for (const auto& [holding, sign] : list) held[holding->card] += sign * proven_share(*holding);
    Share total = 0;
    for (const auto& [card, share] : held) total += card ? std::min(share, kWholeCard) : share;
    if (!needs.empty()) needs.back().span.to = time;
    needs.push_back({{time, time}, whole_cards_for(total)});
  }
  return needs;
}

Time first_installed(const Card& card) {
  return card.installed.empty() ? kDistantFuture : card.installed.front().from;
}

void install(Card& card, Span span) {
  card.installed.push_back(span);
  card.installed = unite(std::move(card.installed));
}

void backdate_first_cards(std::vector<Card>& cards, Time first_job) {
  Time first_seen = kDistantFuture;
  for (const Card& card : cards) first_seen = std::min(first_seen, first_installed(card));
  if (first_seen <= first_job) return;
  for (Card& card : cards) {
    if (first_installed(card) <= first_seen + kFirstSightings)
      install(card, {first_job, first_installed(card)});
  }
}

void install_pinned(Plan& plan) {
  std::vector<Card>& cards = plan.inventory.cards;
  std::vector<Spans> held(cards.size());
  for (const Holding& holding : plan.holdings) {
    if (holding.card) held[*holding.card].push_back(holding.span);
  }
  for (std::size_t at = 0; at < cards.size(); ++at) {
    Spans spans = unite(std::move(held[at]));
    if (spans.empty()) continue;
    spans.push_back({spans.front().from, first_installed(cards[at])});
    spans.insert(spans.end(), cards[at].installed.begin(), cards[at].installed.end());
    cards[at].installed = unite(std::move(spans));
  }
}

void add_card(std::vector<Card>& cards, Time since) {
  std::set<int> used;
  for (const Card& card : cards) used.insert(card.index);
  const int index = first_unused(used);
  cards.push_back({.index = index, .installed = {{since, kDistantFuture}}});
}

void meet(Inventory& inventory, Need need, Time first_job) {
  std::vector<Card>& cards = inventory.cards;
  const Time time = need.span.from;
  const auto installed = [&](const Card& card) { return covers(card.installed, time); };
  for (auto have = std::ranges::count_if(cards, installed); have < need.cards; ++have) {
    const auto soonest = std::ranges::min_element(cards, {}, [&](const Card& card) {
      return first_installed(card) > time ? first_installed(card) : kDistantFuture;
    });
    if (soonest != cards.end() && first_installed(*soonest) > time) {
      install(*soonest, {time, first_installed(*soonest)});
    } else if (!inventory.facts.has_cards) {
      add_card(cards, first_job);
      inventory.caveats.lower_bound = true;
    } else {
      return;
    }
  }
}

}  // namespace

void install_for_demand(Plan& plan) {
  if (plan.holdings.empty()) return;
  Inventory& inventory = plan.inventory;
  const bool jobs_alone = !inventory.facts.has_cards && !inventory.facts.has_telemetry;
  inventory.caveats.lower_bound = jobs_alone;

  const Time first_job = std::ranges::min(plan.holdings, {}, &Holding::span).span.from;
  backdate_first_cards(inventory.cards, first_job);
  install_pinned(plan);
  for (const Need need : needs_of(plan.holdings, jobs_alone)) {
    if (jobs_alone || need.span.length() > kHandover) meet(inventory, need, first_job);
  }
  for (const Holding& holding : plan.holdings) {
    if (holding.basis == Basis::kScheduler)
      meet(inventory, {holding.span, whole_cards_for(holding.share)}, first_job);
  }
}

}  // namespace gputally
