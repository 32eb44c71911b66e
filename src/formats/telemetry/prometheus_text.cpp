// Prometheus's text exposition format and OpenMetrics: one scrape, or many.

#include "formats/telemetry/prometheus_text.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "core/text.h"
#include "formats/format.h"
#include "formats/telemetry/labelled.h"

namespace gputally {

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
  // A card's metrics share their labels. Kept once, those of a fleet fit the processor's cache.
  struct Name {
    const std::string* metric = nullptr;
    const std::string* labels = nullptr;

    [[nodiscard]] std::size_t size() const { return metric->size() + labels->size(); }
    [[nodiscard]] bool starts(std::string_view text) const {
      return text.starts_with(*metric) && text.substr(metric->size()).starts_with(*labels);
    }
    bool operator==(const Name&) const = default;
  };

  struct HashName {
    std::size_t operator()(const Name& name) const noexcept {
      const std::hash<const std::string*> hash;
      return 31 * hash(name.metric) + hash(name.labels);
    }
  };

  struct Known {
    Name name;
    Known* next = nullptr;
    Route route;
    std::int64_t round = -1;

    [[nodiscard]] bool starts(std::string_view line) const {
      return line.size() > name.size() && is_space(line[name.size()]) && name.starts(line);
    }
  };

  // Scrapes repeat in the same order, and a scrape's samples share a time. So a line is most likely
  // the series that came next last time, a plain number, and the ending of the line before.
  void take_expected_lines() {
    if (ending_.empty()) return;
    const std::string_view ahead = reading_.input.ahead();
    const std::string_view ending = ending_;
    std::string_view unread = ahead;
    Known* last = last_;
    std::size_t taken = 0;
    for (Known* next = last->next;
         next != nullptr && next->route.metric != nullptr && taken < scrape_.size();
         next = last->next) {
      if (next->next != nullptr) __builtin_prefetch(next->next->next);
      const std::size_t length = next->name.size();
      if (unread.size() <= length || unread[length] != ' ' || !next->name.starts(unread)) break;
      std::string_view rest = unread.substr(length + 1);
      const std::optional<double> value = take_plain_number(rest);
      if (!value || !rest.starts_with(ending)) break;
      scrape_[taken++] = {next->route.series, next->route.metric->metric,
                          next->route.reading_of(*value)};
      unread = rest.substr(ending.size());
      last = next;
    }
    if (taken == 0) return;
    last_ = last;
    reading_.input.skip_line(ahead.size() - unread.size());
    reading_.input.line_number += static_cast<std::int64_t>(taken) - 1;
    reading_.add_scrape(time_, std::span(scrape_).first(taken));
    reading_.count_good_rows(static_cast<std::int64_t>(taken));
  }

  Known& look_up(std::string_view text) {
    const std::string_view metric = before(text, "{");
    const Name name{&*texts_.insert(std::string(metric)).first,
                    &*texts_.insert(std::string(text.substr(metric.size()))).first};
    auto found = known_.find(name);
    if (found == known_.end()) {
      const Route route = series_.route(parse_series_name(text));
      found = known_.emplace(name, Known{.name = name, .route = route}).first;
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
  std::unordered_set<std::string> texts_;
  std::unordered_map<Name, Known, HashName> known_;
  std::array<Scraped, 256> scrape_;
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
