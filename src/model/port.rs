//! Ports that a pod takes on its node.

use std::fmt;

use super::Name;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    pub container: u16,
    /// 0 if it takes none on the node.
    pub host: u16,
    pub protocol: Name,
    pub ip: Name,
}

impl Port {
    pub const ANY_IP: &str = "0.0.0.0";

    /// Addresses compare as text, so `::` is no wildcard.
    pub fn clashes_with(&self, other: &Self) -> bool {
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
