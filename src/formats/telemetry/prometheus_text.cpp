// Prometheus's text exposition format and OpenMetrics: one scrape, or many.

#include "formats/telemetry/prometheus_text.h"

#include <unordered_map>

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

class TextReader {
 public:
  explicit TextReader(Reading& reading) : reading_(reading), series_(reading) {}

  void read() {
    while (const auto line = reading_.input.next_line()) {
      const std::string_view text = trim(*line);
      // Scrapes repeat in the same order, so the series that came next last time is tried first.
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
      series_.add(known.route, reading_.times.parse_in_order(stamp), *value);
      dated_ = true;
    }
  }

  Reading& reading_;
  LabelledSeries series_;
  std::unordered_map<std::string, Known> known_;
  Known* last_ = nullptr;
  bool dated_ = false;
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
