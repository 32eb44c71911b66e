// libcurl, loaded when it is first used. With the thirty libraries that it needs, it takes several
// times as long to load as a report takes to make.
#pragma once

#include <curl/curl.h>

#include <string>

namespace gputally {

struct Curl {
  decltype(&curl_easy_init) easy_init;
  decltype(&curl_easy_cleanup) easy_cleanup;
  decltype(&curl_easy_setopt) easy_setopt;
  decltype(&curl_easy_getinfo) easy_getinfo;
  decltype(&curl_easy_perform) easy_perform;
  decltype(&curl_easy_strerror) easy_strerror;
  decltype(&curl_slist_append) slist_append;
  decltype(&curl_slist_free_all) slist_free_all;
  decltype(&curl_mime_init) mime_init;
  decltype(&curl_mime_free) mime_free;
  decltype(&curl_mime_addpart) mime_addpart;
  decltype(&curl_mime_data) mime_data;
  decltype(&curl_mime_type) mime_type;
  decltype(&curl_mime_encoder) mime_encoder;
};

// Throws Error if it is not installed.
const Curl& libcurl();

// Trusts that file, or if it is empty, the system's certificates.
void trust(CURL* curl, const std::string& ca_file);

}  // namespace gputally
