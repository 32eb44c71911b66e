#include "config/live_config.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/text.h"
#include "store/place.h"

namespace gputally {

std::string checked_url(std::string url, bool with_query) {
  // Do not quote the URL in errors, because it may contain a password.
  if (!url.empty() && !url.starts_with("http://") && !url.starts_with("https://"))
    throw UsageError("an address does not start with http:// or https://",
                     "write it as in https://host:9477");
  if (contains(before(after(url, "://"), "/"), "@"))
    throw UsageError("an address has a user or password in it",
                     "give secrets in a file, or in the environment");
  if (contains(url, "?") && !with_query)
    throw UsageError("an address has a query in it",
                     "give secrets in a file, or in the environment");
  while (url.ends_with('/')) url.pop_back();
  return url;
}

Duration checked_length(const std::string& text, Duration longest) {
  const auto length = parse_duration(text);
  if (!length || *length < kSecond || *length > longest || *length % kSecond != Duration{})
    throw UsageError(fmt::format("{} is not a whole number of seconds from 1 s to {}", quote(text),
                                 format_length(longest)),
                     R"(write it as in "30s")");
  return *length;
}

void check_names_servers(const Config& config, const LiveConfig& live, const std::string& task) {
  if (is_shared_place(config.store) && live.acting.by_cluster.empty())
    throw Error(
        "several servers may share this store, and the settings do not say which of them " + task,
        "under [clusters.servers], name one for each cluster, as in \"*\" = " +
            Json(live.acting.own_name).dump());
}

void follow_all(Workers& workers, Outlet& outlet, const Config& config, const LiveConfig& live) {
  const Following following{workers, outlet, live.interval};
  follow_slurm(following, live.slurm);
  follow_kubernetes(following, live.kubernetes);
  follow_exporters(following, live.scrape);
  follow_prometheus(following, live.prometheus_urls, config.prometheus,
                    {config.token_file, "GPUTALLY_PROMETHEUS_TOKEN"});
  follow_bmcs(following, live.redfish);
}

}  // namespace gputally
