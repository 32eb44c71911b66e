#include "store/aliases.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <random>

#include "base/hash.h"
#include "base/text.h"
#include "store/sqlite/database.h"

namespace gputally {
namespace {

bool joins_words(std::string_view text, std::size_t at) {
  const auto is_letter = [](unsigned char byte) { return byte >= 0x80 || std::isalnum(byte) != 0; };
  return at > 0 && at < text.size() && is_letter(static_cast<unsigned char>(text[at - 1])) &&
         is_letter(static_cast<unsigned char>(text[at]));
}

}  // namespace

bool Aliases::Alias::stands_for(std::string_view name) const {
  return std::ssize(name) == length && fingerprint(salt + std::string(name)) == hash;
}

Aliases::Aliases(Database& database) {
  for (Statement rows =
           database.query("SELECT alias, salt, length, hash FROM aliases ORDER BY rowid");
       rows.next();)
    aliases_.push_back({rows.get<std::string>(0), rows.get<std::string>(1),
                        rows.get<std::int64_t>(2), rows.get<std::int64_t>(3)});
}

Aliases Aliases::of_person(const std::string& name,
                           const std::function<bool(const std::string&)>& is_user) const {
  for (const Alias& one : aliases_) {
    if (one.stands_for(name)) return Aliases({one});
  }
  // An export of another store may have brought aliases with it.
  std::size_t number = aliases_.size();
  std::string alias;
  while (alias.empty() || std::ranges::count(aliases_, alias, &Alias::alias) > 0 || is_user(alias))
    alias = fmt::format("{}-{}", kAliasPrefix, ++number);
  std::random_device random;
  const std::string salt = fmt::format("{:08x}{:08x}", random(), random());
  return Aliases({{alias, salt, std::ssize(name), fingerprint(salt + name)}});
}

void Aliases::save(Database& database) const {
  for (const Alias& one : aliases_)
    database.run("INSERT OR IGNORE INTO aliases VALUES (?, ?, ?, ?)", one.alias, one.salt,
                 one.length, one.hash);
}

std::string Aliases::of_user(const std::string& user) const {
  const auto found =
      std::ranges::find_if(aliases_, [&](const Alias& one) { return one.stands_for(user); });
  return found == aliases_.end() ? user : found->alias;
}

std::string Aliases::in_text(const std::string& text) const {
  std::string changed = text;
  for (const Alias& one : aliases_) {
    const auto length = static_cast<std::size_t>(one.length);
    for (std::size_t at = 0; at + length <= changed.size(); ++at) {
      if (joins_words(changed, at) || joins_words(changed, at + length)) continue;
      // A number in a text is more likely a job's id or a figure than a user's id.
      const std::string_view word = std::string_view(changed).substr(at, length);
      if (all_digits(word) || !one.stands_for(word)) continue;
      changed.replace(at, length, one.alias);
      at += one.alias.size() - 1;
    }
  }
  return changed;
}

bool Aliases::may_name_person(std::string_view column) {
  return is_one_of(
      column, {"user", "by", "closed_by", "job", "tenant", "project", "workload", "gang", "labels",
               "owner", "service_account", "command", "reason", "detail"});
}

std::string Aliases::in_column(std::string_view column, const std::string& text) const {
  if (aliases_.empty() || !may_name_person(column)) return text;
  // "ann.lee" is someone else than "ann".
  if (is_one_of(column, {"user", "by", "closed_by"}))
    return column != "user" && text.starts_with("the token ") ? in_text(text) : of_user(text);
  return in_text(text);
}

Holder Aliases::in(Holder holder) const {
  holder.user = of_user(holder.user);
  for (std::string* text : {&holder.job, &holder.tenant, &holder.project, &holder.workload,
                            &holder.service_account, &holder.labels})
    *text = in_text(*text);
  return holder;
}

}  // namespace gputally
