#include "sources/kubernetes/follow.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/no_destructor.h"
#include "base/text.h"
#include "formats/kubernetes/objects.h"
#include "formats/kubernetes/quotas.h"
#include "formats/read.h"
#include "sources/kubernetes/object_cache.h"
#include "sources/listing.h"

namespace gputally {
namespace {

using Copies = std::vector<ObjectCache::Copy>;

std::vector<std::string> dra_paths(std::string_view kind) {
  std::vector<std::string> paths;
  for (const char* version : {"v1", "v1beta2", "v1beta1"})
    paths.push_back(fmt::format("/apis/resource.k8s.io/{}/{}?", version, kind));
  return paths;
}

bool is_about_quota(const Value& event) {
  return contains(event["message"].text(), "exceeded quota");
}

std::vector<const Value*> living(const Copies& copies) {
  std::vector<const Value*> objects;
  for (const ObjectCache::Copy& copy : copies) {
    if (!copy.deleted) objects.push_back(copy.object.get());
  }
  return objects;
}

class Cluster {
 public:
  Cluster(const KubernetesOptions& options, Outlet& outlet)
      : name_(options.cluster),
        client_(options),
        listing_("kubernetes " + options.cluster, outlet),
        pods_(options, {"pods", {"/api/v1/pods?"}, true, asks_for_gpus}),
        nodes_(options, {"nodes", {"/api/v1/nodes?"}, true}),
        claims_(options, {"claims", dra_paths("resourceclaims")}),
        slices_(options, {"slices", dra_paths("resourceslices")}),
        quotas_(options, {"quotas", {"/api/v1/resourcequotas?"}}),
        events_(options, {"events",
                          {"/api/v1/events?fieldSelector=reason%3DFailedCreate&"},
                          false,
                          is_about_quota}) {}

  std::array<ObjectCache*, 6> caches() {
    return {&pods_, &nodes_, &claims_, &slices_, &quotas_, &events_};
  }

  std::string record() {
    const Time now = clock_now();
    const Copies pods = pods_.copies();
    const Copies nodes = nodes_.copies();
    const Copies slices = slices_.copies();
    Copies claims = claims_.copies();
    // A watch cannot tell a hung server from a quiet cluster, so check that the server answers.
    client_.check_answers();
    // If a claim has two copies, sort the one with devices last, so that it wins.
    std::ranges::stable_sort(claims, {}, [](const ObjectCache::Copy& claim) {
      return std::pair{(*claim.object)["status"].has("allocation"), !claim.deleted};
    });

    std::vector<WatchedObject> objects;
    std::set<std::string> names;
    for (const Value* slice : living(slices)) objects.push_back({slice});
    for (const Value* node : living(nodes)) {
      objects.push_back({node});
      names.insert((*node)["metadata"]["name"].text());
    }
    for (const ObjectCache::Copy& claim : claims) objects.push_back({claim.object.get()});
    for (const ObjectCache::Copy& pod : pods) objects.push_back({pod.object.get(), pod.deleted});

    Batch batch;
    BatchSink sink(batch);
    MemoryReading memory("the cluster", {.cluster = name_, .start = now, .now = now}, sink);
    read_objects(memory.reading(), objects);
    add_quota_waits(memory.reading(), living(events_.copies()), living(quotas_.copies()));
    std::vector<std::string> words = memory.finish().warnings;
    words.insert(words.begin(), fmt::format("{}, {} with GPUs", count_of(std::ssize(names), "node"),
                                            count_of(std::ssize(living(pods)), "pod")));
    name_owners(batch.jobs);
    listing_.add(std::move(batch), now, names);
    for (ObjectCache* cache : caches()) cache->forget_deleted(now);
    return join(words, "; ");
  }

 private:
  // Maps a ReplicaSet or a Job to its own owner, if any. Users know the Deployment or the CronJob.
  std::string owner_above(const std::string& project, const std::string& owner) {
    const std::string_view kind = before(owner, "/");
    if (!is_one_of(kind, {"ReplicaSet", "Job"})) return owner;
    try {
      const Value object = client_.get(fmt::format(
          "/apis/{}/v1/namespaces/{}/{}s/{}", kind == "Job" ? "batch" : "apps",
          percent_encoded(project), lowercase(kind), percent_encoded(after(owner, "/"))));
      const std::vector<Value> above = object["metadata"]["ownerReferences"].items();
      return above.empty() ? owner
                           : above.front()["kind"].text() + "/" + above.front()["name"].text();
    } catch (const KubernetesClient::Refusal&) {
      return owner;
    }
  }

  void name_owners(std::vector<JobRecord>& jobs) {
    decltype(owners_) in_use;
    for (JobRecord& job : jobs) {
      const std::pair key{job.project, job.owner};
      if (!owners_.contains(key)) owners_[key] = owner_above(job.project, job.owner);
      const std::string& owner = in_use[key] = owners_[key];
      if (owner != job.owner) job.workload = after(owner, "/");
      job.owner = owner;
    }
    owners_ = std::move(in_use);
  }

  std::string name_;
  KubernetesClient client_;
  Listing listing_;
  ObjectCache pods_;
  ObjectCache nodes_;
  ObjectCache claims_;
  ObjectCache slices_;
  ObjectCache quotas_;
  ObjectCache events_;
  std::map<std::pair<std::string, std::string>, std::string> owners_;
};

}  // namespace

void follow_kubernetes(const Following& following, const KubernetesOptions& options) {
  if (!options.follow) return;
  auto& cluster = never_destroyed<Cluster>(options, following.outlet);
  following.workers.start(
      {"kubernetes", following.interval, [&cluster] { return cluster.record(); }, 3 * kMinute});
  for (ObjectCache* cache : cluster.caches())
    following.workers.start({fmt::format("kubernetes {}", cache->name()), kSecond,
                             [cache] { return cache->follow(); }, 3 * kMinute});
}

}  // namespace gputally
