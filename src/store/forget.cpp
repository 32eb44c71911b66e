#include "store/forget.h"

#include "base/json.h"
#include "base/text.h"
#include "store/backend.h"
#include "store/sqlite/files.h"

namespace gputally {
namespace {

// Only values change, since a person may be called "user" or "job".
void replace_in(Json& json, const Aliases& alias, std::string_view key) {
  if (json.is_string() && !is_one_of(key, {"cluster", "node", "pool"}))
    json = alias.in_column(key == "user" ? key : "detail", json.get<std::string>());
  if (!json.is_structured()) return;
  for (const auto& item : json.items()) replace_in(item.value(), alias, item.key());
}

// An audit entry's subject or evidence, which may be JSON.
std::string in_document(const std::string& text, const Aliases& alias) {
  constexpr std::array kExemptionScope = {"cluster", "tenant",   "project",
                                          "user",    "workload", "job"};
  const Json before = Json::parse(text, nullptr, false);
  if (!before.is_structured()) return alias.in_text(text);
  Json after = before;
  if (after.is_array() && after.size() == kExemptionScope.size()) {
    for (std::size_t at = 0; at < after.size(); ++at)
      replace_in(after[at], alias, kExemptionScope[at]);
  } else {
    replace_in(after, alias, "");
  }
  return after == before ? text : to_line(after);
}

}  // namespace

Aliases alias_for(Store& store, const std::string& name) {
  Backend& backend = backend_of(store);
  return backend.aliases().of_person(
      name, [&](const std::string& alias) { return backend.has_user(alias); });
}

bool is_forgotten(Store& store, const std::string& name) {
  return backend_of(store).aliases().of_user(name) != name;
}

NamedRows replace_name(Store& store, const Aliases& alias, const Replacement& first,
                       RemovalMode mode) {
  const Replacement in_logs = [&](std::string_view column, const std::string& stored) {
    const std::string text = first(column, stored);
    return is_one_of(column, {"subject", "evidence"}) ? in_document(text, alias)
                                                      : alias.in_column(column, text);
  };
  return backend_of(store).replace_name(alias, in_logs, mode);
}

std::optional<std::string> scrub_store(Store& store) {
  const Lock lock = store.lock();
  std::optional<std::string> left = backend_of(store).scrub();
  for (const std::filesystem::path& file : databases_beside(store.folder())) {
    Database database(file.string());
    if (auto why = scrub_file(database)) left = std::move(why);
  }
  return left;
}

}  // namespace gputally
