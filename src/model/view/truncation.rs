//! The cap on what the view keeps of one pod. What is left out is recorded, so that a verdict that hangs on it is in doubt.

use std::hash::{Hash, Hasher};

use itertools::Itertools;

use crate::model::{
    CPU, EPHEMERAL_STORAGE, LabelSelector, List, MEMORY, Operator, PodAffinityTerm, PodInfo,
    Requirement, label,
};

const FOOTPRINT_BYTES: usize = 64 << 10;
/// For the widened terms, beyond that.
const WIDENED_BYTES: usize = 8 << 10;
/// What the index spends on finding a pod by one label, port or claim or by one value of a term, or on counting one
/// resource.
const TAG_BYTES: usize = 250;
/// The index finds a term by the values that it lists, up to this many.
pub const INDEXED_VALUES: usize = 8;

/// What a footprint lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each is a list of its own in the footprint"
)]
pub struct Truncation {
    pub requests: bool,
    pub labels: bool,
    pub ports: bool,
    pub volumes: bool,
    /// For the anti-affinity terms that were left out, short ones that select the same pods and perhaps more.
    pub widened: List<PodAffinityTerm>,
    /// Some term has not even such a stand-in.
    pub terms: bool,
}

impl PodInfo {
    /// Keeps what fits within the cap, beginning with what matters most.
    pub fn truncated(self) -> Self {
        let mut room = Room(FOOTPRINT_BYTES);
        let controller = self
            .controller
            .filter(|controller| room.takes(controller, 2));

        let is_basic = |resource: &str| matches!(resource, CPU | MEMORY | EPHEMERAL_STORAGE);
        let requests = self
            .requests
            .iter()
            .filter(|request| is_basic(request.0) || room.takes(request, 1));
        let requests: crate::model::Amounts = requests
            .map(|(resource, amount)| (resource.clone(), *amount))
            .collect();

        // The revision ties a pod to its Deployment, whose own pods must not count against it.
        let is_revision =
            |key: &str| [label::POD_TEMPLATE_HASH, label::ROLLOUT_HASH].contains(&key);
        let labels = self
            .labels
            .iter()
            .filter(|label| is_revision(label.0) || room.takes(label, 1));
        let labels: crate::model::Labels = labels
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();

        let (ports, claims, disks) = (
            room.keep(&self.ports),
            room.keep(&self.claims),
            room.keep(&self.disks),
        );
        let (anti_affinity, left_out): (List<_>, List<_>) = self
            .anti_affinity
            .into_iter()
            .partition(|term| room.takes(term, tags_of(term)));
        let attractions = self
            .attractions
            .iter()
            .filter(|one| room.takes(one, tags_of(&one.term)))
            .cloned()
            .collect();

        let all_widened: List<_> = left_out.iter().map(widen).unique().collect();
        let widened = Room(WIDENED_BYTES).keep(&all_widened);
        let truncation = Truncation {
            requests: requests.len() < self.requests.len(),
            labels: labels.len() < self.labels.len(),
            ports: ports.len() < self.ports.len(),
            volumes: claims.len() < self.claims.len() || disks.len() < self.disks.len(),
            terms: widened.len() < all_widened.len(),
            widened,
        };
        let truncation = (truncation != Truncation::default()).then(|| truncation.into());
        Self {
            labels,
            controller,
            requests,
            ports,
            claims,
            disks,
            anti_affinity,
            attractions,
            truncation,
            ..self
        }
    }

    /// Whether nothing would be left out. It spares nearly every pod the copying.
    pub fn is_within_cap(&self) -> bool {
        let terms = self
            .anti_affinity
            .iter()
            .chain(self.attractions.iter().map(|one| &one.term));
        let listed = self.requests.len()
            + self.labels.len()
            + self.ports.len()
            + self.claims.len()
            + self.disks.len();
        Room(FOOTPRINT_BYTES).takes(self, 2 + listed + terms.map(tags_of).sum::<usize>())
    }
}

fn tags_of(term: &PodAffinityTerm) -> usize {
    term.indexed_requirement()
        .map_or(1, |requirement| requirement.values.len())
}

/// A short term that selects every pod which this one does.
fn widen(term: &PodAffinityTerm) -> PodAffinityTerm {
    let shortened = |requirement: &Requirement| match requirement.operator {
        _ if requirement.values.len() <= INDEXED_VALUES => Some(requirement.clone()),
        Operator::In => Some(Requirement::exists(requirement.key.clone())),
        _ => None,
    };
    let selector = term.selector.as_ref().map(|own| {
        own.requirements()
            .iter()
            .filter_map(shortened)
            .take(4)
            .collect()
    });
    let stays_at_home = term.namespaces.is_empty() && term.namespace_selector.is_none();
    PodAffinityTerm {
        topology_key: term.topology_key.clone(),
        selector,
        namespace_selector: (!stays_at_home).then(LabelSelector::default),
        ..PodAffinityTerm::default()
    }
}

/// The bytes that are left.
struct Room(usize);

impl Room {
    fn takes(&mut self, value: &impl Hash, tags: usize) -> bool {
        let mut size = Size(tags * TAG_BYTES);
        value.hash(&mut size);
        self.0
            .checked_sub(size.0)
            .inspect(|left| self.0 = *left)
            .is_some()
    }

    fn keep<T: Hash + Clone>(&mut self, items: &List<T>) -> List<T> {
        items
            .iter()
            .filter(|item| self.takes(item, 1))
            .cloned()
            .collect()
    }
}

/// Hashing visits every part of a value, so a hasher can measure one, with any field that is added to it later.
struct Size(usize);

impl Hasher for Size {
    fn write(&mut self, bytes: &[u8]) {
        // A string comes in two writes, and takes 24 bytes besides its text.
        self.0 += bytes.len() + 16;
    }

    fn finish(&self) -> u64 {
        self.0 as u64
    }
}
