// The names that `store forget` gave to people. The store keeps only a salted hash of each real
// name, which is enough to replace it in later records.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/holder.h"
#include "model/records.h"

namespace gputally {

class Database;

class Aliases {
 public:
  struct Alias {
    std::string alias;
    std::string salt;
    std::int64_t length = 0;
    std::int64_t hash = 0;

    [[nodiscard]] bool stands_for(std::string_view name) const;

    static constexpr std::string_view kTable = "aliases";
    static void columns(auto& self, auto&& visit) {
      visit("alias", self.alias);
      visit("salt", self.salt);
      visit("length", self.length);
      visit("hash", self.hash);
    }
  };

  explicit Aliases(std::vector<Alias> aliases) : aliases_(std::move(aliases)) {}
  // Those of a store.
  explicit Aliases(Database& database);

  // Only this person's: the alias that they have, or else a new one that is no user's name.
  [[nodiscard]] Aliases of_person(const std::string& name,
                                  const std::function<bool(const std::string&)>& is_user) const;

  [[nodiscard]] const std::vector<Alias>& all() const { return aliases_; }
  void save(Database& database) const;

  // Replaces a field that is a person's name and nothing else.
  [[nodiscard]] std::string of_user(const std::string& user) const;
  // Also replaces the name where it is a word of the text, as in "jupyter-alice".
  [[nodiscard]] std::string in_text(const std::string& text) const;
  // Columns that name hardware or a state never change.
  static bool may_name_person(std::string_view column);
  // Any column of a record.
  [[nodiscard]] std::string in_column(std::string_view column, const std::string& text) const;

  template <class Record>
  [[nodiscard]] Record in(Record record) const {
    if (aliases_.empty()) return record;
    Record::columns(record, [&](std::string_view column, auto& field) {
      if constexpr (std::is_same_v<decltype(field), std::string&>) field = in_column(column, field);
    });
    return record;
  }
  [[nodiscard]] Holder in(Holder holder) const;

 private:
  std::vector<Alias> aliases_;
};

constexpr std::string_view kAliasPrefix = "forgotten";

}  // namespace gputally
