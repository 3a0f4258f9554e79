//! The rewrite of one pod, or of a workload's manifest.

use super::{
    additions::{Added, Additions},
    planner,
};
use crate::{
    annotation::{self, Author, Inherited, Placement},
    config::Config,
    diagnostic::Diagnostic,
    model::{
        LabelSelector, List, Metadata, Name, PodSpec, Requirement, Workload, WorkloadKind, label,
    },
};

/// Stands for the hash of a Deployment's template. It is no valid label value, so no annotation can
/// hold it.
const UNKNOWN_REVISION: &str = "?";

/// What a pod's annotations ask for, and the part of it that its spec lacks.
/// Each constructor fails for a broken annotation.
#[derive(Debug, Default)]
pub struct Rewrite {
    pub placement: Placement,
    pub additions: Additions,
}

impl Rewrite {
    /// For a pod at its creation.
    pub fn of_pod(
        pod: &Metadata,
        spec: &PodSpec,
        inherited: Inherited<'_>,
        config: &Config,
    ) -> Result<Self, Diagnostic> {
        if pod.is_daemon_or_mirror() {
            return Ok(Self::default());
        }
        Self::plan(pod, spec, inherited, author(pod), config)
    }

    /// For a workload's manifest, whose template lacks the labels that the
    /// controller will add.
    pub fn of_manifest(
        workload: &Workload,
        inherited: Inherited<'_>,
        config: &Config,
    ) -> Result<Self, Diagnostic> {
        let spec = &workload.template.spec;
        if workload.kind == WorkloadKind::Pod {
            return Self::of_pod(&workload.template.metadata, spec, inherited, config);
        }
        let mut pod = workload.template.metadata.clone();
        let name = &workload.metadata.name;
        if workload.kind == WorkloadKind::Deployment {
            pod.labels
                .insert(label::POD_TEMPLATE_HASH.into(), UNKNOWN_REVISION.into());
        } else if workload.kind == WorkloadKind::Job && pod.labels.is_empty() && !name.is_empty() {
            pod.labels.insert(label::JOB_NAME.into(), name.clone());
        }
        let mut rewrite = Self::plan(
            &pod,
            spec,
            inherited_by(workload, inherited),
            author(&workload.metadata),
            config,
        )?;
        if workload.kind == WorkloadKind::Deployment {
            use_match_label_keys(&mut rewrite.additions);
        }
        Ok(rewrite)
    }

    /// For any pod or template that already has all its labels.
    pub fn plan(
        pod: &Metadata,
        spec: &PodSpec,
        inherited: Inherited<'_>,
        author: Author,
        config: &Config,
    ) -> Result<Self, Diagnostic> {
        let mut placement = annotation::read(&pod.annotations, inherited, author, config)?;
        let additions = planner::plan(pod, spec, &mut placement, config)?;
        Ok(Self {
            placement,
            additions,
        })
    }
}

/// A DaemonSet belongs on every node, whatever namespace it is in.
pub fn inherited_by<'a>(workload: &Workload, in_its_namespace: Inherited<'a>) -> Inherited<'a> {
    if workload.is_daemon_or_mirror() {
        Inherited::default()
    } else {
        in_its_namespace
    }
}

/// Whether a person or a controller wrote the object.
pub fn author(object: &Metadata) -> Author {
    if object.controller.is_some() {
        Author::Controller
    } else {
        Author::Person
    }
}

/// A Deployment's template has no revision hash yet, so each rule that selects by it names the
/// label in `matchLabelKeys`, and Kubernetes looks it up on each pod.
fn use_match_label_keys(additions: &mut Additions) {
    let anti_affinity = &mut additions.pod_anti_affinity;
    let required = anti_affinity
        .required
        .iter_mut()
        .map(|added| &mut added.rule);
    let preferred = anti_affinity
        .preferred
        .iter_mut()
        .map(|added| &mut added.rule.term);
    for term in required.chain(preferred) {
        move_revision(&mut term.selector, &mut term.match_label_keys);
    }
    for Added { rule, .. } in &mut additions.topology_spread {
        move_revision(&mut rule.selector, &mut rule.match_label_keys);
    }
}

fn move_revision(selector: &mut Option<LabelSelector>, match_label_keys: &mut List<Name>) {
    let revision = Requirement::equals(label::POD_TEMPLATE_HASH, UNKNOWN_REVISION);
    if let Some(selector) = selector
        && selector.requirements().contains(&revision)
    {
        let others = selector
            .requirements()
            .iter()
            .filter(|requirement| **requirement != revision);
        *selector = others.cloned().collect();
        match_label_keys.push(revision.key);
    }
}
