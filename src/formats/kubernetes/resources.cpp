#include "formats/kubernetes/resources.h"

#include "core/catalogue.h"
#include "core/text.h"

namespace gputally {
namespace {

constexpr double kMostDevices = 1e6;

std::string label(const Properties& labels, const std::string& name) {
  const auto found = labels.find(name);
  return found == labels.end() ? "" : found->second;
}

int count_label(const Properties& labels, const std::string& name) {
  return static_cast<int>(
      std::clamp<std::int64_t>(to_integer(label(labels, name)).value_or(0), 0, kMostDevices));
}

bool all_in(std::string_view text, std::string_view alphabet) {
  return text.find_first_not_of(alphabet) == std::string_view::npos;
}

}  // namespace

std::string metric_style(std::string_view name) {
  std::string styled(name);
  std::ranges::replace_if(styled, [](char c) { return !is_letter(c) && !is_digit(c); }, '_');
  return styled;
}

bool is_gpu_resource(std::string_view name) {
  return is_one_of(name, {"nvidia_com_gpu", "nvidia_com_gpu_shared", "amd_com_gpu",
                          "alpha_kubernetes_io_nvidia_gpu"}) ||
         (name.starts_with("nvidia_com_mig_") && !mig_profile_in(name).empty());
}

void add_pod(Reading& reading, const JobRecord& pod, const Quantities& requests) {
  std::map<std::string, double> by_profile;
  for (const auto& [resource, count] : requests) by_profile[mig_profile_in(resource)] += count;
  for (const auto& [profile, count] : by_profile) {
    JobRecord row = pod;
    row.gpus = count;
    row.unit = kUnitDevice;
    row.mig_profile = profile;
    reading.add(std::move(row));
  }
}

std::string workload_of(std::string_view owner_kind, std::string_view owner_name) {
  const std::size_t dash = owner_name.rfind('-');
  const std::string_view suffix = dash == std::string_view::npos ? "" : owner_name.substr(dash + 1);
  const bool template_hash = owner_kind == "ReplicaSet" && suffix.size() >= 6 &&
                             all_in(suffix, "bcdfghjklmnpqrstvwxz2456789");
  const bool cron_minute = owner_kind == "Job" && suffix.size() == 8 && all_digits(suffix);
  return std::string(template_hash || cron_minute ? owner_name.substr(0, dash) : owner_name);
}

bool describe_node(CardRecord& row, const Quantities& capacity, const Properties& labels) {
  const std::string product = label(labels, "nvidia_com_gpu_product");
  const int replicas = std::max(count_label(labels, "nvidia_com_gpu_replicas"), 1);
  row.gpu_model = before(before(product, "-SHARED"), "-MIG-");
  row.mig_profile = mig_profile_in(product);
  row.replicas = replicas;

  // Under the single MIG strategy, both the capacity and the count are of instances.
  const Share device = mig_share(row.mig_profile, row.gpu_model).value_or(kWholeCard);
  const auto per_card =
      static_cast<double>(kWholeCard - kWholeCard % device) / static_cast<double>(device);
  double devices = 0;
  Share carved = 0;
  for (const auto& [resource, quantity] : capacity) {
    const double count = std::clamp(quantity, 0.0, kMostDevices);
    const auto slice = mig_share(resource, row.gpu_model);
    carved += slice.value_or(0) * static_cast<Share>(count);
    devices += slice ? 0 : count / replicas;
  }
  const int counted = count_label(labels, "nvidia_com_gpu_count");
  row.gpus = counted > 0
                 ? static_cast<int>(std::ceil(counted / per_card))
                 : static_cast<int>(std::ceil(devices / per_card)) + whole_cards_for(carved);
  return row.gpus > 0;
}

bool owns_a_gang(std::string_view owner_kind) {
  return is_one_of(owner_kind, {"PyTorchJob", "TFJob", "MPIJob", "JAXJob", "XGBoostJob",
                                "PaddleJob", "RayCluster"});
}

}  // namespace gputally
