#pragma once

// The imports that a store has, and which of them a new one corrects.

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "store/store.h"

namespace gputally {

// The flags that say what an input's records belong to: --cluster, --node and --job. Any may be
// empty.
struct ImportTarget {
  std::string cluster;
  std::string node;
  std::string job;

  bool operator==(const ImportTarget&) const = default;
};

// Parses the flags in the form that is stored with an import.
ImportTarget target_of_import(std::string_view options);

struct ImportEntry {
  std::int64_t id = 0;
  std::string name;
  std::string format;
  std::string content;
  std::string options;
  Time imported_at;
  std::optional<Span> pulled;

  [[nodiscard]] ImportTarget target() const { return target_of_import(options); }
};

// Oldest first.
std::vector<ImportEntry> list_imports(Store& store);

// What an import is about.
struct ImportSubject {
  std::set<std::pair<std::string, std::string>> nodes;  // Each with its cluster first.
  bool is_recording = false;                            // It has jobs, signals or samples.

  // `list` may be a host list.
  void add(const std::string& cluster, const std::string& list);
};

// The imports among `earlier` that `fresh` replaces. They are never of another cluster, node or
// job. With `by_name`, an import of the same name is replaced even if its bytes differ.
std::vector<ImportEntry> corrected_by(const std::vector<ImportEntry>& earlier,
                                      const ImportEntry& fresh, const ImportSubject& subject,
                                      const std::function<ImportSubject(std::int64_t)>& subject_of,
                                      bool by_name);

// Whether `later` agrees with every flag that `earlier` set. It may set more flags.
bool completes(const ImportTarget& later, const ImportTarget& earlier);

}  // namespace gputally
