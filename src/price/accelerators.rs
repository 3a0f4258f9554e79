//! How to tell that a node has, or a pod requests, a GPU, a TPU or another accelerator.
//!
//! The tables name their sources as a GitHub repository and a path in it. A `*` matches any run of
//! characters.

use super::instance_type;
use crate::{
    ecosystem::{self, UNLISTED_RESOURCES},
    model::{Amounts, Labels, is_extended},
};

/// The resource of NVIDIA's whole GPUs.
pub const NVIDIA_GPU: &str = "nvidia.com/gpu";

/// The resources that count accelerators, or slices of them.
const RESOURCES: &[&str] = &[
    // The name that most vendors use, among them NVIDIA and AMD.
    "*/gpu",
    // NVIDIA/k8s-device-plugin README.md
    "nvidia.com/gpu.shared",
    "nvidia.com/mig-*",
    // ROCm/k8s-device-plugin docs/user-guide/configuration.md
    "amd.com/*px_nps*",
    // GoogleCloudPlatform/cluster-autoscaler pkg/cloudprovider/gke/tpu/tpu.go
    "google.com/tpu",
    // aws/karpenter-provider-aws pkg/apis/v1/labels.go
    "aws.amazon.com/neuron*",
    "habana.ai/gaudi",
    // intel/intel-device-plugins-for-kubernetes cmd/{gpu,npu,fpga}_plugin/README.md
    "gpu.intel.com/i915",
    "gpu.intel.com/xe",
    "npu.intel.com/accel",
    "fpga.intel.com/*",
    // Project-HAMi/HAMi charts/hami/values.yaml and templates/scheduler/device-configmap.yaml
    "*/vgpu",
    "cambricon.com/*mlu*",
    "enflame.com/*gcu",
    "huawei.com/Ascend*",
    "hygon.com/*cunum",
    "iluvatar.ai/*-vgpu",
    "kunlunxin.com/*xpu",
    "metax-tech.com/sgpu",
    "vastaitech.com/va",
];

/// The labels that name the model of a node's accelerators.
pub const MODEL_LABELS: &[&str] = &[
    // kubernetes/autoscaler cluster-autoscaler/cloudprovider/gce/gce_cloud_provider.go
    "cloud.google.com/gke-accelerator",
    // GoogleCloudPlatform/cluster-autoscaler pkg/cloudprovider/gke/labels/system_labels.go
    "cloud.google.com/gke-tpu-accelerator",
    // aws/karpenter-provider-aws pkg/apis/v1/labels.go
    "karpenter.k8s.aws/instance-gpu-name",
    "karpenter.k8s.aws/instance-accelerator-name",
    // NVIDIA/k8s-device-plugin README.md
    "nvidia.com/gpu.product",
];

/// The machine types of Compute Engine that always have accelerators.
const GCE_MACHINE_TYPES: &[&str] = &[
    // GoogleCloudPlatform/cluster-autoscaler
    // pkg/cloudprovider/gke/machinetypes/deprecated_machine_types_gpu_config.go
    "a2-*", "a3-*", "a4-*", "a4x-*", "g2-*", "g4-*",
    // pkg/cloudprovider/gke/machinetypes/deprecated_tpu_config.go
    "ct*", "tpu*",
];

/// Whether the resource counts accelerators. One that no node lists, such as a GPU's memory, only
/// refines the request for a device that another resource counts.
pub fn is_accelerator(resource: &str) -> bool {
    is_extended(resource)
        && matches_any(RESOURCES, resource)
        && ecosystem::find_key(UNLISTED_RESOURCES, resource).is_none()
}

/// The accelerators of which there is at least one.
pub fn among(amounts: &Amounts) -> impl Iterator<Item = &str> {
    amounts
        .iter()
        .filter(|(resource, amount)| **amount > 0 && is_accelerator(resource))
        .map(|(resource, _)| resource.as_str())
}

/// Whether there is at least one accelerator.
pub fn has_accelerators(amounts: &Amounts) -> bool {
    among(amounts).next().is_some()
}

/// The model of a node's accelerators, if a label names it.
pub fn model(labels: &Labels) -> Option<&str> {
    let model = MODEL_LABELS.iter().find_map(|key| labels.get(key))?;
    Some(model.as_str())
}

/// Whether a node of Compute Engine has accelerators as a part of its machine type.
pub fn come_with_gce_machine(labels: &Labels) -> bool {
    instance_type(labels).is_some_and(|name| matches_any(GCE_MACHINE_TYPES, name))
}

fn matches_any(patterns: &[&str], text: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| ecosystem::matches(pattern, text))
}
