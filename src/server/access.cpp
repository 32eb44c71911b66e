#include "server/access.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <string_view>

#include "app/console.h"
#include "core/text.h"

namespace gputally {
namespace {

constexpr std::size_t kShortestToken = 16;

// Takes as long wherever they differ.
bool same_secret(std::string_view ours, std::string_view given) {
  unsigned difference = ours.size() == given.size() ? 0 : 1;
  for (std::size_t at = 0; at < ours.size(); ++at)
    difference |= static_cast<unsigned char>(ours[at] ^ (at < given.size() ? given[at] : '\0'));
  return difference == 0 && ours.size() >= kShortestToken;
}

// A file that is deleted takes its token back.
std::string current(const Secret& secret) {
  return secret.file.empty() ? secret.read() : std::string(trim(read_if_there(secret.file)));
}

bool allows(const TokenSetting& token, Right right) {
  if (token.role == Role::kAdmin) return true;
  if (token.role == Role::kWrite) return right == Right::kWrite;
  return right == Right::kRead || right == (token.is_confined() ? Right::kOwn : Right::kReadAll);
}

// A page from elsewhere can make a browser on this machine call us, also under a name of its own.
void check_is_local(const Request& request) {
  const std::string host = request.header("host");
  const std::string origin = request.header("origin");
  if ((!host.empty() && !is_loopback(host)) || (!origin.empty() && after(origin, "://") != host))
    throw Refused(403, "with no tokens, only this machine's own programs are served",
                  "call it as localhost, or set tokens");
}

}  // namespace

Access::Access(std::vector<TokenSetting> tokens, const ListenOptions& listen,
               std::initializer_list<Role> roles)
    : tokens_(std::move(tokens)) {
  for (const Role role : roles) {
    const Secret secret{.variable =
                            fmt::format("GPUTALLY_{}_TOKEN",
                                        uppercase(kRoleNames[static_cast<std::size_t>(role)]))};
    const bool named = std::ranges::any_of(tokens_, [&](const TokenSetting& token) {
      return token.secret.variable == secret.variable;
    });
    if (!named && !secret.read().empty()) tokens_.push_back({role, secret});
  }
  std::erase_if(tokens_, [&](const TokenSetting& token) {
    return std::ranges::count(roles, token.role) == 0;
  });

  std::set<std::string> secrets;
  for (const TokenSetting& token : tokens_) {
    const std::string place = token.secret.place();
    const std::string remedy = "make one with `openssl rand -hex 24`";
    if (std::error_code unknown; !token.secret.file.empty() &&
                                 !std::filesystem::exists(token.secret.file, unknown) && !unknown) {
      print_warning(place + " is not there, so its token opens nothing");
      continue;
    }
    const std::string secret = token.secret.read();
    if (secret.empty()) throw Error(place + ": it is empty or not set", remedy);
    if (secret.size() < kShortestToken)
      throw Error(fmt::format("{}: the token has under {} characters", place, kShortestToken),
                  remedy);
    if (!secrets.insert(secret).second)
      throw Error(place + ": the token is the same as another", remedy);
  }
  if (is_loopback(listen.address)) return;
  if (tokens_.empty())
    throw UsageError(
        quote(listen.address) + " is open to other machines, and there are no tokens",
        std::ranges::count(roles, Role::kWrite) > 0
            ? "set GPUTALLY_WRITE_TOKEN and GPUTALLY_READ_TOKEN, or add [[tokens]] to the settings"
            : "set GPUTALLY_READ_TOKEN");
  if (listen.tls_certificate.empty())
    print_warning("tokens will cross the network in the clear; set tls_certificate and tls_key");
}

TokenSetting Access::admit(const Request& request, Right right) const {
  if (right == Right::kNone) return {};
  if (tokens_.empty()) {
    check_is_local(request);
    return {Role::kAdmin};
  }
  const std::string header = request.header("authorization");
  const std::string_view given =
      equal_ignoring_case(before(header, " "), "bearer") ? trim(after(header, " ")) : "";
  for (const TokenSetting& token : tokens_) {
    if (!same_secret(current(token.secret), given)) continue;
    if (allows(token, right)) return token;
    const char* const needed = right == Right::kWrite   ? "a write token"
                               : right == Right::kAdmin ? "an admin token"
                               : right == Right::kOwn   ? "the team's own token, or an admin token"
                               : right == Right::kRead  ? "a read token"
                                                        : "a read token that is not confined";
    throw Refused(403, "this token may not do that", fmt::format("use {}", needed));
  }
  throw Refused(401, given.empty() ? "this needs a token" : "the token is not known",
                "send the header Authorization: Bearer TOKEN");
}

void confine(std::vector<Filter>& where, const TokenSetting& token) {
  const std::vector<std::string> tenants(token.tenant.empty() ? 0 : 1, token.tenant);
  for (const auto& [name, allowed] : {std::pair{"tenant", tenants}, {"project", token.projects}}) {
    if (allowed.empty()) continue;
    // Filters on one key are alternatives, so ours may not stand beside the caller's.
    const Key* const key = &key_named(name);
    for (const Filter& filter : where) {
      if (filter.key == key && std::ranges::count(allowed, filter.value) == 0)
        throw Refused(403, fmt::format("this token may not see {} {}", name, quote(filter.value)),
                      "it may see " + some_of(allowed));
    }
    if (std::ranges::count(where, key, &Filter::key) > 0) continue;
    for (const std::string& value : allowed) where.push_back({key, value});
  }
}

}  // namespace gputally
