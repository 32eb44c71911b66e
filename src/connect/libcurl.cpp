#include "connect/libcurl.h"

#include <unistd.h>

#include "connect/library.h"
#include "core/error.h"

namespace gputally {
namespace {

Curl load_curl() {
  const Library library({"libcurl.so.4"}, "install libcurl4");
  Curl curl{};
  library.find(curl.easy_init, "curl_easy_init");
  library.find(curl.easy_cleanup, "curl_easy_cleanup");
  library.find(curl.easy_setopt, "curl_easy_setopt");
  library.find(curl.easy_getinfo, "curl_easy_getinfo");
  library.find(curl.easy_perform, "curl_easy_perform");
  library.find(curl.easy_strerror, "curl_easy_strerror");
  library.find(curl.slist_append, "curl_slist_append");
  library.find(curl.slist_free_all, "curl_slist_free_all");
  library.find(curl.mime_init, "curl_mime_init");
  library.find(curl.mime_free, "curl_mime_free");
  library.find(curl.mime_addpart, "curl_mime_addpart");
  library.find(curl.mime_data, "curl_mime_data");
  library.find(curl.mime_type, "curl_mime_type");
  library.find(curl.mime_encoder, "curl_mime_encoder");
  decltype(&curl_global_init) start = nullptr;
  library.find(start, "curl_global_init");
  if (start(CURL_GLOBAL_DEFAULT) != CURLE_OK)
    throw Error("libcurl does not start", "check the system's OpenSSL settings");
  return curl;
}

}  // namespace

const Curl& libcurl() {
  try {
    static const Curl kCurl = load_curl();
    return kCurl;
  } catch (const Absent& error) {
    throw Error(error);  // It is no source, which may be absent.
  }
}

void trust(CURL* curl, const std::string& ca_file) {
  if (!ca_file.empty()) {
    libcurl().easy_setopt(curl, CURLOPT_CAINFO, ca_file.c_str());
    return;
  }
  // The tarball's libcurl knows only Debian's place. The others are Red Hat's and SUSE's.
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem"}) {
    if (access(file, R_OK) != 0) continue;
    libcurl().easy_setopt(curl, CURLOPT_CAINFO, file);
    return;
  }
}

}  // namespace gputally
