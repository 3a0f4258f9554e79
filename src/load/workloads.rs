//! From manifests to workloads, and to the view of the cluster that they are evaluated against.

use std::iter;

use itertools::Itertools;

use super::{ClusterLoader, ClusterSource, FileProblems, TargetFlags, source};
use crate::{
    annotation, cluster,
    config::Config,
    decide::{Audience, Evaluator},
    diagnostic::{Code, Diagnostic, FieldPath, Fix, Severity, Step},
    index::Cluster,
    manifest::{self, Document, Item, NearMisses, Source},
    model::{Kind, Metadata, Object, Workload, WorkloadKind},
    render::{self, print_warning},
    wire,
};

/// A workload, with the object that it was decoded from, which knows the line of each field.
pub struct LoadedWorkload<'a> {
    pub workload: Workload,
    pub item: Item<'a>,
}

/// Loads the workloads that the flags name, and then as much of the cluster as they need.
pub struct WorkloadLoader<'a> {
    pub targets: &'a TargetFlags,
    pub cluster: &'a ClusterLoader<'a>,
    /// The kinds that the command needs, whatever the workloads are.
    pub extra_kinds: &'a [Kind],
}

/// The objects in the manifests.
#[derive(Default)]
struct ManifestObjects<'a> {
    workloads: Vec<LoadedWorkload<'a>>,
    /// Objects that make no pods, such as claims. They would be applied with the workloads.
    others: Vec<Item<'a>>,
}

impl WorkloadLoader<'_> {
    /// Loads everything, and returns what `command` makes of it. If no manifest at all could be
    /// read, the cluster is not loaded, and the result is `None`.
    ///
    /// It takes a callback because the workloads borrow from the text of the manifests.
    pub fn evaluate<T>(
        &self,
        problems: &mut FileProblems,
        command: impl FnOnce(Evaluator<'_>, Vec<LoadedWorkload<'_>>) -> anyhow::Result<T>,
    ) -> anyhow::Result<Option<T>> {
        let source = &self.cluster.source;
        let manifests = self.targets.read(source, self.config(), problems)?;
        if manifests.is_empty() && problems.has_errors() {
            return Ok(None);
        }
        let documents: Vec<_> = manifests.iter().flat_map(Source::documents).collect();
        let ManifestObjects { workloads, others } = self.decode_all(&documents, problems);
        if workloads.is_empty() && self.targets.names_workloads() && !problems.has_errors() {
            print_warning("found no pod and no workload");
        }

        let kinds = self.kinds_to_list(&workloads);
        let mut cluster = self.cluster.load(&kinds)?;
        apply_all(&mut cluster, others, self.namespace());
        let templates = workloads.iter().map(|loaded| &loaded.workload.template);
        cluster.templates_in_files = templates
            .map(|template| template.metadata.clone())
            .collect();
        if let ClusterSource::Live(..) = source {
            self.add_controllers(&mut cluster, &workloads);
        }
        command(self.evaluator(&cluster), workloads).map(Some)
    }

    fn evaluator<'c>(&'c self, cluster: &'c Cluster) -> Evaluator<'c> {
        Evaluator {
            cluster,
            config: self.config(),
            now: cluster::now(),
            audience: Audience::Cli { node: None },
            own_namespace: self.cluster.own_namespace(),
        }
    }

    /// Few verdicts depend on a controller's template, so each is fetched by its name.
    fn add_controllers(&self, cluster: &mut Cluster, workloads: &[LoadedWorkload<'_>]) {
        for LoadedWorkload { workload, .. } in workloads {
            for controller in self.evaluator(cluster).controllers_needed(workload) {
                self.cluster
                    .add_controller(cluster, &workload.metadata.namespace, &controller);
            }
        }
    }

    fn config(&self) -> &Config {
        self.cluster.config.get()
    }

    fn namespace(&self) -> &str {
        self.targets.namespace(&self.cluster.source)
    }

    fn decode_all<'d>(
        &self,
        documents: &'d [Document<'d>],
        problems: &mut FileProblems,
    ) -> ManifestObjects<'d> {
        let mut objects = ManifestObjects::default();
        for document in documents {
            for item in problems.readable_items(document) {
                let NearMisses { errors, warnings } = lint(&item, self.config());
                let has_errors = !errors.is_empty();
                problems.report_lint(&item, errors, Severity::Error);
                problems.report_lint(&item, warnings, Severity::Warning);
                problems.report_unknown_placement(&item, self.config());
                if has_errors {
                    continue;
                }
                let Some(workloads) = decode(&item, self.namespace(), self.config(), problems)
                else {
                    continue;
                };
                if workloads.is_empty() {
                    warn_of_unchecked_containers(&item);
                    objects.others.push(item);
                    continue;
                }
                for workload in workloads {
                    if self.targets.selects(&workload) {
                        objects.workloads.push(LoadedWorkload {
                            workload,
                            item: item.share(),
                        });
                    }
                }
            }
        }
        objects
    }

    fn kinds_to_list(&self, workloads: &[LoadedWorkload<'_>]) -> Vec<Kind> {
        let mut kinds = self.extra_kinds.to_vec();
        for kind in cluster::kinds(self.config())
            .into_iter()
            .chain([Kind::ServiceAccount])
        {
            let is_needed = workloads
                .iter()
                .any(|loaded| loaded.workload.depends_on(kind));
            if is_needed && !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        kinds
    }
}

/// The misspelt and misplaced fields in the manifest of a workload or a Namespace.
pub fn lint(item: &Item<'_>, config: &Config) -> NearMisses {
    // The API server has validated what it stores.
    if item.is_stored() {
        return NearMisses::default();
    }
    if let Some(namespace) = namespace_in(item) {
        return NearMisses {
            errors: Vec::new(),
            warnings: Vec::from_iter(annotation::ignored_on_namespace(&namespace)),
        };
    }
    match config.workload_kind(item.group(), &item.kind) {
        Some(kind) => manifest::near_misses(&kind, item.json),
        None => NearMisses::default(),
    }
}

/// The metadata of the object, if it is a Namespace.
pub fn namespace_in(item: &Item<'_>) -> Option<Metadata> {
    if item.kind != Kind::Namespace.name() || !item.group().is_empty() {
        return None;
    }
    wire::metadata_of(item.json).ok()
}

/// The workloads of an object, of which one that makes no pods has none. It is `None` for an object
/// that cannot be read, which is reported.
pub fn decode(
    item: &Item<'_>,
    default_namespace: &str,
    config: &Config,
    problems: &mut FileProblems,
) -> Option<Vec<Workload>> {
    let Some(kind) = config.workload_kind(item.group(), &item.kind) else {
        // To skip a misspelt workload as some other kind would look like a clean result.
        let Some(misspelt) = misspelt_type(item) else {
            return Some(Vec::new());
        };
        problems.report(item.located(misspelt));
        return None;
    };
    let severity = if kind.is_enforced() {
        Severity::Error
    } else {
        Severity::Warning
    };
    let decoded = wire::workloads(kind, item.json, default_namespace);
    problems.ok(decoded.map_err(|error| {
        let mut problem = item.error(&error);
        problem.diagnostic.severity = severity;
        problem
    }))
}

/// Silence would read as a pass. This is not kept among the problems, because nothing is wrong
/// with the file.
fn warn_of_unchecked_containers(item: &Item<'_>) {
    let Some(containers) = manifest::find_containers(item.json) else {
        return;
    };
    let message = "these containers are not checked, since berth knows no pod template here";
    let mut warning = Diagnostic::warning(Code::File, message);
    if let [template @ .., Step::Field(spec), _] = containers.steps()
        && spec == "spec"
        && !template.is_empty()
        && !item.group().is_empty()
    {
        let template: FieldPath = template.iter().cloned().collect();
        let entry = format!(
            "{{group: {}, kind: {}, template: \"{template}\"}}",
            item.group(),
            item.kind
        );
        warning = warning.with_fix(Fix::Inline(format!(
            "add {entry} to workloads in the configuration"
        )));
    }
    print_warning(item.located(warning.at(containers)));
}

fn misspelt_type(item: &Item<'_>) -> Option<Diagnostic> {
    let (api_version, kind) = WorkloadKind::did_you_mean(item.group(), &item.kind)?;
    let field = if item.kind == kind {
        "apiVersion"
    } else {
        "kind"
    };
    let message = format!("Kubernetes has no {} in {}", item.kind, item.api_version);
    let fix = Fix::DidYouMean(format!("apiVersion: {api_version}, kind: {kind}"));
    Some(
        Diagnostic::error(Code::File, message)
            .at(FieldPath::of(field))
            .with_fix(fix),
    )
}

/// A diagnostic about a workload as one line, for standard error. Its field must start at the root
/// of the workload. Without a field, the line points at the pod template.
pub fn describe(workload: &Workload, item: &Item<'_>, diagnostic: &Diagnostic) -> String {
    let template = workload.template_path();
    let location = item.locate(diagnostic.field.as_ref().unwrap_or(&template));
    let headline = diagnostic.to_string();
    let text = iter::once(headline.as_str())
        .chain(diagnostic.further_lines())
        .join(" ");
    format!("{location}: {}: {text}", short_title(workload))
}

/// Such as `Deployment web`.
pub fn short_title(workload: &Workload) -> String {
    let template = render::template_suffix(workload.template_to_name());
    format!(
        "{} {}{template}",
        workload.kind.name(),
        workload.display_name
    )
}

/// Puts objects into the view, as if they had been applied with the workloads.
fn apply_all(cluster: &mut Cluster, mut items: Vec<Item<'_>>, default_namespace: &str) {
    // Claims go last, since a claim takes the default class, which may come later in the files.
    items.sort_by_key(|item| item.kind == Kind::PersistentVolumeClaim.name());
    for item in &items {
        apply(cluster, item, default_namespace);
    }
}

fn apply(cluster: &mut Cluster, item: &Item<'_>, default_namespace: &str) {
    let Some(key) = source::object_key(item, default_namespace) else {
        return;
    };
    // Only the cluster itself can say which nodes and pods it has.
    if matches!(key.kind, Kind::Node | Kind::Pod) {
        return;
    }
    // Applying a claim or a volume again does not undo its binding or its allocation.
    let objects = &cluster.objects;
    if matches!(
        key.kind,
        Kind::PersistentVolumeClaim | Kind::PersistentVolume | Kind::ResourceClaim
    ) && objects.get(key.kind, &key.namespace, &key.name).is_some()
    {
        return;
    }
    let mut entry = source::decode_entry(&key, item, cluster.decode_options());
    if let Some(Object::PersistentVolumeClaim(claim)) = &mut entry.object
        && claim.class.is_none()
    {
        claim.class = objects.default_storage_class().cloned();
    }
    cluster.set(&key, entry);
}
