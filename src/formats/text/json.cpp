#include <fmt/core.h>
#include <simdjson.h>

#include "core/text.h"
#include "formats/text/document.h"

namespace gputally {
namespace {

constexpr std::string_view kSaveAgain = "save the command's output again, whole and unedited";

// Where the JSON begins: tools print warnings above it, and curl -i prints headers.
std::optional<std::size_t> first_json_line(const Head& head) {
  constexpr std::size_t kLongestPreamble = 20;
  for (std::size_t at = 0; at < std::min(head.lines.size(), kLongestPreamble); ++at) {
    const std::string_view line = trim(head.lines[at]);
    const std::string_view rest = trim(line.substr(std::min<std::size_t>(1, line.size())));
    if (line.starts_with('{') && (rest.empty() || rest.starts_with('"'))) return at;
    if (line.starts_with('[') && (rest.empty() || rest.starts_with('{') || rest.starts_with('[')))
      return at;
  }
  return std::nullopt;
}

Value convert(simdjson::dom::element element) {
  using Type = simdjson::dom::element_type;
  Value value;
  if (element.type() == Type::ARRAY) {
    const simdjson::dom::array array = element.get_array();
    value.items.reserve(array.size());
    for (const simdjson::dom::element item : array) value.items.push_back(convert(item));
  } else if (element.type() == Type::OBJECT) {
    const simdjson::dom::object object = element.get_object();
    value.items.reserve(object.size());
    for (const auto [key, item] : object) {
      value.keys.emplace_back(key);
      value.items.push_back(convert(item));
    }
  } else if (element.type() == Type::STRING) {
    value.scalar_text = element.get_string().value();
  } else if (element.type() == Type::BOOL) {
    value.scalar_text = element.get_bool() ? "true" : "false";
  } else if (element.is_number()) {
    value.scalar_number = element.get_double().value();
  }
  return value;
}

// Python writes these where JSON has no number. The text has no white space outside strings.
void blank_python_numbers(std::string& text) {
  for (const std::string_view word : {"\":NaN", "\":Infinity", "\":-Infinity"}) {
    for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
      if (at > 0 && text[at - 1] != '\\') text.replace(at, word.size(), "\":null");
    }
  }
}

// Cuts a stream into pieces that are small enough to parse whole: the members of each long list,
// and the document around them.
class Splitter {
 public:
  Splitter(Reading& reading, const DocumentVisitor& visitor)
      : reading_(reading), visitor_(visitor) {}

  void run() {
    line_ = reading_.input.line_number + 1;
    for (std::string_view chunk; !(chunk = reading_.input.next_chunk()).empty();) {
      for (const char c : chunk) take(c);
      if (std::max(item_.size(), document_.size()) > kLargestItem) {
        fail("one JSON value is over the limit of 64 MiB", "export less at a time");
      }
    }
    if (depth_ > 0) fail("the JSON ends too soon", kSaveAgain);
  }

 private:
  [[noreturn]] void fail(const std::string& cause, std::string_view remedy) {
    reading_.input.line_number = line_;
    throw Error(cause, std::string(remedy));
  }

  void take(char c) {
    if (c == '\n') ++line_;
    std::string& text = list_depth_ > 0 && depth_ > list_depth_ ? item_ : document_;
    if (in_string_) {
      text += c;
      in_string_ = escaped_ || c != '"';
      escaped_ = !escaped_ && c == '\\';
    } else if (c == '{' || c == '[') {
      open(c);
    } else if (depth_ == 0) {
      if (!is_space(c)) fail("there is text outside the JSON", kSaveAgain);
    } else if (c == '}' || c == ']') {
      text += c;
      close();
    } else if (!is_space(c) && !(c == ',' && depth_ == list_depth_ && document_.ends_with('['))) {
      text += c;
      in_string_ = c == '"';
    }
  }

  void open(char c) {
    if (depth_ == kDeepestNesting) {
      fail(fmt::format("the JSON is nested deeper than the limit of {}", kDeepestNesting),
           "check that this is the file you meant");
    }
    if (depth_ == 0) document_line_ = line_;
    if (list_depth_ > 0 && depth_ == list_depth_) item_line_ = line_;
    if (list_depth_ == 0 && c == '[') {
      for (const std::string_view key : {"jobs", "nodes", "items", "result", ""}) {
        const std::size_t depth = key.empty() ? 0 : key == "result" ? 2 : 1;
        if (depth_ != depth || (depth > 0 && !document_.ends_with(fmt::format("\"{}\":", key))))
          continue;
        list_key_ = key;
        list_depth_ = depth + 1;
      }
    }
    ++depth_;
    (list_depth_ > 0 && depth_ > list_depth_ ? item_ : document_) += c;
  }

  void close() {
    --depth_;
    if (list_depth_ > 0 && depth_ == list_depth_) {
      const Value item = parse(item_, item_line_);
      reading_.row([&] { visitor_.item(list_key_, item); });
    }
    if (depth_ < list_depth_) list_depth_ = 0;
    if (depth_ == 0) visitor_.document(parse(document_, document_line_));
  }

  // Leaves the text empty.
  Value parse(std::string& text, std::int64_t line) {
    reading_.input.line_number = line;
    if (!is_utf8(text)) text = to_utf8(text);
    blank_python_numbers(text);
    simdjson::dom::element root;
    if (const simdjson::error_code error = parser_.parse(text).get(root)) {
      throw Error(fmt::format("the JSON value that starts here is not valid ({})",
                              simdjson::error_message(error)),
                  std::string(kSaveAgain));
    }
    Value value = convert(root);
    text.clear();
    return value;
  }

  Reading& reading_;
  const DocumentVisitor& visitor_;
  simdjson::dom::parser parser_;
  std::string document_;
  std::string item_;
  std::string_view list_key_;
  std::size_t depth_ = 0;
  std::size_t list_depth_ = 0;  // 0 outside a long list.
  bool in_string_ = false;
  bool escaped_ = false;
  std::int64_t line_ = 1;
  std::int64_t item_line_ = 1;
  std::int64_t document_line_ = 1;
};

}  // namespace

bool looks_like_json(const Head& head) { return first_json_line(head).has_value(); }

void read_json(Reading& reading, const DocumentVisitor& visitor) {
  for (std::size_t i = first_json_line(reading.input.head()).value_or(0); i > 0; --i)
    reading.input.next_line();
  Splitter(reading, visitor).run();
}

Value parse_json(std::string text) {
  if (!is_utf8(text)) text = to_utf8(text);
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  simdjson::error_code error = parser.allocate(text.size(), kDeepestNesting);
  if (error == simdjson::SUCCESS) error = parser.parse(text).get(root);
  if (error != simdjson::SUCCESS)
    throw Error(fmt::format("it is not valid JSON ({})", simdjson::error_message(error)));
  return convert(root);
}

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : is_utf8(text) ? std::string(text) : to_utf8(text)) {
    if (c == '"' || c == '\\') quoted += '\\';
    if (static_cast<unsigned char>(c) < ' ') {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

}  // namespace gputally
