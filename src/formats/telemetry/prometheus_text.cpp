// Prometheus's text exposition format and OpenMetrics: one scrape, or many.

#include "formats/telemetry/prometheus_text.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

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

// Lines are too short to pay for the call to memcmp that `starts_with` makes.
inline bool begins_with(std::string_view text, std::string_view start) {
  if (text.size() < start.size()) return false;
  using Words = std::uint64_t __attribute__((vector_size(16)));
  const auto difference_at = [&](auto ours, std::size_t at) {
    auto theirs = ours;
    std::memcpy(&ours, start.data() + at, sizeof ours);
    std::memcpy(&theirs, text.data() + at, sizeof ours);
    return ours ^ theirs;
  };
  constexpr std::uint64_t kWord = 0;
  if (start.size() < sizeof kWord) return text.starts_with(start);
  if (start.size() < sizeof(Words))
    return (difference_at(kWord, 0) | difference_at(kWord, start.size() - sizeof kWord)) == 0;
  const std::size_t last = start.size() - sizeof(Words);
  Words different = difference_at(Words{}, last);
  for (std::size_t at = 0; at < last; at += sizeof(Words)) different |= difference_at(Words{}, at);
  return (different[0] | different[1]) == 0;
}

class TextReader {
 public:
  explicit TextReader(Reading& reading) : reading_(reading), series_(reading) {}

  void read() {
    while (const auto line = reading_.input.next_line()) {
      const std::string_view text = trim(*line);

      const Place next = known_[last_].next;
      const bool is_expected = next != kNone && known_[next].starts(text);
      const std::size_t length = is_expected ? known_[next].size() : series_length(text);
      if (length == 0) continue;
      if (!is_expected && contains(text, ",...") && !reading_.options.strict) {
        reading_.warn("some lines were shortened with \"...\", and are left out");
        continue;
      }
      reading_.row([&] {
        read_sample(is_expected ? next : look_up(text.substr(0, length)), text.substr(length));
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
  // Among the known series, which lie in the order of the first scrape.
  using Place = std::uint32_t;
  static constexpr Place kNone = 0;

  // A card's metrics share their labels. Kept once, those of a fleet fit the processor's cache.
  struct Known {
    std::string_view metric;
    std::string_view labels;
    Place next = kNone;
    Route route;
    std::int64_t round = -1;

    [[nodiscard]] std::size_t size() const { return metric.size() + labels.size(); }
    [[nodiscard]] bool starts(std::string_view line) const {
      return line.size() > size() && is_space(line[size()]) && begins_with(line, metric) &&
             begins_with(line.substr(metric.size()), labels);
    }
  };

  // Scrapes repeat in the same order, and a scrape's samples share a time. So a line is most likely
  // the series that came next last time, a plain number, and the ending of the line before.
  [[gnu::flatten]] void take_expected_lines() {
    if (ending_.empty()) return;
    const std::string_view ahead = reading_.input.ahead();
    const std::string_view ending = ending_;
    std::string_view unread = ahead;
    const Known* const known = known_.data();
    const Known* last = known + last_;
    std::size_t taken = 0;
    for (const Known* next = known + last->next;
         next->route.metric != nullptr && taken < scrape_.size() && next->starts(unread);
         next = known + last->next) {
      if (unread[next->size()] != ' ') break;
      std::string_view rest = unread.substr(next->size() + 1);
      const std::optional<double> value = take_plain_number(rest);
      if (!value || !begins_with(rest, ending)) break;
      scrape_[taken++] = {next->route.series, next->route.metric->metric,
                          next->route.reading_of(*value)};
      unread = rest.substr(ending.size());
      last = next;
    }
    if (taken == 0) return;
    last_ = static_cast<Place>(last - known);
    reading_.input.skip_line(ahead.size() - unread.size());
    reading_.input.line_number += static_cast<std::int64_t>(taken) - 1;
    reading_.add_scrape(time_, std::span(scrape_).first(taken));
    reading_.count_good_rows(static_cast<std::int64_t>(taken));
  }

  Place look_up(std::string_view text) {
    const auto keep = [&](std::string_view part) {
      return texts_.try_emplace(std::string(part), texts_.size()).first;
    };
    const auto& [metric, metric_id] = *keep(before(text, "{"));
    const auto& [labels, labels_id] = *keep(text.substr(metric.size()));
    Place& place = places_[labels_id << 32 | metric_id];
    if (place == kNone) {
      const Route route = series_.route(parse_series_name(text));
      place = static_cast<Place>(known_.size());
      known_.push_back({.metric = metric, .labels = labels, .route = route});
    }
    return place;
  }

  void read_sample(Place place, std::string_view rest) {
    known_[std::exchange(last_, place)].next = place;
    Known& known = known_[place];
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
  std::unordered_map<std::string, std::uint64_t> texts_;  // Metrics and labels, each with a number.
  std::unordered_map<std::uint64_t, Place> places_;       // By those two numbers.
  std::vector<Known> known_{Known{}};                     // The first stands for none.
  std::array<Scraped, 256> scrape_;
  Place last_ = kNone;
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
