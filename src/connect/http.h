#pragma once

#include <memory>
#include <string>
#include <vector>

namespace gputally {

struct HttpOptions {
  std::vector<std::pair<std::string, std::string>> headers;
  std::string ca_file;  // Empty for the system's certificates.
};

struct HttpResponse {
  long status = 0;  // 0 if no whole answer came; `body` then says why.
  std::string body;
  bool overwhelmed = false;  // The answer was too large, or too slow.
};

// Verifies certificates, and follows no redirects, so that credentials go nowhere else.
class HttpClient {
 public:
  explicit HttpClient(const HttpOptions& options);
  HttpResponse post_form(const std::string& url,
                         const std::vector<std::pair<std::string, std::string>>& fields);

 private:
  std::shared_ptr<void> headers_;
  std::shared_ptr<void> handle_;
};

// A URL without its user name and password, fit to show and to store.
std::string without_credentials(const std::string& url);

}  // namespace gputally
