//! The work of `berth rewrite`: applies to manifests the patch that the webhook would give their
//! pods.
//!
//! This file plans a patch for each object, with `mutate`. `output` applies the patches, and joins
//! the documents into one YAML stream or one JSON List.

mod output;

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::Value;

use crate::{
    annotation::{self, Inherited},
    config::Config,
    diagnostic::{Code, Diagnostic, FieldPath, Fix, Severity},
    explain::advice,
    load::{FileProblems, own_namespace, workloads},
    manifest::{Document, Item, NearMisses, Source},
    model::{KubeVersion, Name, Workload},
    mutate::{self, patch},
    render::{check, print_error, print_note, print_warning},
    wire::annotations::BERTH_PREFIX,
};

/// How to write the manifests.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ManifestFormat {
    Yaml,
    Json,
}

/// What became of the manifests. Each failure has been printed on standard error.
///
/// It is all or nothing, because half of the manifests, piped to `kubectl apply --prune`, would
/// delete the other half.
pub enum RewriteOutcome {
    /// The text of all the manifests.
    Rewritten(String),
    BrokenAnnotation,
    /// A file or an object could not be read.
    InvalidFile,
}

/// A document, with the objects in it.
struct PlannedDocument<'a> {
    document: &'a Document<'a>,
    items: Vec<PlannedItem<'a>>,
}

/// An object, with a patch for each of its pod templates that needs one.
struct PlannedItem<'a> {
    item: Item<'a>,
    patches: Vec<TemplatePatch>,
}

struct TemplatePatch {
    /// Where the object keeps its pod. The paths of the operations start there.
    template: FieldPath,
    operations: json_patch::Patch,
}

/// Plans the patches, and goes on past failures so that one run reports them all.
struct PatchPlanner<'a> {
    default_namespace: &'a str,
    version: KubeVersion,
    config: &'a Config,
    problems: FileProblems,
    has_broken_annotation: bool,
    /// The placement of each Namespace in the files that has one.
    placements_by_namespace: BTreeMap<Name, Name>,
}

/// Reads the manifests in these files and folders, and writes their affinity out.
pub fn rewrite_files(
    paths: &[PathBuf],
    default_namespace: &str,
    format: ManifestFormat,
    version: KubeVersion,
    config: &Config,
) -> anyhow::Result<RewriteOutcome> {
    let mut planner = PatchPlanner {
        default_namespace,
        version,
        config,
        problems: FileProblems::default(),
        has_broken_annotation: false,
        placements_by_namespace: BTreeMap::new(),
    };
    let sources = planner.problems.readable_sources(Source::all(paths));
    let documents: Vec<_> = sources.iter().flat_map(Source::documents).collect();
    // A Namespace may come after its workloads, so every object is read before any is planned.
    let items: Vec<_> = documents
        .iter()
        .map(|document| planner.read_items(document))
        .collect();
    let mut plans = Vec::new();
    for (document, items) in documents.iter().zip(items) {
        plans.push(planner.plan_document(document, items)?);
    }
    if planner.problems.has_errors() {
        return Ok(RewriteOutcome::InvalidFile);
    }
    if planner.has_broken_annotation || planner.problems.has_denials() {
        return Ok(RewriteOutcome::BrokenAnnotation);
    }

    let text = match format {
        ManifestFormat::Json => output::json_list(&plans)?,
        ManifestFormat::Yaml => {
            let mut yaml = output::yaml_stream(&plans)?;
            if sources.first().is_some_and(|first| first.had_bom) {
                yaml.insert(0, output::BYTE_ORDER_MARK);
            }
            yaml
        }
    };
    Ok(RewriteOutcome::Rewritten(text))
}

impl PatchPlanner<'_> {
    fn read_items<'d>(&mut self, document: &'d Document<'d>) -> Vec<Item<'d>> {
        let items = self.problems.readable_items(document);
        for namespace in items.iter().filter_map(workloads::namespace_in) {
            if let Some(name) = annotation::placement_of_namespace(&namespace.labels, self.config) {
                self.placements_by_namespace
                    .insert(namespace.name.clone(), name.clone());
            }
        }
        items
    }

    fn plan_document<'d>(
        &mut self,
        document: &'d Document<'d>,
        read_items: Vec<Item<'d>>,
    ) -> anyhow::Result<PlannedDocument<'d>> {
        let mut items = Vec::new();
        for item in read_items {
            let mut patches = Vec::new();
            for workload in self.decode(&item).unwrap_or_default() {
                patches.extend(self.plan_patch(&workload, &item)?);
            }
            items.push(PlannedItem { item, patches });
        }
        Ok(PlannedDocument { document, items })
    }

    /// `None` after an error has been reported.
    fn decode(&mut self, item: &Item<'_>) -> Option<Vec<Workload>> {
        let NearMisses { errors, warnings } = workloads::lint(item, self.config);
        // A typo in a workload that asks nothing of berth is no reason to hold up a release.
        let is_fatal = !errors.is_empty() && uses_berth(item);
        let severity = if is_fatal {
            Severity::Error
        } else {
            Severity::Warning
        };
        self.problems.report_lint(item, errors, severity);
        self.problems.report_lint(item, warnings, Severity::Warning);
        self.problems.report_unknown_placement(item, self.config);
        if is_fatal {
            return None;
        }
        workloads::decode(
            item,
            self.default_namespace,
            self.config,
            &mut self.problems,
        )
    }

    fn inherited_in(&self, namespace: &str) -> Inherited<'_> {
        if Inherited::is_withheld_from(namespace, own_namespace::DEFAULT) {
            return Inherited::default();
        }
        Inherited::new(self.placements_by_namespace.get(namespace), self.config)
    }

    fn plan_patch(
        &mut self,
        workload: &Workload,
        item: &Item<'_>,
    ) -> anyhow::Result<Option<TemplatePatch>> {
        let template = workload.template_path();
        let inherited = self.inherited_in(&workload.metadata.namespace);
        let rewrite = match mutate::Rewrite::of_manifest(workload, inherited, self.config) {
            Ok(rewrite) => rewrite,
            Err(broken) if !workload.is_enforced() => {
                leave_to_webhook(workload, item, broken);
                return Ok(None);
            }
            Err(broken) => {
                print_error(workloads::describe(
                    workload,
                    item,
                    &broken.with_field_prefix(&template),
                ));
                self.has_broken_annotation = true;
                return Ok(None);
            }
        };

        let traits = workload
            .custom_template
            .as_ref()
            .map(|template| template.traits);
        if traits.is_some_and(|traits| traits.refuses_affinity && !traits.is_enforced)
            && let Some(origin) = rewrite.additions.origins().next()
        {
            let refusal = Diagnostic::warning(
                Code::Advice,
                "its operator refuses affinity and tolerations by default",
            )
            .with_fix(Fix::Inline(
                "if yours takes them, name the kind under workloads".into(),
            ));
            leave_to_webhook(workload, item, refusal.at(origin.field()));
            return Ok(None);
        }

        let spec = &workload.template.spec;
        let mut warnings = Vec::new();
        for ignored in &rewrite.placement.warnings {
            warnings.push(ignored.clone().with_field_prefix(&template));
        }
        warnings.extend(advice::misplaced_annotations(workload));
        for contradiction in mutate::contradictions(&rewrite.placement, spec) {
            warnings.push(contradiction.with_field_prefix(&template));
        }
        let added_terms = rewrite.additions.anti_affinity_terms();
        if let Some(dropped) = advice::dropped_label_keys(added_terms, self.version) {
            warnings.push(dropped.with_field_prefix(&template));
        }
        for warning in &warnings {
            print_warning(workloads::describe(workload, item, warning));
        }

        for (placement, rules) in rewrite.placement.rules_of_placements() {
            let rules = check::describe_placement(&placement, &rules);
            print_note(format!("{}: {rules}", workloads::short_title(workload)));
        }

        let Some(json) = patch::render(rewrite.additions, spec) else {
            return Ok(None);
        };
        Ok(Some(TemplatePatch {
            template,
            operations: serde_json::from_slice(&json)?,
        }))
    }
}

/// Says why a custom resource's template stays as it is. Its pods still get their annotations.
fn leave_to_webhook(workload: &Workload, item: &Item<'_>, why: Diagnostic) {
    let warning = why
        .prefixed("left for the webhook: ")
        .with_field_prefix(&workload.template_path());
    print_warning(workloads::describe(workload, item, &warning));
}

/// Whether the object has a `berth/` key. The key counts wherever it is written, because the typo
/// may be in one of its parents, as in `anotations`.
fn uses_berth(item: &Item<'_>) -> bool {
    serde_json::from_str(item.json).is_ok_and(|object| has_berth_key(&object))
}

fn has_berth_key(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields
            .iter()
            .any(|(key, field)| key.starts_with(BERTH_PREFIX) || has_berth_key(field)),
        Value::Array(elements) => elements.iter().any(has_berth_key),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => false,
    }
}
