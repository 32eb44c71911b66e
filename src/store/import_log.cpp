#include "store/import_log.h"

#include <algorithm>
#include <ranges>

#include "base/hostlist.h"
#include "base/text.h"
#include "store/backend.h"

namespace gputally {
namespace {

// Recordings of several machines may have been imported from the same path, so their nodes tell
// them apart. A list of GPUs or outages covers its whole cluster, and a corrected list may name
// quite different nodes.
bool has_same_subject(const ImportSubject& earlier, const ImportSubject& fresh) {
  const auto& nodes = fresh.nodes;
  if (earlier.nodes.empty() || nodes.empty()) return true;
  const bool is_recording = earlier.is_recording;
  return std::ranges::any_of(earlier.nodes, [&](const auto& node) {
    const auto next = nodes.lower_bound({node.first, is_recording ? node.second : ""});
    return next != nodes.end() && (is_recording ? *next == node : next->first == node.first);
  });
}

std::vector<ImportEntry> those(std::vector<ImportEntry> imports, auto&& holds) {
  std::erase_if(imports, [&](const ImportEntry& one) { return !holds(one); });
  return imports;
}

}  // namespace

ImportTarget target_of_import(std::string_view options) {
  return {std::string(before(after(options, " cluster="), " node=")),
          std::string(before(after(options, " node="), " start=")),
          std::string(before(after(options, " --job="), " "))};
}

std::vector<ImportEntry> list_imports(Store& store) { return backend_of(store).imports(); }

void ImportSubject::add(const std::string& cluster, const std::string& list) {
  if (list.empty()) nodes.emplace(cluster, "");
  for (const std::string& node : expand_hosts(list)) nodes.emplace(cluster, node);
}

bool completes(const ImportTarget& later, const ImportTarget& earlier) {
  const auto fits = [&](std::string ImportTarget::* flag) {
    return (earlier.*flag).empty() || earlier.*flag == later.*flag;
  };
  return fits(&ImportTarget::cluster) && fits(&ImportTarget::node) && fits(&ImportTarget::job);
}

std::vector<ImportEntry> corrected_by(const std::vector<ImportEntry>& earlier,
                                      const ImportEntry& fresh, const ImportSubject& subject,
                                      const std::function<ImportSubject(std::int64_t)>& subject_of,
                                      bool by_name) {
  const ImportTarget target = fresh.target();
  const auto has_target = [&](const ImportEntry& one) { return one.target() == target; };
  const auto has_name = [&](const ImportEntry& one) { return one.name == fresh.name; };
  const auto is_namesake = [&](const ImportEntry& one) {
    return has_name(one) && has_target(one) && has_same_subject(subject_of(one.id), subject);
  };
  if (fresh.pulled) {
    return those(earlier, [&](const ImportEntry& one) {
      return one.pulled && one.pulled->from >= fresh.pulled->from &&
             one.pulled->to <= fresh.pulled->to && is_namesake(one);
    });
  }
  const auto same_bytes =
      those(earlier, [&](const ImportEntry& one) { return one.content == fresh.content; });
  auto alike = those(same_bytes, has_target);
  if (auto named = those(alike, has_name); !named.empty()) return named;
  if (!alike.empty()) return alike;
  for (const ImportEntry& one : earlier | std::views::reverse) {
    if (by_name && is_namesake(one)) return {one};
  }
  return those(same_bytes, [&](const ImportEntry& one) { return completes(target, one.target()); });
}

}  // namespace gputally
