//! What a pod waits for, and what is wrong with one node.

use itertools::Itertools;

use super::{Cause, Diagnosis, resources};
use crate::{
    diagnostic::Diagnostic,
    index::{NodeId, NodeSet},
    model::{Name, PODS, PodAffinityTerm, format_amount, is_extended, label},
    scheduler::{
        Constraint, ExistingPod, FilterPlugin,
        filter::{claims::Unready, pod_affinity, ports, volume_restrictions},
    },
    text,
};

impl Diagnosis<'_> {
    /// For a pod that some node could take, but none can now. The message lacks its full stop.
    pub fn waits(&self) -> Diagnostic {
        let possible = &self.fit.possible;
        let causes = self.smallest_cover(possible, |rejection| &rejection.nodes);
        let mut diagnostic = Diagnostic::unconverted(if self.brief {
            "no matching node can take it now".into()
        } else {
            self.wait_for(&causes)
        });
        diagnostic.field = causes.first().map(|cause| self.field_of(cause.constraint));
        if self.brief || !self.thorough {
            return diagnostic;
        }
        let selecting = self.fit.rejections.iter().filter(|one| {
            one.constraint.plugin() != FilterPlugin::Taints
                && one.permanent.overlaps(&self.fit.offered)
        });
        let selecting = selecting
            .map(|one| Self::wanted(&one.constraint))
            .collect_vec();
        if !selecting.is_empty() {
            diagnostic.notes.push(format!(
                "A matching node is one with {}.",
                text::some_of(selecting.iter(), 4)
            ));
        }
        diagnostic.notes.extend(
            causes
                .iter()
                .take(3)
                .filter_map(|cause| self.advice_on(cause.constraint)),
        );
        diagnostic
    }

    /// Whether all that it waits for is a volume that is being made.
    pub fn waits_for_provisioning(&self) -> bool {
        let mut left = self.fit.possible.clone();
        for one in self.fit.rejections.iter().filter(|one| {
            !matches!(
                one.constraint,
                Constraint::ReadyClaim(_, Unready::Unbound { provisioning: true })
            )
        }) {
            left.remove(&one.nodes);
        }
        !left.is_empty()
    }

    /// Every reason that keeps the pod off one node, each with whether it lasts.
    pub fn reasons_on(&self, node: NodeId) -> Vec<(String, bool)> {
        let (only, name) = (&[node].into_iter().collect(), &self.nodes().get(node).name);
        let here = self.fit.rejections.iter().filter(|one| {
            one.nodes.contains(node) && !matches!(one.constraint, Constraint::Named { .. })
        });
        let describe = |constraint: &Constraint<'_>| match *constraint {
            Constraint::Toleration(taint) => format!("{name} is tainted {taint}"),
            Constraint::Resource(resource, amount) if resource != PODS => {
                let room = self.nodes().room(resource);
                let [allocatable, beside] = [&room.allocatable, &room.beside_daemons]
                    .map(|column| format_amount(resource, column.get(node)));
                let (wanted, free) = (
                    resources::amount_of(resource, amount),
                    format_amount(resource, self.most_free(resource, only)),
                );
                format!(
                    "{name} is short of {wanted}: {allocatable} allocatable, {beside} beside DaemonSets, {free} free"
                )
            }
            _ => self
                .about_the_pod(constraint)
                .unwrap_or_else(|| format!("{name} is {}", self.state(constraint, only))),
        };
        let ignored = (!self.fit.offered.contains(node))
            .then(|| (format!("{name} is listed under ignoreNodes"), true));
        let lasts = |constraint: &Constraint<'_>| {
            self.fit
                .rejections
                .iter()
                .any(|one| one.permanent.contains(node) && one.constraint == *constraint)
        };
        ignored
            .into_iter()
            .chain(here.map(|one| (describe(&one.constraint), lasts(&one.constraint))))
            .collect()
    }

    fn wait_for(&self, causes: &[Cause<'_>]) -> String {
        let (possible, count) = (&self.fit.possible, self.fit.possible.len());
        if let [Cause { constraint, .. }] = causes {
            let subject = match possible.iter().next().filter(|_| count == 1) {
                Some(only) => format!(
                    "the only matching node, {}, is",
                    self.nodes().get(only).name
                ),
                None => format!("all {count} matching nodes are"),
            };
            let whole = self
                .about_the_pod(constraint)
                .or_else(|| self.beside_daemons(constraint));
            return whole
                .unwrap_or_else(|| format!("{subject} {}", self.state(constraint, possible)));
        }
        let mut left = possible.clone();
        let parts = causes.iter().map(|cause| {
            let nodes = left.and(&cause.nodes);
            left.remove(&nodes);
            format!(
                "{} {} {}",
                nodes.len(),
                if nodes.len() == 1 { "is" } else { "are" },
                self.state(cause.constraint, &nodes)
            )
        });
        format!("of the {count} matching nodes, {}", text::some_of(parts, 3))
    }

    /// For what has nothing to do with any one node.
    fn about_the_pod(&self, constraint: &Constraint<'_>) -> Option<String> {
        match constraint {
            Constraint::ReadyClaim(at, why) => Some(self.unready(at, why)),
            Constraint::SoleUse(at) => {
                let user = self.who(volume_restrictions::claim_holders(
                    self.fit.context,
                    &at.name,
                ));
                Some(format!(
                    "PVC {} is ReadWriteOncePod, and in use by {user}",
                    at.name
                ))
            }
            _ => None,
        }
    }

    fn beside_daemons(&self, constraint: &Constraint<'_>) -> Option<String> {
        let Constraint::Resource(resource, amount) = *constraint else {
            return None;
        };
        let room = self.nodes().room(resource);
        let most = room.beside_daemons.max_in(&self.fit.possible);
        (most < amount && room.allocatable.max_in(&self.fit.possible) >= amount).then(|| {
            let (wanted, most) = (resources::amount_of(resource, amount), format_amount(resource, most));
            format!("needs {wanted}, but beside the DaemonSets the largest node it may use has {most} left")
        })
    }

    /// Completes "these nodes are ...".
    fn state(&self, constraint: &Constraint<'_>, nodes: &NodeSet) -> String {
        let context = self.fit.context;
        let here = |pods: Vec<ExistingPod<'_>>| {
            self.who(pods.into_iter().filter(|pod| nodes.contains(pod.node)))
        };
        match *constraint {
            Constraint::Uncordoned => "cordoned".into(),
            Constraint::Toleration(_) => {
                let taints = self
                    .fit
                    .rejections
                    .iter()
                    .filter(|rejection| rejection.nodes.overlaps(nodes));
                let keys = taints.filter_map(|one| {
                    if let Constraint::Toleration(taint) = one.constraint {
                        Some(&taint.key)
                    } else {
                        None
                    }
                });
                format!(
                    "tainted {}",
                    text::some_of(keys.unique().collect_vec().into_iter(), 2)
                )
            }
            Constraint::Resource(PODS, _) => "out of pod slots".into(),
            Constraint::Resource(resource, amount)
                if is_extended(resource)
                    && self.nodes().room(resource).allocatable.max_in(nodes) < amount =>
            {
                format!(
                    "yet to advertise {}",
                    resources::amount_of(resource, amount)
                )
            }
            Constraint::Resource(resource, amount) => {
                let free = format_amount(resource, self.most_free(resource, nodes));
                format!(
                    "short of {} (at most {free} free)",
                    resources::amount_of(resource, amount)
                )
            }
            Constraint::Port(port) => {
                format!("using {port} for {}", here(ports::holders(context, port)))
            }
            Constraint::Disk(disk) => format!(
                "using disk {} for {}",
                text::clip(&disk.id, 100),
                here(volume_restrictions::disk_holders(context, disk))
            ),
            Constraint::Attachments(driver, _) => format!("at the limit of {driver} volumes"),
            Constraint::Volume(ref at) | Constraint::ExistingVolume(ref at) => {
                format!("without a volume for PVC {}", at.name)
            }
            Constraint::Storage(ref at) => format!("short of storage for PVC {}", at.name),
            Constraint::Skew(_, constraint) => {
                format!(
                    "{} that would exceed maxSkew {}",
                    self.within(&constraint.topology_key),
                    constraint.max_skew
                )
            }
            Constraint::Near(_, term)
                if nodes.overlaps(&self.nodes().labels().with_key(&term.topology_key)) =>
            {
                format!(
                    "{} without a pod that has {}, which its pod affinity needs",
                    self.within(&term.topology_key),
                    peers(term)
                )
            }
            Constraint::Apart(_, term) => {
                let key = &term.topology_key;
                let (who, _) = self.nearest_of(
                    pod_affinity::avoided(context, term)
                        .into_iter()
                        .map(|pod| (pod, key)),
                    nodes,
                );
                format!(
                    "{} with {who}, which its anti-affinity avoids",
                    self.within(key)
                )
            }
            Constraint::ExistingPodsAntiAffinity => {
                let (who, key) =
                    self.nearest_of(pod_affinity::repellers(context).into_iter(), nodes);
                format!(
                    "{} with {who}, whose anti-affinity repels this pod",
                    self.within(key)
                )
            }
            _ => format!("without {}", Self::wanted(constraint)),
        }
    }

    fn advice_on(&self, constraint: &Constraint<'_>) -> Option<String> {
        match constraint {
            Constraint::Volume(at) => Some(format!(
                "No free PV suits PVC {}, and {}.",
                at.name,
                self.why_no_volume(at)
            )),
            Constraint::Near(_, term) => {
                let peer = pod_affinity::avoided(self.fit.context, term)
                    .into_iter()
                    .min_by_key(|pod| self.rank(pod))?;
                let mut reasons = self.reasons_on(peer.node).into_iter();
                Some(format!(
                    "That would be {}, but {}.",
                    self.who([peer]),
                    reasons.next()?.0
                ))
            }
            _ => None,
        }
    }

    fn most_free(&self, resource: &str, nodes: &NodeSet) -> i64 {
        let changed = self.fit.context.changed_free(resource);
        let unchanged = self
            .nodes()
            .room(resource)
            .free
            .max_in(&nodes.without(&changed.keys().copied().collect()));
        changed
            .iter()
            .filter(|(node, _)| nodes.contains(**node))
            .filter_map(|(_, free)| i64::try_from(*free).ok())
            .fold(unchanged, i64::max)
    }

    fn within(&self, key: &str) -> String {
        if key == label::HOSTNAME {
            "on a host".into()
        } else {
            format!("in a {}", self.fit.context.config.level_name(key))
        }
    }

    /// The same pod is named whatever the order of the index, and one that the reader may see comes first.
    fn rank<'p>(&self, pod: &ExistingPod<'p>) -> (bool, &'p Name, Option<&'p Name>) {
        (
            pod.pod.namespace != self.fit.context.pod.metadata.namespace,
            &pod.pod.namespace,
            pod.name,
        )
    }

    /// One of `pods` whose domain holds some of `nodes`, and the label of that domain.
    fn nearest_of<'p>(
        &self,
        pods: impl Iterator<Item = (ExistingPod<'p>, &'p Name)>,
        nodes: &NodeSet,
    ) -> (String, &'p str) {
        let mut best: Option<(ExistingPod<'p>, &Name)> = None;
        for (pod, key) in pods {
            let is_better = best.is_none_or(|(other, other_key)| {
                (self.rank(&pod), key) < (self.rank(&other), other_key)
            });
            if is_better
                && (nodes.contains(pod.node)
                    || self
                        .nodes()
                        .domain(pod.node, key)
                        .is_some_and(|domain| domain.count_in(nodes) > 0))
            {
                best = Some((pod, key));
            }
        }
        (
            self.who(best.map(|(pod, _)| pod)),
            best.map_or(label::HOSTNAME, |(_, key)| key),
        )
    }

    pub fn who<'p>(&self, pods: impl IntoIterator<Item = ExistingPod<'p>>) -> String {
        match pods.into_iter().min_by_key(|pod| self.rank(pod)) {
            Some(ExistingPod { pod, .. }) if !self.may_name(&pod.namespace) => {
                "a pod of another namespace".into()
            }
            Some(ExistingPod {
                pod,
                name: Some(name),
                ..
            }) => format!("pod {}/{name}", pod.namespace),
            _ => "another pod that is to run there".into(),
        }
    }
}

fn peers(term: &PodAffinityTerm) -> String {
    term.selector
        .as_ref()
        .map_or_else(|| "a labelSelector to match".into(), ToString::to_string)
}
