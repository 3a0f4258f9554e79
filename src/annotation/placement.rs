//! The rules that a pod's annotations ask for. Each remembers the annotation
//! that it came from, so that a message can point at what the user wrote.

use std::fmt;

use itertools::Itertools;

use super::{Annotation, AttachedPlacement, Origin};
use crate::{
    config::{Config, Mode},
    diagnostic::{Diagnostic, Fix},
    model::{LabelSelector, Name, Operator, PodAffinityTerm, Requirement, Toleration, label},
    text,
};

/// Everything that a pod's `berth/` annotations and its named placements say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    pub node_clauses: Vec<NodeClause>,
    pub tolerations: Vec<Tolerated>,
    pub other_pods: Vec<OtherPods>,
    pub spread: Vec<SpreadLevel>,
    /// The levels of farther placements that a nearer source has replaced.
    pub overridden_spread: Vec<SpreadLevel>,
    /// Whether `berth/spread` has `none`.
    pub(super) drops_inherited_spread: bool,
    /// The placement that the pod's own annotation names.
    pub named: Option<Name>,
    /// Without it, the peers are the pods with all of this pod's labels.
    pub spread_by: Option<SpreadBy>,
    pub mode: Option<Mode>,
    /// Rules that do nothing, and faults that are ignored because a controller made the pod.
    pub warnings: Vec<Diagnostic>,
}

/// Whether a rule is required, or else its weight. Stronger sorts higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    Preferred(i32),
    Required,
}

/// One requirement on a node's labels, such as `disk=ssd`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeClause {
    pub requirement: Requirement,
    pub strength: Strength,
    pub origin: Origin,
    /// Written as `k=a,b`, where `b` may have been meant as a key.
    pub has_unbracketed_list: bool,
}

/// One clause of `berth/tolerate`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tolerated {
    pub toleration: Toleration,
    pub origin: Origin,
}

/// The labels that tell which pods are a pod's peers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpreadBy {
    pub labels: Vec<PeerLabel>,
    pub origin: Origin,
}

/// One entry of `berth/near` or `berth/avoid`. The origin of its levels says which.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OtherPods {
    pub selector: LabelSelector,
    pub levels: Vec<SpreadLevel>,
}

/// What a topology level becomes. Stronger terms sort higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SpreadRule {
    /// A term of pod affinity or anti-affinity.
    Term(Strength),
    /// A hard topology spread constraint with a skew of one.
    Even,
}

impl SpreadRule {
    /// Whether the scheduler filters nodes by it, and does not only score them.
    pub fn is_hard(self) -> bool {
        !matches!(self, Self::Term(Strength::Preferred(_)))
    }
}

/// One topology level, on which a pod is placed relative to its peers or to other pods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpreadLevel {
    /// The level's node label, which becomes the term's `topologyKey`.
    pub label: Name,
    pub rule: SpreadRule,
    pub origin: Origin,
    /// The level is named, and not only included by `all`.
    pub is_explicit: bool,
}

/// One label that peers share: with this value, or else with the pod's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerLabel {
    pub key: Name,
    pub value: Option<Name>,
}

impl SpreadLevel {
    fn is_required_anti_affinity(&self) -> bool {
        self.rule == SpreadRule::Term(Strength::Required)
            && self.origin.annotation != Annotation::Near
    }

    /// Makes an even spread a preference. Two even levels can deadlock.
    pub fn soften_if_even(&mut self, config: &Config) {
        if self.rule == SpreadRule::Even {
            let weight = config.default_weight(&self.label);
            self.rule = SpreadRule::Term(Strength::Preferred(weight));
        }
    }

    /// A node without the label escapes anti-affinity, so a required spread
    /// must also require the label. The hostname is left out: every node has
    /// one, and Karpenter adds no node for a pod that requires it.
    pub fn node_requirement(&self) -> Option<Requirement> {
        if self.is_required_anti_affinity() && self.label != label::HOSTNAME {
            Some(Requirement::exists(self.label.clone()))
        } else {
            None
        }
    }
}

/// As an annotation would have it.
impl fmt::Display for SpreadLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = &self.label;
        match self.rule {
            SpreadRule::Term(Strength::Preferred(weight)) => write!(f, "{label}={weight}"),
            SpreadRule::Term(Strength::Required) => write!(f, "{label}=required"),
            SpreadRule::Even => write!(f, "{label}=even"),
        }
    }
}

impl Placement {
    /// Whether the pod's own annotations ask for any rule.
    pub fn uses_annotations(&self) -> bool {
        self.named.is_some() || self.origins().any(Origin::is_own)
    }

    /// Whether the pod spreads, and nothing says who its peers are.
    pub fn spreads_from_default_peers(&self) -> bool {
        !self.spread.is_empty() && self.spread_by.is_none()
    }

    /// Whether the pod has `berth/tolerate`.
    pub fn has_own_tolerations(&self) -> bool {
        self.tolerations
            .iter()
            .any(|tolerated| tolerated.origin.is_own())
    }

    fn origins(&self) -> impl Iterator<Item = &Origin> {
        let of_clauses = self.node_clauses.iter().map(|clause| &clause.origin);
        of_clauses
            .chain(self.tolerations.iter().map(|tolerated| &tolerated.origin))
            .chain(self.levels().map(|level| &level.origin))
    }

    /// The named placements that keep the pod off some nodes.
    pub fn restricting_placements(&self) -> impl Iterator<Item = &AttachedPlacement> {
        let of_clauses = self.required().map(|clause| &clause.origin);
        let of_levels = self
            .levels()
            .filter(|level| level.rule.is_hard())
            .map(|level| &level.origin);
        of_clauses
            .chain(of_levels)
            .filter_map(|origin| origin.placement.as_ref())
            .unique()
    }

    /// Each named placement that gives the pod a rule, with those rules in words.
    pub fn rules_of_placements(&self) -> Vec<(AttachedPlacement, Vec<String>)> {
        let mut rules = Vec::new();
        for NodeClause {
            requirement,
            strength,
            origin,
            ..
        } in &self.node_clauses
        {
            let verb = if *strength == Strength::Required {
                "require"
            } else {
                "prefer"
            };
            rules.push((origin, format!("{verb} {requirement}")));
        }
        for Tolerated { toleration, origin } in &self.tolerations {
            rules.push((origin, format!("tolerate {}", toleration.as_taint())));
        }
        for OtherPods { selector, levels } in &self.other_pods {
            for level in levels {
                let verb = if level.origin.annotation == Annotation::Near {
                    "near"
                } else {
                    "avoid"
                };
                rules.push((&level.origin, format!("{verb} {selector} on {level}")));
            }
        }
        for level in &self.spread {
            rules.push((&level.origin, format!("spread {level}")));
        }

        let placements = self
            .origins()
            .filter_map(|origin| origin.placement.as_ref());
        let with_rules = |placement: &AttachedPlacement| {
            let own = rules
                .iter()
                .filter(|(origin, _)| origin.placement.as_ref() == Some(placement));
            (
                placement.clone(),
                own.map(|(_, rule)| rule.clone()).collect(),
            )
        };
        placements.unique().map(with_rules).collect()
    }

    /// Whether some spread, or some rule about other pods, is on the level with this label.
    pub fn has_level(&self, label: &str) -> bool {
        self.levels().any(|level| level.label == label)
    }

    fn levels(&self) -> impl Iterator<Item = &SpreadLevel> {
        let of_other_pods = self.other_pods.iter().flat_map(|others| &others.levels);
        self.spread.iter().chain(of_other_pods)
    }

    /// The node clauses that become required node affinity.
    pub fn required(&self) -> impl Iterator<Item = &NodeClause> {
        let clauses = self.node_clauses.iter();
        clauses.filter(|clause| clause.strength == Strength::Required)
    }

    /// The annotation that requires `requirement` of a node, if one does.
    pub fn origin_of(&self, requirement: &Requirement) -> Option<&Origin> {
        for clause in self.required() {
            if clause.requirement.same_as(requirement) {
                return Some(&clause.origin);
            }
        }
        for level in self.levels() {
            if level.node_requirement().as_ref() == Some(requirement) {
                return Some(&level.origin);
            }
        }
        None
    }

    /// The annotation that allows only one pod for each value of `label`, if one does.
    pub fn origin_of_required_spread(&self, label: &str) -> Option<&Origin> {
        let mut levels = self.spread.iter();
        let level =
            levels.find(|level| level.label == label && level.is_required_anti_affinity())?;
        Some(&level.origin)
    }

    /// What asks for an even spread over `label`, if anything does.
    pub fn origin_of_even_spread(&self, label: &str) -> Option<&Origin> {
        let mut levels = self.spread.iter();
        let level = levels.find(|level| level.label == label && level.rule == SpreadRule::Even)?;
        Some(&level.origin)
    }

    /// What requires this term, if anything does. `annotation` is `berth/near` or `berth/avoid`.
    pub fn origin_of_term(
        &self,
        annotation: Annotation,
        term: &PodAffinityTerm,
    ) -> Option<&Origin> {
        let entries = self
            .other_pods
            .iter()
            .filter(|others| term.selector.as_ref() == Some(&others.selector));
        let mut levels = entries.flat_map(|others| &others.levels);
        let level = levels.find(|level| {
            level.origin.annotation == annotation
                && level.label == term.topology_key
                && level.rule.is_hard()
        })?;
        Some(&level.origin)
    }

    /// Fails if no node could meet all that is required, as with `zone=a, zone=b`.
    pub(super) fn check_for_contradiction(&self) -> Result<(), Diagnostic> {
        let mut of_spreads = Vec::new();
        for level in self.levels() {
            if let Some(requirement) = level.node_requirement() {
                of_spreads.push((requirement, &level.origin));
            }
        }
        let mut required = Vec::new();
        for clause in self.required() {
            required.push((&clause.requirement, &clause.origin));
        }
        for (requirement, origin) in &of_spreads {
            required.push((requirement, *origin));
        }
        required.sort_by_key(|(requirement, _)| &requirement.key);

        for on_one_key in required.chunk_by(|(a, _), (b, _)| a.key == b.key) {
            let (requirements, origins): (Vec<_>, Vec<_>) = on_one_key.iter().copied().unzip();
            if !Requirement::are_compatible(&requirements) {
                return Err(contradiction(&requirements, &origins));
            }
        }
        Ok(())
    }
}

/// `requirements` are on one key, and each came from the same index of `origins`.
fn contradiction(requirements: &[&Requirement], origins: &[&Origin]) -> Diagnostic {
    let message = format!(
        "{}: these clauses contradict each other, so no node can meet them: {}",
        origins.iter().unique().join(" and "),
        text::some_of(requirements.iter(), 4)
    );
    let are_alternatives = requirements
        .iter()
        .all(|requirement| requirement.operator == Operator::In);
    let fix = if !origins.iter().all(|origin| origin.is_own()) {
        "A pod cannot opt out of what a placement requires.".into()
    } else if are_alternatives {
        let values = requirements
            .iter()
            .flat_map(|requirement| &requirement.values);
        let values = values.unique().take(4).join(",");
        format!(
            "For any one of these values, write {}={values}",
            requirements[0].key
        )
    } else {
        "Remove or widen one of them.".into()
    };
    let nearest = origins
        .iter()
        .find(|origin| origin.is_own())
        .unwrap_or(&origins[0]);
    nearest.error(message).with_fix(Fix::Line(fix))
}
