//! The objects that make up berth's view of a cluster.

use super::{Name, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Node,
}

impl Kind {
    pub const ALL: [Self; 1] = [Self::Node];

    /// The API group, the kind and the resource.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Node => ("", "Node", "nodes"),
        }
    }

    pub fn named(group: &str, kind: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.group() == group && known.name() == kind)
    }

    pub fn group(self) -> &'static str {
        self.names().0
    }

    pub fn name(self) -> &'static str {
        self.names().1
    }

    pub fn resource(self) -> &'static str {
        self.names().2
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Node)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    pub kind: Kind,
    /// Empty for a kind that has none.
    pub namespace: Name,
    pub name: Name,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    Node(Node),
    /// It exists and could not be decoded.
    Unreadable,
}
