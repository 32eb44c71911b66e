#include "store/clickhouse/client.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"

namespace gputally {
namespace {

constexpr std::string_view kInBinary = " FORMAT RowBinary";
constexpr Duration kLongestProbe = 10 * kSecond;

// From ClickHouse's ErrorCodes.cpp.
constexpr std::array kMissingCodes = {60, 81};    // UNKNOWN_TABLE, UNKNOWN_DATABASE
constexpr std::array kRefusedCodes = {164, 497};  // READONLY, ACCESS_DENIED

bool has_code(const HttpResponse& response, std::span<const int> codes) {
  const std::string_view rest = after(response.body, "Code: ");
  return std::ranges::count(codes, to_integer(rest.substr(0, rest.find_first_of(",.")))) > 0;
}

HttpOptions options_for(const ClusterAddress& address) {
  HttpOptions options{
      .ca_file = address.ca_file,
      .user = address.user,
      .password = Secret{address.password_file, "GPUTALLY_CLICKHOUSE_PASSWORD"}.read(),
      .timeout = 10 * kMinute};
  if (options.user.empty() && !options.password.empty()) options.user = "default";
  return options;
}

}  // namespace

ClickHouse::ClickHouse(const ClusterAddress& address, std::string host)
    : host_(std::move(host)),
      // Without wait_end_of_query, a query could fail halfway after the server has sent status 200.
      url_(fmt::format("{}://{}/?wait_end_of_query=1", address.scheme, host_)),
      client_(options_for(address)) {}

HttpResponse ClickHouse::send(std::string body, std::string_view settings,
                              std::optional<Duration> timeout) {
  std::string answer;
  HttpResponse response = client_.send({.url = url_ + std::string(settings),
                                        .method = "POST",
                                        .body = std::move(body),
                                        .headers = {{"Content-Type", "text/plain"}},
                                        .stream =
                                            [&](std::string_view part) {
                                              answer += part;
                                              return true;
                                            },
                                        .timeout = timeout});
  if (response.ok()) response.body = std::move(answer);
  return response;
}

void ClickHouse::fail(const HttpResponse& response) const {
  const Error failure = response.failure(
      "check the user in the store's address, its password in GPUTALLY_CLICKHOUSE_PASSWORD, and "
      "its rights");
  const std::string cause = fmt::format("the ClickHouse server {}: {}", host_, failure.what());
  if (response.status == 0) throw ServerDown(cause, failure.remedy());
  if (has_code(response, kRefusedCodes))
    throw StoreUnwritable(cause, "give the user in the store's address the right to do that");
  const bool is_our_request = response.status >= 404 && response.body.starts_with("Code:");
  throw StoreError(cause, is_our_request ? "see that server's log" : failure.remedy());
}

int ClickHouse::major_version() {
  if (!major_version_) {
    const auto version = select("SELECT version()").take<std::string>();
    major_version_ = static_cast<int>(to_integer(before(version, ".")).value_or(0));
  }
  return *major_version_;
}

BinaryRows ClickHouse::select(const std::string& query) {
  HttpResponse response = send(query + std::string(kInBinary), "", std::nullopt);
  if (!response.ok()) fail(response);
  return BinaryRows(std::move(response.body));
}

std::optional<BinaryRows> ClickHouse::probe(const std::string& query) {
  HttpResponse response = send(query + std::string(kInBinary), "", kLongestProbe);
  if (response.ok()) return BinaryRows(std::move(response.body));
  if (!has_code(response, kMissingCodes)) fail(response);
  return std::nullopt;
}

void ClickHouse::run(std::string statement) {
  // Newer servers may gather inserts, which would mix up their order. They also want leave for a
  // deletion that has a subquery, though ours read only rows that every replica has.
  constexpr int kFirstWithSettings = 22;
  const HttpResponse response = send(std::move(statement),
                                     major_version() >= kFirstWithSettings
                                         ? "&async_insert=0&allow_nondeterministic_mutations=1"
                                         : "",
                                     std::nullopt);
  if (!response.ok()) fail(response);
}

}  // namespace gputally
