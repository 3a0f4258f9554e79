//! Well-known label keys, and the API server's rules for keys and values.

use crate::work;

// Labels of nodes.
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const REGION: &str = "topology.kubernetes.io/region";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const RACK: &str = "topology.kubernetes.io/rack";
pub const OS: &str = "kubernetes.io/os";
pub const ARCH: &str = "kubernetes.io/arch";
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
pub const KARPENTER_POOL: &str = "karpenter.sh/nodepool";
pub const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";
pub const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";

/// The labels that tie a PersistentVolume to a zone or a region.
pub const ZONAL: [&str; 4] = [ZONE, REGION, BETA_ZONE, BETA_REGION];

/// The label that the API server gives every namespace, with its name as the value.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

// Labels that controllers put on their pods.
pub const POD_TEMPLATE_HASH: &str = "pod-template-hash";
/// Argo Rollouts' counterpart of `pod-template-hash`.
pub const ROLLOUT_HASH: &str = "rollouts-pod-template-hash";
pub const CONTROLLER_REVISION: &str = "controller-revision-hash";
pub const STATEFUL_POD_NAME: &str = "statefulset.kubernetes.io/pod-name";
pub const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
pub const JOB_NAME: &str = "batch.kubernetes.io/job-name";
pub const JOB_INDEX: &str = "batch.kubernetes.io/job-completion-index";

/// The labels that hold the number of a pod of a StatefulSet or an indexed Job.
pub const ORDINAL: [&str; 3] = [STATEFUL_POD_NAME, POD_INDEX, JOB_INDEX];

/// The key that has replaced a deprecated one. Any other key is returned as it is.
pub fn current(key: &str) -> &str {
    match key {
        BETA_ZONE => ZONE,
        BETA_REGION => REGION,
        "beta.kubernetes.io/os" => OS,
        "beta.kubernetes.io/arch" => ARCH,
        "beta.kubernetes.io/instance-type" => INSTANCE_TYPE,
        _ => key,
    }
}

/// Validates a label key. The error states the rule that it breaks.
pub fn check_key(key: &str) -> Result<(), &'static str> {
    work::charge(key.len() / 8);
    let name = match key.split_once('/') {
        Some((_, name)) if name.contains('/') => return Err("it may hold only one '/'"),
        Some((prefix, _)) if prefix.len() > 253 => {
            return Err("the part before '/' must be at most 253 characters");
        }
        Some((prefix, _)) if !prefix.split('.').all(is_dns_label) => {
            return Err("the part before '/' must be a lower-case DNS name, such as example.com");
        }
        Some((_, name)) => name,
        None => key,
    };
    if name.is_empty() {
        Err("its name must not be empty")
    } else {
        check_value(name)
    }
}

/// Validates a label value. The error states the rule that it breaks.
pub fn check_value(value: &str) -> Result<(), &'static str> {
    work::charge(value.len() / 8);
    if !value.bytes().all(is_value_character) {
        Err("it may hold only letters, digits, '-', '_' and '.'")
    } else if value.len() > 63 {
        Err("it must be at most 63 characters")
    } else if value.starts_with(['-', '_', '.']) || value.ends_with(['-', '_', '.']) {
        Err("it must start and end with a letter or digit")
    } else {
        Ok(())
    }
}

/// Parses a label value as the operators `Gt` and `Lt` do.
pub fn number(value: &str) -> Option<i64> {
    // A valid number can be long, since it may begin with any number of zeros.
    work::charge(value.len() / 8);
    value.parse().ok()
}

fn is_value_character(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.')
}

fn is_dns_label(part: &str) -> bool {
    !part.is_empty()
        && !part.starts_with('-')
        && !part.ends_with('-')
        && part
            .bytes()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-')
}
