// Prometheus's text exposition format and OpenMetrics: one scrape, or many.

#include "formats/telemetry/prometheus_text.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <memory_resource>
#include <optional>
#include <ranges>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/processor.h"
#include "core/text.h"
#include "formats/format.h"
#include "formats/telemetry/labelled.h"
#include "formats/text/scanners.h"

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

class TextReader {
 public:
  explicit TextReader(Reading& reading) : reading_(reading), series_(reading) {}

  void read() {
    while (const auto line = reading_.input.next_line()) {
      const std::string_view text = trim(*line);

      const Place next = known_[last_].next;
      const bool is_expected = next != kNone && text.size() > known_[next].size() &&
                               known_[next].misfit<PlainScanner>(&text.front()) == 0;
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

  // What each line needs of its series. A card's metrics share their labels, and so those of a
  // fleet fit the processor's cache.
  struct Known {
    const char* metric_text = nullptr;  // Of a long name, the labels have the end.
    const char* labels_text = nullptr;  // They end with a space.
    std::int64_t as_is_below = 0;
    std::uint32_t metric_size = 0;
    std::uint32_t labels_size = 0;
    Place next = kNone;
    SeriesId series{};  // In the sink.
    Metric metric{};
    bool is_reading = false;  // Set by its first dated sample.

    [[nodiscard]] std::size_t size() const { return std::size_t{metric_size} + labels_size; }
    template <class Scanner>
    [[nodiscard]] unsigned misfit(const char* line) const {
      return Scanner::short_misfit(line, {metric_text, metric_size}) |
             Scanner::misfit(line + metric_size, {labels_text, labels_size});
    }
  };

  struct Destination {
    Route route;
    std::int64_t round = -1;
  };

  // The samples that need more work than most wait at the far end of `scrape_`, with their place
  // for a series.
  struct Scanned {
    std::size_t bytes = 0;
    Scraped* end_of_plain = nullptr;
    Scraped* others = nullptr;
    const char* other_ending = nullptr;  // Of the next line, if only that was not as expected.
  };

  void take_expected_lines() {
    for (bool more = !ending_.empty(); more && ending_.size() <= 2 * kScanPadding;) {
      const std::string_view ahead = reading_.input.ahead();
      const Scanned scanned = has_avx2() ? with_avx2([&] { return scan<Avx2Scanner>(ahead); })
                                         : scan<PlainScanner>(ahead);
      add(scanned);
      more = scanned.end_of_plain == scanned.others ||
             (scanned.other_ending != nullptr &&
              turn_to_ending({scanned.other_ending, ahead.data() + ahead.size()}));
    }
  }

  // Returns false if it is no plain time, which leaves its line to be read in full.
  bool turn_to_ending(std::string_view text) {
    const std::string_view stamp(text.begin() + 1,
                                 std::find_if_not(text.begin() + 1, text.end(), is_digit));
    if (stamp.empty() || !text.substr(1 + stamp.size()).starts_with('\n')) return false;
    try {
      turn_to(stamp);
    } catch (const Error&) {
      return false;
    }
    return true;
  }

  void turn_to(std::string_view stamp) {
    time_ = reading_.times.parse_in_order(stamp);
    ending_.assign(stamp.size() + 2 + kScanPadding, '\0');
    ending_.front() = ' ';
    *std::ranges::copy(stamp, ending_.begin() + 1).out = '\n';
  }

  void add(const Scanned& scanned) {
    const std::span<const Scraped> plain(scrape_.data(), scanned.end_of_plain);
    const std::span<const Scraped> others(scanned.others, scrape_.data() + scrape_.size());
    const std::int64_t lines = std::ssize(plain) + std::ssize(others);
    if (lines == 0) return;
    reading_.input.skip_line(scanned.bytes);
    reading_.input.line_number += lines - 1;
    for (const Scraped& other : others | std::views::reverse)
      series_.add(destinations_[static_cast<Place>(other.series)].route, time_,
                  other.number().value());
    reading_.add_scrape(time_, plain);
    reading_.count_good_rows(lines);
  }

  // Scrapes repeat in the same order, and a scrape's samples share a time. So a line is most likely
  // the series that came next last time, a plain number, and the ending of the line before. This
  // calls nothing, so that what it needs stays in registers.
  template <class Scanner>
  Scanned scan(std::string_view ahead) {
    const std::string_view ending(ending_.data(), ending_.size() - kScanPadding);
    const std::size_t margin = ScannedNumber::kLongest + ending_.size();
    const char* line = ahead.data();
    const char* const limit = line + (std::max(ahead.size(), margin) - margin);
    const Known* const known = known_.data();
    const Known* last = known + last_;
    Scraped* plain = scrape_.data();
    Scraped* others = plain + scrape_.size();
    const char* other_ending = nullptr;
    while (plain != others) {
      const Known& next = known[last->next];
      if (!next.is_reading || limit - line < static_cast<std::ptrdiff_t>(next.size()) ||
          next.misfit<Scanner>(line) != 0)
        break;
      const char* const text = line + next.size();
      const auto [number, length] = Scanner::number_at(text);
      if (length == 0) break;
      if (Scanner::short_misfit(text + length, ending) != 0) {
        other_ending = text + length;
        break;
      }
      const auto decimals = static_cast<std::uint8_t>(number.decimals);
      if (number.digits < next.as_is_below) [[likely]] {
        *plain++ = {next.series, next.metric, decimals, number.digits};
      } else {
        *--others = {SeriesId{last->next}, next.metric, decimals, number.digits};
      }
      line = text + ending.size() + length;
      last = &next;
    }
    last_ = static_cast<Place>(last - known);
    return {static_cast<std::size_t>(line - ahead.data()), plain, others, other_ending};
  }

  // Texts lie side by side, so that the processor fetches the next card's ahead of need.
  std::pair<std::string_view, std::uint64_t> keep(std::string_view text) {
    if (const auto kept = texts_.find(text); kept != texts_.end()) return *kept;
    auto* const copy = static_cast<char*>(text_room_.allocate(text.size() + kScanPadding, 1));
    std::fill_n(std::ranges::copy(text, copy).out, kScanPadding, '\0');
    return *texts_.emplace(std::string_view(copy, text.size()), texts_.size()).first;
  }

  Place look_up(std::string_view text) {
    const auto [metric, metric_id] = keep(before(text, "{").substr(0, kScanPadding));
    const auto [labels, labels_id] = keep(std::string(text.substr(metric.size())) + ' ');
    Place& place = places_[labels_id << 32 | metric_id];
    if (place == kNone) {
      const Route route = series_.route(parse_series_name(text));
      place = static_cast<Place>(known_.size());
      destinations_.push_back({route});
      known_.push_back({.metric_text = metric.data(),
                        .labels_text = labels.data(),
                        .as_is_below = route.as_is_below,
                        .metric_size = static_cast<std::uint32_t>(metric.size()),
                        .labels_size = static_cast<std::uint32_t>(labels.size()),
                        .metric = route.metric != nullptr ? route.metric->metric : Metric{}});
    }
    return place;
  }

  void read_sample(Place place, std::string_view rest) {
    known_[std::exchange(last_, place)].next = place;
    auto& [route, round] = destinations_[place];
    if (!route.wanted()) return;
    const std::string_view number = take_word(rest);
    const std::string_view stamp = take_word(rest);
    const auto value = to_number(number);
    if (!value)
      throw BadValue("the sample's value is " + quote(number), "the line may have been cut short");

    if (stamp.empty() || stamp.starts_with('#')) {
      if (dated_)
        throw BadValue("the sample has no time, though others have",
                       "the line may have been cut short");
      if (round == reading_.round()) reading_.next_round();
      round = reading_.round();
      series_.add(route, std::nullopt, *value);
    } else {
      turn_to(stamp);
      series_.add(route, time_, *value);
      dated_ = true;
      if (Known& known = known_[place]; !known.is_reading && route.metric != nullptr) {
        known.series = reading_.id_in_sink(route.series);
        known.is_reading = true;
      }
    }
  }

  Reading& reading_;
  LabelledSeries series_;
  std::pmr::monotonic_buffer_resource text_room_;
  std::unordered_map<std::string_view, std::uint64_t>
      texts_;                                            // Metrics and labels, each with a number.
  std::unordered_map<std::uint64_t, Place> places_;      // By those two numbers.
  std::vector<Known> known_{Known{}};                    // The first stands for none.
  std::deque<Destination> destinations_{Destination{}};  // One for each of those.
  std::array<Scraped, 256> scrape_;
  Place last_ = kNone;
  bool dated_ = false;
  std::string ending_;  // Of the last dated line, after its value, and then padding.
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
