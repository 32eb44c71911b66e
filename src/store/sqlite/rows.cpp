#include "store/sqlite/rows.h"

#include <algorithm>

namespace gputally {
namespace {

Inventory take_inventory(std::string_view& bytes) {
  take_counted(bytes);  // The outline.
  Inventory inventory;
  unpack_from(bytes, inventory);
  return inventory;
}

}  // namespace

std::string pack_inventory(Inventory inventory) {
  std::string outline;
  pack_into(outline, outline_of(inventory));
  std::vector<std::vector<Address>> addresses;
  for (Card& card : inventory.cards) addresses.push_back(std::exchange(card.addresses, {}));
  inventory.facts.uuids.clear();
  std::string bytes;
  pack_into(bytes, outline);
  pack_into(bytes, inventory);
  pack_into(bytes, addresses);
  return with_checksum(bytes);
}

Outline unpack_outline(std::string_view blob) {
  std::string_view bytes = checked(blob);
  bytes = take_counted(bytes);
  Outline outline;
  unpack_from(bytes, outline);
  return outline;
}

Inventory unpack_inventory(std::string_view blob) {
  std::string_view bytes = checked(blob);
  return take_inventory(bytes);
}

std::vector<Card> unpack_cards(std::string_view blob) {
  std::string_view bytes = checked(blob);
  Inventory inventory = take_inventory(bytes);
  std::vector<std::vector<Address>> addresses;
  unpack_from(bytes, addresses);
  for (std::size_t at = 0; at < addresses.size(); ++at)
    inventory.cards.at(at).addresses = std::move(addresses[at]);
  return std::move(inventory.cards);
}

std::vector<JobPlacement> select_placements(Database& database, NodeId node, Span span, Time end) {
  auto placements = unpack_lists<JobPlacement>(database.query(
      R"(SELECT data FROM stays WHERE node = ? AND "to" > ? AND "to" <= ? AND "from" < ?)", node,
      span.from, end, span.to));
  std::erase_if(placements, [&](const JobPlacement& one) { return !one.span.overlaps(span); });
  std::ranges::sort(placements);
  return placements;
}

std::optional<std::string> load_profile(Database& database, NodeId node, Time day) {
  return database.value<std::string>("SELECT data FROM profiles WHERE node = ? AND day = ?", node,
                                     day);
}

Holder holder_in(const Statement& row, int column) {
  Holder holder;
  std::string_view bytes = row.get<Blob>(column).bytes;
  unpack_from(bytes, holder);
  return holder;
}

Usage usage_in(const Statement& row) {
  return {row.get<std::string>(0),
          row.get<std::string>(1),
          row.get<std::string>(2),
          row.get<std::string>(3),
          {row.get<Time>(4), row.get<Time>(5)},
          row.get<double>(6),
          row.get<std::optional<double>>(7).value_or(kBlank),
          static_cast<Bound>(row.get<int>(8)),
          row.get<double>(9)};
}

Statement select_stays(Database& database, const std::string& columns, const Subject& subject) {
  const std::string select = "SELECT " + columns + " FROM stays WHERE job = ?";
  return subject.node == 0 ? database.query(select, subject.job)
                           : database.query(select + " AND node = ?", subject.job, subject.node);
}

}  // namespace gputally
