#pragma once

// How device plugins and schedulers say what a device is, and what part of it a pod has. A new one
// is a row here. Names are in kube-state-metrics's form, with "_" for ".", "/" and "-".

#include <array>
#include <string_view>

namespace gputally {

// A resource that counts whole cards, or replicas or instances if the node's labels say so. One
// whose name has a profile, such as nvidia.com/mig-1g.10gb or amd.com/cpx_nps4, needs no row.
inline constexpr auto kDeviceResources = std::to_array<std::string_view>(
    {"nvidia_com_gpu", "nvidia_com_gpu_shared", "amd_com_gpu", "amd_com_spx_nps1",
     "alpha_kubernetes_io_nvidia_gpu", "volcano_sh_gpu_number", "volcano_sh_vgpu_number"});

// The labels of a node, by what they tell. The first that it has speaks.
struct NodeLabels {
  std::string_view model;
  std::string_view profile;   // Of every device.
  std::string_view replicas;  // Of each card or instance.
  std::string_view count;     // Of cards or instances.
  std::string_view memory_mib;
};

inline constexpr auto kNodeLabels = std::to_array<NodeLabels>({
    // NVIDIA's GPU feature discovery.
    {"nvidia_com_gpu_product", "nvidia_com_gpu_product", "nvidia_com_gpu_replicas",
     "nvidia_com_gpu_count", "nvidia_com_gpu_memory"},
    {"cloud_google_com_gke_accelerator", "cloud_google_com_gke_gpu_partition_size",
     "cloud_google_com_gke_max_shared_clients_per_gpu"},
    {"amd_com_product_name", "amd_com_compute_memory_partition"},
    {"amd_com_gpu_product_name", "amd_com_gpu_compute_memory_partition"},
});

inline constexpr auto kPoolLabels =
    std::to_array<std::string_view>({"cloud_google_com_gke_nodepool", "eks_amazonaws_com_nodegroup",
                                     "karpenter_sh_nodepool", "kubernetes_azure_com_agentpool"});

// A pod asks for so many devices, and in further resources for a part of each.
struct VirtualGpus {
  std::string_view devices;
  std::string_view memory_mib;
  std::string_view memory_percent;
  std::string_view cores_percent;
  std::string_view node_cards;  // An annotation that lists the node's cards.
  std::string_view pod_cards;   // One that lists what the pod was given of each.
};

inline constexpr auto kVirtualGpus = std::to_array<VirtualGpus>({
    {"nvidia_com_gpu", "nvidia_com_gpumem", "nvidia_com_gpumem_percentage", "nvidia_com_gpucores",
     "hami_io_node_nvidia_register", "hami_io_vgpu_devices_allocated"},
    {"volcano_sh_vgpu_number", "volcano_sh_vgpu_memory", "volcano_sh_vgpu_memory_percentage",
     "volcano_sh_vgpu_cores", "volcano_sh_node_vgpu_register", "volcano_sh_vgpu_ids_new"},
});

// KAI and Run:ai: a pod asks for a fraction in annotations. A pod of the scheduler's own then asks
// for the whole card, only to keep others off it.
inline constexpr std::string_view kFractionAnnotation = "gpu_fraction";
inline constexpr std::string_view kMemoryAnnotation = "gpu_memory";
inline constexpr std::string_view kDevicesAnnotation = "gpu_fraction_num_devices";
inline constexpr std::string_view kReservationLabel = "app_runai_resource_reservation";
// The namespace of such pods, and their label `app`.
inline constexpr auto kReservationApps =
    std::to_array<std::string_view>({"kai-resource-reservation", "runai-reservation"});

}  // namespace gputally
