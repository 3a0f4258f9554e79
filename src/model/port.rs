//! Container ports, and the host ports that they take on a node.

use std::fmt;

use super::Name;

/// One of a container's `ports`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    /// `containerPort`.
    pub container: u16,
    /// `hostPort`, or 0 if the port takes none on the node.
    pub host: u16,
    pub protocol: Name,
    /// `hostIP`.
    pub ip: Name,
}

impl Port {
    /// The `hostIP` that stands for every address, and the default.
    pub const ANY_IP: &str = "0.0.0.0";

    /// Whether the two host ports cannot be on one node. The scheduler compares addresses as text,
    /// so `::` is not a wildcard.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.host == other.host
            && self.protocol == other.protocol
            && (self.ip == other.ip || self.ip == Self::ANY_IP || other.ip == Self::ANY_IP)
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "host port {}/{}", self.host, self.protocol)
    }
}
