#include "connect/http.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include "core/error.h"
#include "core/text.h"

namespace gputally {
namespace {

constexpr std::size_t kLargestAnswer = std::size_t{48} << 20;
constexpr long kConnectSeconds = 15;
constexpr long kAnswerSeconds = 180;

std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t count, void* response) {
  std::string& body = static_cast<HttpResponse*>(response)->body;
  if (body.size() + count > kLargestAnswer) return 0;
  body.append(bytes, count);
  return count;
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    encoded += is_letter(c) || is_digit(c) || c == '_'
                   ? std::string(1, c)
                   : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

}  // namespace

HttpClient::HttpClient(const HttpOptions& options) : handle_(curl_easy_init(), curl_easy_cleanup) {
  curl_slist* headers = nullptr;
  for (const auto& [name, value] : options.headers) {
    if (printable(value) != value)
      throw Error("the value for the header " + name + " has a control character",
                  "give it on one line");
  }
  for (const auto& [name, value] : options.headers)
    headers = curl_slist_append(headers, fmt::format("{}: {}", name, value).c_str());
  headers_.reset(headers, curl_slist_free_all);

  CURL* const curl = handle_.get();
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "gputally");
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, kAnswerSeconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  if (!options.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, options.ca_file.c_str());
}

HttpResponse HttpClient::post_form(const std::string& url,
                                   const std::vector<std::pair<std::string, std::string>>& fields) {
  std::string form;
  for (const auto& [name, value] : fields)
    form += fmt::format("{}{}={}", form.empty() ? "" : "&", name, percent_encoded(value));
  HttpResponse response;
  CURL* const curl = handle_.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, form.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response);
  const CURLcode result = curl_easy_perform(curl);
  if (result != CURLE_OK) {
    curl_off_t asked_after = 0;
    curl_easy_getinfo(curl, CURLINFO_PRETRANSFER_TIME_T, &asked_after);
    const bool slow = result == CURLE_OPERATION_TIMEDOUT && asked_after > 0;
    return {.body = curl_easy_strerror(result), .overwhelmed = slow || result == CURLE_WRITE_ERROR};
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  return response;
}

std::string without_credentials(const std::string& url) {
  const std::string_view rest = after(url, "://");
  const std::size_t mark = rest.rfind('@');
  return mark == std::string_view::npos
             ? url
             : fmt::format("{}://{}", before(url, "://"), rest.substr(mark + 1));
}

}  // namespace gputally
