#include "formats/text/json_value.h"

#include <fmt/core.h>

#include <iterator>
#include <nlohmann/json.hpp>

#include "core/text.h"

namespace gputally {
namespace {

// Members wait on a stack until their list closes, so that each list is allocated once.
class ValueBuilder {
 public:
  bool null() { return add({}); }
  bool boolean(bool value) { return add({.scalar_text = value ? "true" : "false"}); }
  bool number_integer(std::int64_t value) { return add({static_cast<double>(value)}); }
  bool number_unsigned(std::uint64_t value) { return add({static_cast<double>(value)}); }
  bool number_float(double value, const std::string& /*text*/) { return add({value}); }
  bool string(const std::string& text) { return add({.scalar_text = text}); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }

  bool key(const std::string& name) {
    keys_.push_back(name);
    return true;
  }

  bool start_array(std::size_t /*size*/) { return open(); }
  bool start_object(std::size_t /*size*/) { return open(); }
  bool end_array() { return add({.items = close()}); }

  bool end_object() {
    Value object{.items = close()};
    object.keys = take_last(keys_, object.items.size());
    return add(std::move(object));
  }

  // The library says "... - invalid literal; last read: 'tru}'".
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const std::exception& error) {
    const std::string_view message = error.what();
    const std::size_t cause = message.find(" - ");
    fault_ = cause == std::string_view::npos
                 ? "a number is too large"
                 : message.substr(0, message.find("; last read")).substr(cause + 3);
    return false;
  }

  Value take_value() { return std::move(values_.back()); }
  [[nodiscard]] const std::string& fault() const { return fault_; }

 private:
  template <class T>
  static std::vector<T> take_last(std::vector<T>& stack, std::size_t count) {
    const auto first = stack.end() - static_cast<std::ptrdiff_t>(count);
    std::vector<T> taken(std::make_move_iterator(first), std::make_move_iterator(stack.end()));
    stack.erase(first, stack.end());
    return taken;
  }

  bool add(Value&& value) {
    values_.push_back(std::move(value));
    return true;
  }

  bool open() {
    starts_.push_back(values_.size());
    if (starts_.size() <= kDeepestNesting) return true;
    fault_ = fmt::format("it is nested deeper than the limit of {}", kDeepestNesting);
    return false;
  }

  std::vector<Value> close() {
    const std::size_t count = values_.size() - starts_.back();
    starts_.pop_back();
    return take_last(values_, count);
  }

  std::vector<Value> values_;
  std::vector<std::string> keys_;
  std::vector<std::size_t> starts_;  // In `values_`, of each list that is open.
  std::string fault_;
};

}  // namespace

std::optional<std::string> parse_json_into(Value& value, std::string& text) {
  if (!is_utf8(text)) text = to_utf8(text);
  // The library would take it for the end, and drop the rest.
  if (text.find('\0') != std::string::npos) return "it has a NUL byte";
  ValueBuilder builder;
  if (!nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder))
    return builder.fault();
  value = builder.take_value();
  return std::nullopt;
}

}  // namespace gputally
