//! CPU and memory, as the scheduler's scores count them.

use super::{Amounts, CPU, MEMORY, PodSpec};

const RESOURCES: [(&str, &str); 2] = [(CPU, "100m"), (MEMORY, "200Mi")];

/// Of one pod, or of all on a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Load {
    pub requested: [i128; 2],
    /// With a stand-in for each container that requests none.
    pub assumed: [i128; 2],
}

impl Load {
    /// With a `sign` of -1, it takes `other` away.
    pub fn add(&mut self, other: Self, sign: i128) {
        for index in 0..2 {
            self.requested[index] += sign * other.requested[index];
            self.assumed[index] += sign * other.assumed[index];
        }
    }
}

impl PodSpec {
    /// `requests` are the pod's own.
    pub fn load(&self, requests: &Amounts) -> Load {
        // With pod-level resources, a stand-in is only for what nothing requests.
        let is_pod_level = !self.resources.requests.is_empty() || !self.resources.limits.is_empty();
        let is_named = |resource| {
            self.resources.requests.contains_key(resource)
                || self.overhead.contains_key(resource)
                || self.container_requests().contains_key(resource)
        };
        let stand_ins = RESOURCES.map(|(resource, _)| !is_pod_level || !is_named(resource));
        let requested = RESOURCES.map(|(resource, _)| requests.get(resource).copied().unwrap_or(0));
        let lacks = |resource| {
            self.containers
                .iter()
                .chain(&self.init_containers)
                .any(|one| !one.resources.requests.contains_key(resource))
        };
        let assumed = if lacks(CPU) || lacks(MEMORY) {
            self.assumed_requests(true, stand_ins)
        } else {
            requested
        };
        Load {
            requested: requested.map(Into::into),
            assumed: assumed.map(Into::into),
        }
    }

    pub fn assumed_requests(&self, with_pod_level: bool, stand_ins: [bool; 2]) -> [i64; 2] {
        let (containers, init_containers, overhead) = (
            self.containers.clone(),
            self.init_containers.clone(),
            self.overhead.clone(),
        );
        let resources = Some(&self.resources)
            .filter(|_| with_pod_level)
            .cloned()
            .unwrap_or_default();
        let mut spec = Self {
            containers,
            init_containers,
            resources,
            overhead,
            ..Self::default()
        };
        for container in spec.all_containers_mut() {
            for ((resource, stand_in), _) in RESOURCES
                .into_iter()
                .zip(stand_ins)
                .filter(|(_, applies)| *applies)
            {
                container
                    .resources
                    .requests
                    .insert_if_absent(resource, || stand_in.parse().unwrap_or_default());
            }
        }
        let requests = spec.requests();
        RESOURCES.map(|(resource, _)| requests.get(resource).copied().unwrap_or(0))
    }
}
