#include "config/config.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <toml++/toml.h>

#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "config/live_config.h"
#include "config/setting.h"
#include "store/place.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;

fs::path find_config() {
  if (fs::path named = from_environment("GPUTALLY_CONFIG"); !named.empty()) return named;
  for (const fs::path& folder :
       {xdg_folder("XDG_CONFIG_HOME", ".config"), fs::path("/etc/gputally")}) {
    std::error_code unreadable;
    if (fs::exists(folder / "config.toml", unreadable)) return folder / "config.toml";
  }
  return {};
}

std::vector<std::string> hosts_of(const toml::node& node) {
  if (!node.is_array()) return expand_hosts(text_of(node));
  std::vector<std::string> hosts;
  for (const toml::node& item : *node.as_array()) {
    for (std::string& host : expand_hosts(text_of(item))) hosts.push_back(std::move(host));
  }
  return hosts;
}

std::vector<Alias> aliases_of(const toml::node& node) {
  if (!node.is_table()) throw Error("expected a table", R"(write it as { "other-name" = "name" })");
  std::vector<Alias> aliases;
  for (const auto& [from, to] : *node.as_table()) {
    if (to.is_table())
      throw Error(quote(from.str()) + " is followed by a dot",
                  "put a name that has dots in quotation marks");
    aliases.push_back({std::string(from.str()), text_of(to)});
  }
  return aliases;
}

decltype(ActingServers::by_cluster) servers_of(const toml::node& node) {
  if (!node.is_table()) throw Error("expected a table", R"(write it as { "cluster" = "server" })");
  decltype(ActingServers::by_cluster) servers;
  for (const auto& [cluster, server] : aliases_of(node)) {
    if (server.empty()) throw Error(quote(cluster) + " has no server", "give a server's name");
    if (cluster != ActingServers::kOtherClusters && contains(cluster, "*"))
      throw Error(quote(cluster) + " is a pattern",
                  R"(name each cluster, and use "*" alone for the others)");
    servers[cluster] = server;
  }
  return servers;
}

SlurmIndex slurm_index_of(const toml::node& node) {
  const std::string text = text_of(node);
  if (!is_one_of(text, {"nvml", "minor"}))
    throw Error(R"(expected "nvml" or "minor")", R"(it is "nvml" if gres.conf has AutoDetect)");
  return text == "nvml" ? SlurmIndex::kNvml : SlurmIndex::kMinor;
}

Duration duration_of(const toml::node& node) {
  const auto duration = parse_duration(text_of(node));
  if (!duration || *duration < kDay)
    throw Error("expected a day or longer", R"(write it as in "90d")");
  return *duration;
}

void read_threshold(const toml::node& node, Duration& length) {
  const auto duration = node.is_string() ? parse_duration(text_of(node)) : std::nullopt;
  if (!duration || *duration < kSecond)
    throw Error("expected a length of time", R"(write it as in "30m")");
  length = *duration;
}

void read_threshold(const toml::node& node, double& ratio) {
  ratio = node.value_or(-1.0);
  if (!(ratio > 0 && ratio <= 1))
    throw Error("expected a ratio over 0 and up to 1", "write 50% as 0.5");
}

class ConfigReader {
 public:
  ConfigReader(const fs::path& path, Config& config, LiveConfig& live) : path_(path) {
    using Node = const toml::node&;
    const auto beside_file = [folder = path.parent_path()](Node node) {
      return folder / text_of(node);
    };
    LedgerSettings& ledger = config.ledger;
    settings_ = {
        {"store", [&, folder = path.parent_path()](
                      Node n) { config.store = place_named(text_of(n), folder); }},
        {"tz", [&](Node n) { config.site_zone = config.zone = Zone::named(text_of(n)); }},
        {"register", [&, beside_file](Node n) { config.register_file = beside_file(n); }},
        {"retention.samples", [&](Node n) { config.retain_samples = duration_of(n); }},
        {"nodes.aliases", [&](Node n) { ledger.node_aliases = aliases_of(n); }},
        {"nodes.standalone", [&](Node n) { ledger.standalone_nodes = hosts_of(n); }},
        {"nodes.burn_in", [&](Node n) { ledger.burn_in_nodes = hosts_of(n); }},
        {"nodes.held_memory_mib",
         [&](Node n) { ledger.held_memory_mib = std::llround(number_of(n)); }},
        {"clusters.aliases", [&](Node n) { ledger.cluster_aliases = aliases_of(n); }},
        {"clusters.servers", [&](Node n) { live.acting.by_cluster = servers_of(n); }},
        {"server.name", [&](Node n) { live.acting.own_name = text_of(n); }},
        {"slurm.gpu_index", [&](Node n) { ledger.slurm_index = slurm_index_of(n); }},
        {"prometheus.token_file", [&, beside_file](Node n) { config.token_file = beside_file(n); }},
        {"prometheus.ca_file",
         [&, beside_file](Node n) { config.prometheus.ca_file = beside_file(n); }},
        {"prometheus.tenant", [&](Node n) { config.prometheus.tenant = text_of(n); }},
        {"prometheus.aws_region", [&](Node n) { config.prometheus.aws_region = text_of(n); }},
        {"prometheus.selector", [&](Node n) { config.prometheus.selector = text_of(n); }},
    };
    add_live_settings(settings_, live, path.parent_path());
    add_reclaim_settings(settings_, live);
    add_billing_settings(settings_, config);
    const std::vector<std::string_view> rules = split_words(Thresholds::kNames);
    auto name = rules.begin();
    const auto add_rule = [&](auto& threshold) {
      settings_["rules." + std::string(*name++)] = [&threshold](Node n) {
        read_threshold(n, threshold);
      };
    };
    std::apply([&](auto&... thresholds) { (add_rule(thresholds), ...); },
               Thresholds::fields(config.rules));
  }

  void read(const std::string& text) const {
    read_toml(text, path_.string(), [&](const toml::table& file) { read_table(file, ""); });
  }

 private:
  void read_table(const toml::table& table, const std::string& prefix) const {
    for (const auto& [key, node] : table) {
      const std::string name = prefix + std::string(key.str());
      const auto setting = settings_.lower_bound(name);
      if (setting != settings_.end() && setting->first.starts_with(name + ".") && node.is_table()) {
        read_table(*node.as_table(), name + ".");
        continue;
      }
      if (setting == settings_.end() || setting->first != name)
        throw ErrorAtLine(node.source().begin.line, name + ": there is no such setting",
                          names_beside(prefix));
      read_at(node, name, setting->second);
    }
  }

  [[nodiscard]] std::string names_beside(const std::string& prefix) const {
    std::set<std::string> all;
    for (const auto& [name, reader] : settings_) {
      if (name.starts_with(prefix))
        all.insert(prefix.empty() && contains(name, ".") ? fmt::format("[{}]", before(name, "."))
                                                         : name);
    }
    return "the settings are " + join({all.begin(), all.end()}, ", ");
  }

  fs::path path_;
  Settings settings_;
};

}  // namespace

OwnersAndRates Config::terms() const {
  OwnersAndRates both{owners, rates};
  const auto localize = [&](Span& span) {
    span = {midnight_of(span.from, zone_of_dates()), midnight_of(span.to, zone_of_dates())};
  };
  for (std::vector<Rate>& list : both.rates.lists) {
    for (Rate& one : list) localize(one.span);
  }
  for (EnergyRate& one : both.rates.energy) localize(one.span);
  if (rate) both.rates.lists.push_back({{.price = to_price(*rate)}});
  return both;
}

Config load_config(const fs::path& given, const std::optional<Zone>& zone, LiveConfig& live) {
  live.spool = xdg_folder("XDG_STATE_HOME", ".local/state") / "spool";
  Config config{.store = xdg_folder("XDG_DATA_HOME", ".local/share")};
  const fs::path path = given.empty() ? find_config() : given;
  if (const std::string text = path.empty() ? "" : read_small_file(path); !text.empty())
    ConfigReader(path, config, live).read(text);
  if (const std::string store = from_environment("GPUTALLY_STORE"); !store.empty())
    config.store = store;
  // A store that the user names goes before the site's server.
  if (!from_environment("GPUTALLY_STORE").empty()) live.client.url.clear();
  if (const std::string server = from_environment("GPUTALLY_SERVER"); !server.empty())
    live.client.url = checked_url(server);
  config.zone = zone.value_or(config.zone);
  config.prometheus.token = from_environment("GPUTALLY_PROMETHEUS_TOKEN");
  config.prometheus.password = from_environment("GPUTALLY_PROMETHEUS_PASSWORD");
  return config;
}

}  // namespace gputally
