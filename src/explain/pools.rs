//! Why the nodes that could come would not do either.

use std::borrow::Cow;

use super::{Cause, Diagnosis, resources, taints};
use crate::{
    autoscaler::PoolMismatch,
    diagnostic::{Diagnostic, FieldPath},
    model::{Pool, PoolSource, Requirement, format_amount, is_extended},
    scheduler::{Constraint, NodeRequirement, Origin, filter::node_affinity::clauses},
    text,
};

impl Diagnosis<'_> {
    pub fn pool_name(&self, pool: &Pool) -> String {
        match pool.source {
            PoolSource::StartingNode => format!("starting node {}", pool.name),
            PoolSource::ClusterApi if !self.may_name(&pool.namespace) => {
                "a Cluster API pool".into()
            }
            _ => format!("pool {}", text::clip(&pool.name, 100)),
        }
    }

    /// Where the pod selects a pool that has no node yet, what is wrong with that pool is the cause.
    pub(super) fn selected_pool(&self, causes: &[Cause<'_>]) -> Option<Diagnostic> {
        let selects = |pool: &Pool| {
            causes.iter().all(|cause| match *cause.constraint {
                Constraint::Label(ref clause) => pool.admits(&clause.requirement),
                Constraint::Resource(resource, _) => {
                    is_extended(resource) && pool.max_of(resource) != Some(0)
                }
                _ => false,
            })
        };
        let nearness = |refusal: &PoolMismatch<'_>| match refusal {
            PoolMismatch::Taints(_) => 0,
            PoolMismatch::Resource(..) => 1,
            PoolMismatch::Label(requirement) => {
                2 + usize::from(
                    self.refusals
                        .iter()
                        .any(|(pool, _)| pool.admits(requirement)),
                )
            }
            PoolMismatch::Terms => 4,
        };
        let (pool, refusal) = self
            .refusals
            .iter()
            .filter(|(pool, _)| selects(pool))
            .min_by_key(|(_, refusal)| nearness(refusal))?;
        let (name, spec) = (self.pool_name(pool), &self.fit.context.pod.spec);
        Some(match refusal {
            PoolMismatch::Taints(taints) => {
                taints::untolerated(&format!("{name} has"), taints, &spec.tolerations)
            }
            PoolMismatch::Resource(resource, amount) => {
                let message = format!(
                    "needs {}, but {name} {}.",
                    resources::amount_of(resource, *amount),
                    shortfall(pool, refusal)
                );
                Diagnostic::unconverted(message).at(resources::largest_request(spec, resource))
            }
            PoolMismatch::Label(requirement) => match self.clause_for(requirement) {
                Some(clause)
                    if nearness(refusal) == 2
                        && clause.meeting(self.nodes(), &self.fit.offered).is_empty() =>
                {
                    self.unmet(&clause)
                }
                clause => {
                    let field = clause.map_or_else(
                        || FieldPath::of("spec"),
                        |clause| self.field_of_clause(&clause),
                    );
                    Diagnostic::unconverted(format!(
                        "no node suits it, and {name} {}.",
                        shortfall(pool, refusal)
                    ))
                    .at(field)
                }
            },
            PoolMismatch::Terms => {
                self.no_term(spec.required_node_terms().filter(|_| causes.is_empty())?)
            }
        })
    }

    /// A line for under a diagnosis that is about the nodes.
    pub(super) fn other_pools(&self) -> Option<String> {
        let each = self.refusals.iter().map(|(pool, refusal)| {
            std::fmt::from_fn(move |f| {
                write!(f, "{} {}", self.pool_name(pool), shortfall(pool, refusal))
            })
        });
        (!self.refusals.is_empty()).then(|| format!("No pool helps: {}.", text::some_of(each, 3)))
    }

    fn clause_for<'a>(&'a self, requirement: &'a Requirement) -> Option<NodeRequirement<'a>> {
        let spec = &self.fit.context.pod.spec;
        if spec
            .node_selector
            .get(&requirement.key)
            .is_some_and(|value| *requirement.values == [value.clone()])
        {
            return Some(NodeRequirement {
                requirement: Cow::Borrowed(requirement),
                origin: Origin::NodeSelector,
            });
        }
        let terms = spec.required_node_terms()?.iter().enumerate();
        terms
            .flat_map(|(index, term)| clauses(index, term))
            .find(|clause| *clause.requirement == *requirement)
    }
}

fn shortfall(pool: &Pool, refusal: &PoolMismatch<'_>) -> String {
    match refusal {
        PoolMismatch::Label(requirement) => format!("adds no node with {requirement}"),
        PoolMismatch::Taints(taints) => format!("has taint {}", text::some_of(taints.iter(), 1)),
        PoolMismatch::Resource(resource, _) => match pool.max_of(resource).unwrap_or(0) {
            0 => format!("adds no node with {}", resources::noun(resource)),
            most => format!(
                "adds nodes with at most {} {}",
                format_amount(resource, most),
                resources::noun(resource)
            ),
        },
        PoolMismatch::Terms => "matches no term".into(),
    }
}
