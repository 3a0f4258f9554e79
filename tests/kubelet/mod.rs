//! The image and the chart under a real kubelet, containerd and kube-proxy. `make test-kubelet`
//! runs these, as root.

mod audit;
mod cluster;
mod costly;
mod failures;
mod install;
mod node_changes;
mod replica;
mod upgrade;
