#include "core/catalogue.h"
#include "core/hostlist.h"
#include "core/spans.h"
#include "core/text.h"
#include "formats/slurm/gres.h"
#include "formats/slurm/slurm.h"

namespace gputally {
namespace {

// A cloud node that is powered down has been given back.
bool is_released(std::string_view state) {
  const std::string words = lowercase(state);
  return contains(words, "cloud") && (contains(words, "powered_down") || words.ends_with('~'));
}

// The model of each card. MIG instances show only the least number of cards that could hold them.
std::vector<std::string> cards_in(const std::vector<Gres>& all) {
  std::vector<std::string> models;
  Share carved = 0;
  for (const Gres& gres : all) {
    if (!gres.unit.empty()) continue;
    if (gres.count > kMostCardsOnNode)
      throw BadValue("the node has over the limit of " + count_of(kMostCardsOnNode, "card"),
                     "check its Gres");
    const auto count = static_cast<std::size_t>(gres.count);
    if (gres.mig_profile.empty()) models.insert(models.end(), count, gres.type);
    carved += mig_share(gres.mig_profile, gres.type).value_or(0) * static_cast<Share>(count);
  }
  models.resize(models.size() + static_cast<std::size_t>(whole_cards_for(carved)),
                models.empty() ? "" : models.back());
  return models;
}

std::optional<int> per_card(const std::vector<Gres>& all, std::string_view unit,
                            std::size_t cards) {
  constexpr double kGreatest = 1e6;
  double total = 0;
  for (const Gres& gres : all) total += gres.unit == unit ? gres.count : 0;
  if (total == 0) return std::nullopt;
  return static_cast<int>(std::min(total / static_cast<double>(cards), kGreatest));
}

void add_outage(Reading& reading, const SlurmNode& node, std::string_view cause) {
  const std::optional<Time> since = node.reason_since ? node.reason_since : reading.options.start;
  if (!since) {
    reading.warn(
        "some nodes are down or drained, and it does not say since when, so they count as "
        "available; "
        "add the output of sacctmgr show event, or date it with --start TIME");
    return;
  }
  reading.add(OutageRecord{.node = node.name,
                           .from = since,
                           .state = std::string(cause),
                           .reason = node.reason,
                           .seen = std::max(since, reading.last_sight()),
                           .cluster = node.cluster,
                           .source = "slurm"});
}

void add_node(Reading& reading, const SlurmNode& node, bool listed) {
  const std::vector<Gres> gres = parse_gres(node.gres);
  const std::vector<std::string> models = cards_in(gres);
  if (models.empty() || is_released(node.state)) return;
  CardRecord row{.node = node.name,
                 .pool = node.partitions,
                 .seen = reading.last_sight(),
                 .shards = per_card(gres, kUnitShard, models.size()),
                 .mps = per_card(gres, kUnitMps, models.size()),
                 .listed = listed,
                 .cluster = node.cluster,
                 .source = "slurm"};
  const bool alike = std::ranges::count(models, models.front()) == std::ssize(models);
  for (int index = 0; index < (alike ? 1 : std::ssize(models)); ++index) {
    row.gpu_model = models[static_cast<std::size_t>(index)];
    (alike ? row.gpus : row.gpu) = alike ? static_cast<int>(models.size()) : index;
    reading.add(row);
  }
  if (const auto cause = outage_cause(node.state)) add_outage(reading, node, *cause);
}

}  // namespace

std::optional<std::string_view> outage_cause(std::string_view state) {
  const std::string words = lowercase(state);
  std::optional<std::string_view> cause;
  for (const std::string_view flag : split(words, "+")) {
    const std::string_view word = flag.substr(0, flag.find_first_of("*~#%!$@^-"));
    if (is_one_of(word, {"future", "futr"})) return kNotOnboarded;
    if (is_one_of(word,
                  {"down", "fail", "failing", "failg", "error", "err", "inval", "invalid_reg"}))
      return kFaulty;
    if (is_one_of(word, {"drain", "drained", "draining", "drng", "maint", "maintenance"}) ||
        flag.ends_with('$'))
      cause = kDrained;
  }
  if (!cause && (words.ends_with('*') || contains(words, "not_responding"))) return kFaulty;
  return cause;
}

void add_slurm_nodes(Reading& reading, const std::vector<SlurmNode>& nodes) {
  std::map<std::pair<std::string, std::string>, std::pair<SlurmNode, std::vector<std::string>>>
      by_name;
  for (const SlurmNode& node : nodes) {
    reading.saw(node.reason_since);
    auto& [latest, partitions] = by_name[{node.cluster, node.name}];
    latest = node;
    for (std::string_view partition : split_list(node.partitions)) {
      if (partition.ends_with('*')) partition.remove_suffix(1);  // The default partition.
      partitions.emplace_back(partition);
    }
  }
  for (auto& [name, entry] : by_name) {
    sort_unique(entry.second);
    entry.first.partitions = join(entry.second, ",");
    // One node alone was asked for by name, and says nothing of the others.
    reading.row([&, &node = entry.first] { add_node(reading, node, by_name.size() > 1); });
  }
  if (reading.summary().cards == 0) reading.warn("no node in it has GPUs in its Gres");
}

}  // namespace gputally
