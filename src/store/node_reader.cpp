#include "store/node_reader.h"

#include <algorithm>
#include <string>

#include "store/archive.h"
#include "store/depot.h"

namespace gputally {

std::vector<Stay> load_stays(Database& database, std::int64_t node, Span span) {
  std::vector<Stay> stays;
  for (Statement rows =
           database.query(R"(SELECT data FROM stays WHERE node = ? AND "to" > ? AND "from" < ?)",
                          node, span.from, span.to);
       rows.next();)
    add_all(stays, unpack<std::vector<Stay>>(rows.get<Blob>(0).bytes));
  std::erase_if(stays, [&](const Stay& stay) { return !stay.span.overlaps(span); });
  std::ranges::sort(stays);
  return stays;
}

Profile load_profile(Database& database, std::int64_t node, Time day) {
  const auto blob = load_from(database, kProfiles, node, day);
  return blob ? unpack<Profile>(*blob) : Profile{};
}

}  // namespace gputally
