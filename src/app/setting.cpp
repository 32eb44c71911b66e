#include "app/setting.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "app/live_config.h"
#include "core/text.h"

namespace gputally {

namespace fs = std::filesystem;

namespace {

using Node = const toml::node&;

bool switch_of(Node node) {
  if (!node.is_boolean()) throw Error("expected true or false", "write it without quotation marks");
  return node.value_or(false);
}

std::int64_t count_in(Node node) {
  constexpr std::int64_t kGreatest = 1'000'000;
  const std::int64_t count = node.is_integer() ? node.value_or(std::int64_t{0}) : 0;
  if (count < 1 || count > kGreatest)
    throw Error("expected a whole number from 1 to 1,000,000", "write it without quotation marks");
  return count;
}

std::vector<std::string> texts_of(Node node) {
  if (!node.is_array()) return {text_of(node)};
  std::vector<std::string> texts;
  for (Node item : *node.as_array()) texts.push_back(text_of(item));
  return texts;
}

std::map<std::string, std::string> addresses_of(Node node) {
  if (!node.is_table())
    throw Error("expected a table", R"(write it as { gpu01 = "https://10.0.0.1" })");
  std::map<std::string, std::string> addresses;
  for (const auto& [name, address] : *node.as_table())
    addresses[std::string(name.str())] = checked_url(text_of(address));
  return addresses;
}

TokenSetting token_of(Node node, const fs::path& folder) {
  if (!node.is_table()) throw Error("expected tables", "start each with [[tokens]]");
  TokenSetting token;
  std::string role;
  for (const auto& [name, value] : *node.as_table()) {
    const std::string_view key = name.str();
    if (key == "role") role = text_of(value);
    if (key == "file") token.secret.file = folder / text_of(value);
    if (key == "variable") token.secret.variable = text_of(value);
    if (key == "tenant") token.tenant = text_of(value);
    if (key == "projects") token.projects = texts_of(value);
    if (!is_one_of(key, {"role", "file", "variable", "tenant", "projects"}))
      throw Error("a token has no " + quote(key),
                  "give role, and file or variable; the token itself does not belong in this file");
    // It would quietly see everything.
    if ((key == "tenant" && token.tenant.empty()) || (key == "projects" && token.projects.empty()))
      throw Error("a token's " + quote(key) + " is empty", "name one, or leave it out");
  }
  const auto* const named = std::ranges::find(kRoleNames, role);
  if (named == kRoleNames.end())
    throw Error("a token's role is " + quote(role), "give write, read or admin");
  token.role = static_cast<Role>(named - kRoleNames.begin());
  if (token.secret.file.empty() == token.secret.variable.empty())
    throw Error("a token needs one source", "give it either file or variable");
  if (token.is_confined() && token.role != Role::kRead)
    throw Error("only a read token can be confined", "leave out tenant and projects");
  return token;
}

// Adds the settings of one table.
class Section {
 public:
  Section(Settings& settings, std::string name, fs::path folder)
      : settings_(settings), name_(std::move(name)), folder_(std::move(folder)) {}

  template <class Target>
  Section& add(const char* key, Target& target, const auto& read) {
    settings_[name_ + "." + key] = [&target, read = std::function(read)](Node node) {
      target = read(node);
    };
    return *this;
  }
  Section& text(const char* key, std::string& target) { return add(key, target, text_of); }
  Section& flag(const char* key, bool& target) { return add(key, target, switch_of); }
  Section& url(const char* key, std::string& target) {
    return add(key, target, [](Node node) { return checked_url(text_of(node)); });
  }
  Section& path(const char* key, auto& target) {
    return add(key, target, [folder = folder_](Node node) { return folder / text_of(node); });
  }
  Section& length(const char* key, Duration& target, Duration longest) {
    return add(key, target,
               [longest](Node node) { return checked_length(text_of(node), longest); });
  }
  Section& listening(ListenOptions& listen) {
    return text("listen", listen.address)
        .path("tls_certificate", listen.tls_certificate)
        .path("tls_key", listen.tls_key);
  }

 private:
  Settings& settings_;
  std::string name_;
  fs::path folder_;
};

}  // namespace

std::string text_of(const toml::node& node) {
  if (!node.is_string()) throw Error("expected text", "put it in quotation marks");
  return node.value_or(std::string());
}

double number_of(const toml::node& node) {
  constexpr double kGreatest = 1e12;
  const double number = node.value_or(-1.0);
  if (!(number >= 0 && number <= kGreatest))
    throw Error("expected a number from 0", "write it without quotation marks");
  return number;
}

void add_live_settings(Settings& settings, LiveConfig& live, const fs::path& folder) {
  const auto section = [&](const char* name) { return Section(settings, name, folder); };
  section("server")
      .listening(live.server)
      .add("max_body_mib", live.server.max_body_mib, count_in)
      .add("max_connections", live.server.max_connections, count_in)
      .length("interval", live.interval, kLongestInterval)
      .flag("local", live.local);
  section("agent")
      .listening(live.agent)
      .url("server", live.link.url)
      .path("token_file", live.link.token.file)
      .path("ca_file", live.link.ca_file)
      .path("spool", live.spool)
      .add("spool_mib", live.spool_mib, count_in)
      .text("node", live.collector.node)
      .text("cluster", live.collector.cluster)
      .length("window", live.collector.window, kLongestInterval)
      .path("host_root", live.collector.host_root)
      .text("nvml_library", live.collector.nvml_library)
      .url("dcgm_exporter", live.collector.dcgm_exporter);
  section("slurm")
      .flag("follow", live.slurm.follow)
      .add("url", live.slurm.url,
           [](Node node) {
             return text_of(node).starts_with("unix:") ? text_of(node) : checked_url(text_of(node));
           })
      .path("token_file", live.slurm.token.file)
      .text("user", live.slurm.user)
      .path("ca_file", live.slurm.ca_file)
      .text("cluster", live.slurm.cluster)
      .length("history", live.slurm.history, 3660 * kDay);
  section("kubernetes")
      .flag("follow", live.kubernetes.follow)
      .path("kubeconfig", live.kubernetes.kubeconfig)
      .text("context", live.kubernetes.context)
      .text("cluster", live.kubernetes.cluster);
  section("prometheus").url("url", live.prometheus_url);
  section("scrape")
      .path("token_file", live.scrape.token.file)
      .path("ca_file", live.scrape.ca_file)
      .add("urls", live.scrape.urls, [](Node node) {
        std::vector<std::string> urls = texts_of(node);
        for (std::string& url : urls) url = checked_url(url, true);
        return urls;
      });
  section("redfish")
      .add("bmcs", live.redfish.bmcs, addresses_of)
      .text("user", live.redfish.user)
      .path("password_file", live.redfish.password.file)
      .path("ca_file", live.redfish.ca_file)
      .flag("insecure", live.redfish.insecure)
      .length("interval", live.redfish.interval, kDay);
  settings["tokens"] = [&live, folder](Node node) {
    if (!node.is_array()) throw Error("expected tables", "start each with [[tokens]]");
    for (Node item : *node.as_array()) {
      try {
        live.tokens.push_back(token_of(item, folder));
      } catch (const Error& error) {
        throw Error(fmt::format("the one at line {}: {}", item.source().begin.line, error.what()),
                    error.remedy());
      }
    }
  };
}

}  // namespace gputally
