#include "app/job_timeline.h"

#include "core/statistics.h"
#include "ledger/meters.h"
#include "store/samples.h"

namespace gputally {
namespace {

class Plotter {
 public:
  explicit Plotter(Span run) : run_(run) {}

  void add(std::string_view name, const std::string& card, const Timeline& timeline,
           const Spans& within) {
    std::vector<Mean>& means =
        means_.try_emplace({std::string(name), card}, kTimelineColumns).first->second;
    for (std::size_t at = 0; at < kTimelineColumns; ++at) {
      for (const Span span : clip(within, column_of(run_, at))) {
        for (const Piece& piece : touching(timeline, span))
          means[at].add(piece.value, to_seconds(piece.span.within(span).length()));
      }
    }
  }

  void add_signal(std::string_view name, const std::vector<Point>& points) {
    Timeline timeline = spread_samples(points, {});
    // A lone point speaks for no time, and is still worth showing.
    if (points.size() == 1) {
      const Time time = std::clamp(points.front().time, run_.from, run_.to - Duration{1});
      timeline = {{{time, time + Duration{1}}, points.front().value}};
    }
    add(name, "", timeline, {run_});
  }

  void take(std::vector<Track>& tracks, std::string_view name, const std::string& card = {}) {
    Track track{std::string(name), card};
    for (const Mean& mean : means_[{track.name, card}]) track.values.push_back(mean.value());
    if (!std::ranges::all_of(track.values, is_blank)) tracks.push_back(std::move(track));
  }

 private:
  Span run_;
  std::map<std::pair<std::string, std::string>, std::vector<Mean>> means_;
};

constexpr std::array kCardMetrics = {Metric::kSmActive, Metric::kPower, Metric::kMemoryUsed,
                                     Metric::kTemperature, Metric::kSmClock};
constexpr std::array kHostSignals = {kNetRx, kNetTx, kDiskRead, kCpuIowait, kCpuUtil};
constexpr std::array kJobSignals = {kStepSeconds, kTokenRate, kQueueDepth, kLatency};

void plot_card(Plotter& plotter, const JobCard& card, const Inventory& node,
               const std::vector<CardSamples>& sets, Span day) {
  const auto place = std::ranges::find(node.cards, card.device.gpu, &Card::index);
  if (place == node.cards.end()) return;
  std::vector<Time> cuts;
  for (const Span span : card.held) add_edges(cuts, span);
  const Spans held = clip(card.held, day);
  for (const auto& [instance, set] : sets[static_cast<std::size_t>(place - node.cards.begin())]) {
    if ((instance ? std::optional{place->instances[*instance].id} : std::nullopt) !=
        card.device.instance)
      continue;
    plotter.add("busy", card.device.text(), read_activity(set, cuts, card.device.gpu_model).busy,
                held);
    for (const Metric metric : kCardMetrics)
      plotter.add(info(metric).column, "", read_signal(set, metric, cuts).values, held);
  }
}

}  // namespace

Span column_of(Span run, std::size_t at) {
  const auto edge = [&](std::size_t column) {
    return run.from + run.length() * static_cast<std::int64_t>(column) /
                          static_cast<std::int64_t>(kTimelineColumns);
  };
  return {edge(at), edge(at + 1)};
}

std::vector<Track> make_timeline(Database& database, const JobReader& reader,
                                 const std::vector<Inventory>& nodes, const JobView& job,
                                 const std::vector<std::size_t>& shown) {
  if (job.span.empty()) return {};
  Plotter plotter(job.span);
  for (const Inventory& node : nodes) {
    const auto is_here = [&](std::size_t at) { return job.cards[at].device.node == node.node; };
    if (node.cluster != job.cluster || std::ranges::none_of(shown, is_here)) continue;
    const std::vector<std::int64_t>& hosts =
        reader.nodes().at(reader.node_id(node.cluster, node.node)).hosts;
    for (Time from = job.span.from; from < job.span.to; from += kDay) {
      const Span day = job.span.within({from, from + kDay});
      const std::vector<Samples> samples = load_samples_around(database, hosts, day);
      const std::vector<CardSamples> sets = samples_by_card(node.cards, samples);
      for (const std::size_t at : shown) {
        if (is_here(at)) plot_card(plotter, job.cards[at], node, sets, day);
      }
    }
    for (const SignalSeries& series : job.host_signals(node.node, job.span)) {
      if (std::ranges::count(kHostSignals, series.name) > 0)
        plotter.add_signal(series.name, series.points);
    }
  }

  std::vector<Track> tracks;
  for (const std::size_t at : shown) plotter.take(tracks, "busy", job.cards[at].device.text());
  for (const Metric metric : kCardMetrics) plotter.take(tracks, info(metric).column);
  for (const auto names : {std::span<const std::string_view>(kHostSignals),
                           std::span<const std::string_view>(kJobSignals)}) {
    for (const std::string_view name : names) {
      plotter.add_signal(name, job.signal(name));
      plotter.take(tracks, name);
    }
  }
  return tracks;
}

}  // namespace gputally
