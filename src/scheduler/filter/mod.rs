//! kube-scheduler's filter plugins, one file each.

pub mod claims;
pub mod cordon;
pub mod node_affinity;
pub mod node_name;
pub mod os;
pub mod pod_affinity;
pub mod ports;
pub mod resources;
pub mod spread;
pub mod taints;
pub mod volume_binding;
pub mod volume_limits;
pub mod volume_restrictions;
pub mod volume_zone;
