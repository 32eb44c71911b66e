// Prometheus's text exposition format and OpenMetrics: one scrape, or many.

#include "formats/telemetry/prometheus_text.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "core/text.h"
#include "formats/format.h"
#include "formats/telemetry/labelled.h"

namespace gputally {

constexpr std::size_t kCacheLine = 64;

std::size_t series_length(std::string_view line) {
  const auto in_name = [](char c) { return is_letter(c) || is_digit(c) || c == '_' || c == ':'; };
  auto at = static_cast<std::size_t>(std::ranges::find_if_not(line, in_name) - line.begin());
  if (at == 0 || at == line.size() || is_digit(line.front())) return 0;
  if (line[at] != '{') return is_space(line[at]) && contains(line.substr(0, at), "_") ? at : 0;
  for (bool quoted = false; at < line.size(); ++at) {
    if (line[at] == '}' && !quoted) return at + 1;
    if (line[at] == '"') quoted = !quoted;
    if (line[at] == '\\') ++at;
  }
  return line.size();
}

namespace {

std::string_view take_word(std::string_view& text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  const std::string_view word(text.begin(), std::ranges::find_if(text, is_space));
  text.remove_prefix(word.size());
  return word;
}

// Takes digits with at most one point off the front. Up to 15 of them divide exactly as a full
// parser would round them. Anything else is left to that.
std::optional<double> take_plain_number(std::string_view& text) {
  static constexpr std::array kPowers = {1.0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                         1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  const char* const first = text.data();
  const char* const last = first + std::min(text.size(), kPowers.size() - 1);
  const char* at = first;
  std::int64_t digits = 0;
  for (; at < last && is_digit(*at); ++at) digits = 10 * digits + (*at - '0');
  if (at == first) return std::nullopt;
  std::size_t decimals = 0;
  if (at < last && *at == '.') {
    for (++at; at < last && is_digit(*at); ++at, ++decimals) digits = 10 * digits + (*at - '0');
  }
  text.remove_prefix(static_cast<std::size_t>(at - first));
  return decimals == 0 ? static_cast<double>(digits)
                       : static_cast<double>(digits) / kPowers[decimals];
}

class TextReader {
 public:
  explicit TextReader(Reading& reading) : reading_(reading), series_(reading) {}

  void read() {
    while (const auto line = reading_.input.next_line()) {
      const std::string_view text = trim(*line);

      Known* next = last_ != nullptr ? last_->next : nullptr;
      if (next != nullptr && !next->starts(text)) next = nullptr;
      const std::size_t length = next != nullptr ? next->name.size() : series_length(text);
      if (length == 0) continue;
      if (next == nullptr && contains(text, ",...") && !reading_.options.strict) {
        reading_.warn("some lines were shortened with \"...\", and are left out");
        continue;
      }
      reading_.row([&] {
        read_sample(next != nullptr ? *next : look_up(text.substr(0, length)), text.substr(length));
      });
      take_expected_lines();
    }
    if (!series_.finish()) {
      throw NotData("it has Prometheus metrics, but none of GPUs",
                    "scrape dcgm-exporter, AMD's exporter, nvidia_gpu_exporter, "
                    "kube-state-metrics, node_exporter or vLLM");
    }
  }

 private:
  struct Known {
    std::string_view name;
    Route route;
    Known* next = nullptr;
    std::int64_t round = -1;

    [[nodiscard]] bool starts(std::string_view line) const {
      return line.size() > name.size() && is_space(line[name.size()]) && line.starts_with(name);
    }
  };

  // Scrapes repeat in the same order, and a scrape's samples share a time. So a line is most likely
  // the series that came next last time, a plain number, and the ending of the line before.
  void take_expected_lines() {
    if (ending_.empty()) return;
    std::int64_t taken = 0;
    for (Known* next = last_->next; next != nullptr && next->route.metric != nullptr;
         next = last_->next, ++taken) {
      if (const Known* const then = next->next) {
        __builtin_prefetch(then->next);
        for (std::size_t at = 0; at < then->name.size(); at += kCacheLine)
          __builtin_prefetch(then->name.data() + at);
      }
      const std::string_view ahead = reading_.input.ahead();
      if (!ahead.starts_with(next->name) || !ahead.substr(next->name.size()).starts_with(' '))
        break;
      std::string_view rest = ahead.substr(next->name.size() + 1);
      const std::optional<double> value = take_plain_number(rest);
      if (!value || !rest.starts_with(ending_)) break;
      series_.add(next->route, time_, *value);
      reading_.input.skip_line(ahead.size() - rest.size() + ending_.size());
      last_ = next;
    }
    reading_.count_good_rows(taken);
  }

  Known& look_up(std::string_view name) {
    auto found = known_.find(std::string(name));
    if (found == known_.end()) {
      const Route route = series_.route(parse_series_name(name));
      found = known_.emplace(name, Known{.route = route}).first;
      found->second.name = found->first;
    }
    return found->second;
  }

  void read_sample(Known& known, std::string_view rest) {
    if (last_ != nullptr) last_->next = &known;
    last_ = &known;
    if (!known.route.wanted()) return;
    const std::string_view number = take_word(rest);
    const std::string_view stamp = take_word(rest);
    const auto value = to_number(number);
    if (!value)
      throw BadValue("the sample's value is " + quote(number), "the line may have been cut short");

    if (stamp.empty() || stamp.starts_with('#')) {
      if (dated_)
        throw BadValue("the sample has no time, though others have",
                       "the line may have been cut short");
      if (known.round == reading_.round()) reading_.next_round();
      known.round = reading_.round();
      series_.add(known.route, std::nullopt, *value);
    } else {
      time_ = reading_.times.parse_in_order(stamp);
      ending_.assign(" ").append(stamp).append("\n");
      series_.add(known.route, time_, *value);
      dated_ = true;
    }
  }

  Reading& reading_;
  LabelledSeries series_;
  std::unordered_map<std::string, Known> known_;
  Known* last_ = nullptr;
  bool dated_ = false;
  std::string ending_;  // Of the last dated line, after its value.
  Time time_;
};

bool recognizes(const Head& head, const ReadOptions& /*options*/) {
  return std::ranges::any_of(head.lines, [](std::string_view line) {
    line = trim(line);
    const std::size_t length = series_length(line);
    const std::string_view name = before(line.substr(0, length), "{");
    line.remove_prefix(length);
    const bool ours = find_exporter_metric(name) != nullptr || name.starts_with("kube_") ||
                      is_signal_metric(name) || name.starts_with("DCGM_");
    return length == 0 ? line.starts_with("# TYPE ")
                       : ours && to_number(take_word(line)).has_value();
  });
}

void read(Reading& reading) { TextReader(reading).read(); }

}  // namespace

const Format kPrometheusText{"Prometheus text", recognizes, read};

}  // namespace gputally
