//! Why a pod fits no node, in names and numbers: the smallest set of its demands that no node meets.

pub mod advice;
mod cover;
mod field;
mod labels;
mod pools;
mod resources;
mod taints;
mod volumes;
mod waiting;

use itertools::Itertools;

use crate::{
    annotation::Placement,
    autoscaler::PoolMismatch,
    diagnostic::{Diagnostic, FieldPath},
    index::{NodeSet, Nodes},
    model::{Name, PODS, Pool, is_extended, label},
    scheduler::{Constraint, Fit, Rejection},
    text,
};

pub struct Diagnosis<'a> {
    pub fit: &'a Fit<'a>,
    /// Tells which clauses came from annotations.
    pub placement: &'a Placement,
    /// The pools that would not help, and why.
    pub refusals: Vec<(&'a Pool, PoolMismatch<'a>)>,
    /// For a reader who has time, and may see every namespace.
    pub thorough: bool,
    /// For a reader who may not see the nodes' labels and taints.
    pub brief: bool,
}

/// A demand in a cover, with the nodes that fail it. All taints count as one, or each tainted pool would add a cause.
struct Cause<'a> {
    constraint: &'a Constraint<'a>,
    nodes: NodeSet,
}

/// Some nodes, as the subject of a sentence.
struct Those {
    nodes: NodeSet,
    subject: String,
    one: bool,
}

impl Those {
    fn have(&self) -> String {
        format!("{} {}", self.subject, if self.one { "has" } else { "have" })
    }
}

impl<'a> Diagnosis<'a> {
    fn nodes(&self) -> &'a Nodes {
        self.fit.context.nodes()
    }

    /// An admission answer names no object of another namespace.
    pub fn may_name(&self, namespace: &str) -> bool {
        self.thorough
            || namespace.is_empty()
            || self.fit.context.pod.metadata.namespace == namespace
    }

    /// For a pod that every node rejects for good.
    pub fn never(&self) -> Diagnostic {
        let mut causes = self.smallest_cover(&self.fit.offered, |rejection| &rejection.permanent);
        causes.sort_by_key(|cause| blame(cause.constraint));
        if self.brief {
            let rules = causes
                .iter()
                .map(|cause| cause.constraint.plugin().name())
                .unique()
                .join(" and ");
            let field = causes.last().map_or_else(
                || FieldPath::of("spec"),
                |cause| self.field_of(cause.constraint),
            );
            return Diagnostic::unconverted(format!(
                "no node or pool suits this pod{}{rules}.",
                if rules.is_empty() { "" } else { "'s " }
            ))
            .at(field);
        }
        if let Some(diagnostic) = self.selected_pool(&causes) {
            return diagnostic;
        }
        let Some((blamed, others)) = causes.split_last() else {
            return Diagnostic::unconverted("there is no node to use.");
        };
        let those = self.meeting(others);
        let lacking = |key: &str, rule: &str| {
            let near = text::nearest(key, self.nodes().labels().keys().map(Name::as_str))
                .or(Some(label::current(key)).filter(|current| *current != key));
            let near = near.filter(|_| self.nodes().labels().with_key(key).is_empty());
            Diagnostic::unconverted(format!(
                "{} no {key} label, which its {rule} needs{}",
                those.have(),
                text::did_you_mean(near)
            ))
        };
        let mut diagnostic = match *blamed.constraint {
            Constraint::NodeName(name) => self.absent_node(name),
            Constraint::Toleration(_) => self.untolerated(&those),
            Constraint::Resource(resource, amount) => self.too_large(resource, amount, &those),
            Constraint::Os(os) => Diagnostic::unconverted(format!(
                "{} another operating system than {os}.",
                those.have()
            )),
            Constraint::Attachments(driver, count) => Diagnostic::unconverted(format!(
                "needs {count} {driver} volumes, but {} a lower limit.",
                those.have()
            )),
            Constraint::VolumeZone(ref at, ref zone) => {
                self.out_of_reach(at, std::slice::from_ref(zone), others, &those)
            }
            Constraint::VolumeAffinity(ref at, volume) => {
                let ties = volume
                    .affinity
                    .iter()
                    .flatten()
                    .flat_map(|term| term.expressions.iter().cloned());
                self.out_of_reach(at, &ties.collect_vec(), others, &those)
            }
            Constraint::SpreadLabel(_, constraint) => {
                lacking(&constraint.topology_key, "topology spread constraint")
            }
            Constraint::Near(_, term) => lacking(&term.topology_key, "pod affinity"),
            _ => self.unmatched(&causes),
        };
        diagnostic
            .field
            .get_or_insert_with(|| self.field_of(blamed.constraint));
        diagnostic.notes.extend(self.other_pools());
        if self.fit.context.bypasses_scheduler() {
            return diagnostic.with_note(
                "spec.nodeName bypasses the scheduler: only that node is judged, by its kubelet.",
            );
        }
        diagnostic
    }

    fn smallest_cover(
        &self,
        nodes: &NodeSet,
        rejected: impl Fn(&'a Rejection<'a>) -> &'a NodeSet,
    ) -> Vec<Cause<'a>> {
        let mut causes: Vec<Cause<'a>> = Vec::new();
        for rejection in self
            .fit
            .rejections
            .iter()
            .filter(|rejection| rejected(rejection).overlaps(nodes))
        {
            match (causes.last_mut(), &rejection.constraint) {
                (
                    Some(Cause {
                        constraint: Constraint::Toleration(_),
                        nodes,
                    }),
                    Constraint::Toleration(_),
                ) => {
                    nodes.add(rejected(rejection));
                }
                (_, constraint) => causes.push(Cause {
                    constraint,
                    nodes: rejected(rejection).clone(),
                }),
            }
        }
        // Of equal covers, prefer what the pod asks for to what it lacks: a toleration is seldom the right mend.
        // Nor is a label to blame that a pool offers.
        causes.sort_by_cached_key(|cause| match cause.constraint {
            Constraint::Toleration(_) => usize::MAX,
            Constraint::Label(clause) => self
                .refusals
                .iter()
                .filter(|(pool, _)| pool.admits(&clause.requirement))
                .count(),
            _ => 0,
        });
        let sets: Vec<_> = causes
            .iter_mut()
            .map(|cause| std::mem::take(&mut cause.nodes))
            .collect();
        let chosen = cover::smallest(&sets, nodes).into_iter();
        chosen
            .map(|index| Cause {
                constraint: causes[index].constraint,
                nodes: sets[index].clone(),
            })
            .collect()
    }

    /// The nodes that meet all of `causes`.
    fn meeting(&self, causes: &[Cause<'_>]) -> Those {
        let mut nodes = self.fit.offered.clone();
        for cause in causes {
            nodes.remove(&cause.nodes);
        }
        let traits = text::some_of(causes.iter().map(|cause| Self::wanted(cause.constraint)), 3);
        let subject = match (nodes.len(), causes.first().map(|cause| cause.constraint)) {
            (_, Some(Constraint::NodeName(name))) => format!("node {name}"),
            (1, None) => "the only node".into(),
            (count, None) => format!("all {count} nodes"),
            (1, _) => format!("the only node with {traits}"),
            (count, _) => format!("the {count} nodes with {traits}"),
        };
        Those {
            one: nodes.len() == 1,
            nodes,
            subject,
        }
    }

    /// What a node that meets the demand has.
    pub(super) fn wanted(constraint: &Constraint<'_>) -> String {
        match constraint {
            Constraint::NodeName(name) => format!("the name {name}"),
            Constraint::Label(clause) => clause.requirement.to_string(),
            Constraint::AnyTerm(terms) => terms
                .iter()
                .take(3)
                .map(|term| format!("({term})"))
                .join(" or "),
            Constraint::Toleration(_) => "no taint against this pod".into(),
            Constraint::Resource(resource, amount) => resources::amount_of(resource, *amount),
            Constraint::Os(os) => format!("the operating system {os}"),
            Constraint::VolumeAffinity(at, _) | Constraint::VolumeZone(at, _) => {
                format!("access to PVC {}", at.name)
            }
            Constraint::Attachments(driver, count) => format!("room for {count} {driver} volumes"),
            Constraint::SpreadLabel(_, constraint) => {
                format!("a {} label", constraint.topology_key)
            }
            Constraint::Near(_, term) => format!("a {} label", term.topology_key),
            _ => format!("a pass on {}", constraint.plugin().name()),
        }
    }

    fn absent_node(&self, name: &str) -> Diagnostic {
        let message = if self.nodes().id(name).is_some() {
            format!("node {name} is listed under ignoreNodes in berth's configuration.")
        } else {
            let near = text::nearest(
                name,
                self.nodes().names(&self.fit.offered).map(Name::as_str),
            );
            format!(
                "no node is named {}{}",
                text::clip(name, 253),
                text::did_you_mean(near)
            )
        };
        Diagnostic::unconverted(message).at(FieldPath::of("spec.nodeName"))
    }
}

/// In a cover, the demand that ranks highest is the one to mend. The others only say which nodes are meant.
fn blame(constraint: &Constraint<'_>) -> u8 {
    match constraint {
        Constraint::NodeName(_) => 0,
        Constraint::Label(_) | Constraint::AnyTerm(_) => 1,
        // Asking for a GPU picks nodes, as a label does.
        Constraint::Resource(resource, _) if is_extended(resource) || *resource == PODS => 3,
        Constraint::Toleration(_) => 4,
        Constraint::Resource(..) | Constraint::Attachments(..) => 5,
        _ => 2,
    }
}
