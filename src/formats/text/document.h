#pragma once

#include <functional>

#include "formats/reading.h"

namespace gputally {

constexpr std::size_t kDeepestNesting = 100;
// For one job, pod or series in a list, or for a document that is no list.
constexpr std::size_t kLargestItem = std::size_t{64} << 20;

// A value of a JSON or YAML document. Asking for what is not there gives an empty value.
struct Value {
  std::optional<double> scalar_number;
  std::string scalar_text;
  std::vector<Value> items;       // Of an array or an object.
  std::vector<std::string> keys;  // Of an object, one for each item.

  const Value& operator[](std::string_view key) const;
  [[nodiscard]] bool has(std::string_view key) const;
  [[nodiscard]] std::string text() const;
  // Also of a number that is written as text.
  [[nodiscard]] std::optional<double> number() const;
  [[nodiscard]] bool is_true() const { return scalar_text == "true"; }
};

struct DocumentVisitor {
  // Gets each member of a document's long list, with the list's key: jobs, nodes, items or result.
  // The key is empty where the document is itself a list. It may throw BadValue.
  std::function<void(std::string_view, const Value&)> item;
  // Gets the rest of the document, after its items.
  std::function<void(const Value&)> document;
};

bool looks_like_json(const Head& head);

// These read any number of documents, and hold one item in memory at a time.
void read_json(Reading& reading, const DocumentVisitor& visitor);
void read_yaml(Reading& reading, const DocumentVisitor& visitor);

// For a small answer or settings file. These throw Error if it is not valid.
Value parse_json(std::string text);
Value parse_yaml(const std::string& text);

// In quotation marks, as JSON writes it.
std::string json_string(std::string_view text);

}  // namespace gputally
