//! The `workloads` section, and the custom kinds that berth knows without it.

use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    diagnostic::FieldPath,
    model::{CustomKind, Name, PathPattern, PodPattern, TemplatePaths, TemplateTraits},
    wire::{DecodeError, decode_built_in, shapes},
    work::List,
};

const USUAL_TEMPLATE: &str = "spec.template";
const USUAL_REPLICAS: &str = "spec.replicas";

/// The kinds in `data/workloads.json`.
pub static WELL_KNOWN: LazyLock<Vec<Arc<CustomKind>>> = LazyLock::new(|| {
    let entries: Vec<WellKnownKind> = decode_built_in(include_str!("../../data/workloads.json"));
    entries
        .into_iter()
        .map(|entry| Arc::new(entry.into()))
        .collect()
});

shapes! {
    #[derive(JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct WorkloadEntry {
        #[schemars(required, length(min = 1))]
        group: String,
        #[schemars(required, length(min = 1))]
        kind: String,
        // Only the chart reads this, for the webhook's rule.
        #[schemars(length(min = 1))]
        resource: String,
        #[schemars(length(min = 1))]
        template: String,
        #[schemars(length(min = 1))]
        replicas: String,
        #[schemars(length(min = 1))]
        suspend: String,
    }
}

/// The kinds that the entries name, or the first fault in them. Entries for one kind add up.
pub fn validate(entries: &[WorkloadEntry]) -> Result<Vec<Arc<CustomKind>>, DecodeError> {
    let mut kinds: Vec<CustomKind> = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let field = FieldPath::of("workloads").index(index);
        let new = kind_of(entry, &field)?;
        let is_same = |known: &CustomKind| known.group == new.group && known.kind == new.kind;
        let position = kinds.iter().position(is_same).unwrap_or(kinds.len());
        if position == kinds.len() {
            kinds.push(new);
        }
        enforce(&mut kinds[position], entry, &field)?;
    }
    Ok(kinds.into_iter().map(Arc::new).collect())
}

/// The well-known kind that an entry names, or else one that has no templates yet.
fn kind_of(entry: &WorkloadEntry, field: &FieldPath) -> Result<CustomKind, DecodeError> {
    let group = required(entry.group.as_deref(), field.clone().field("group"))?;
    let kind = required(entry.kind.as_deref(), field.clone().field("kind"))?;
    if group.contains('/') {
        let message = "leave out the version, as in argoproj.io";
        return Err(DecodeError::new(field.clone().field("group"), message));
    }
    let mut well_known = WELL_KNOWN.iter();
    Ok(
        match well_known.find(|known| known.group == group && known.kind == kind) {
            Some(known) => CustomKind::clone(known),
            None => CustomKind {
                group,
                kind,
                templates: List::new(),
                suspend: None,
                name_label: None,
            },
        },
    )
}

fn required(written: Option<&str>, field: FieldPath) -> Result<Name, DecodeError> {
    match written {
        Some(name) if !name.is_empty() => Ok(name.into()),
        _ => Err(DecodeError::new(
            field,
            "it is missing; give the group and the kind",
        )),
    }
}

/// Marks the templates that an entry is about as enforced, and adds one that is not known yet.
fn enforce(
    kind: &mut CustomKind,
    entry: &WorkloadEntry,
    field: &FieldPath,
) -> Result<(), DecodeError> {
    let has_paths = entry.template.is_some() || entry.replicas.is_some() || entry.suspend.is_some();
    // The first entry for a well-known kind finds all its templates there, and none enforced.
    let is_well_known = kind.templates.iter().any(|paths| !paths.traits.is_enforced);
    if is_well_known && !has_paths {
        for paths in &mut kind.templates {
            paths.traits.is_enforced = true;
        }
        return Ok(());
    }

    let parse = |key: &str, written: &str| {
        let parsed = written.parse::<PathPattern>();
        parsed.map_err(|rule| DecodeError::new(field.clone().field(key), rule))
    };
    let template = parse(
        "template",
        entry.template.as_deref().unwrap_or(USUAL_TEMPLATE),
    )?;
    let beside_template = |key: &str, written: &str| {
        let path = parse(key, written)?;
        if template.steps().starts_with(path.to_item()) {
            return Ok(Some(path));
        }
        let message = "it must pass through the same lists and maps as template";
        Err(DecodeError::new(field.clone().field(key), message))
    };

    let known = kind
        .templates
        .iter()
        .position(|paths| paths.template == template);
    let position = known.unwrap_or(kind.templates.len());
    if known.is_none() {
        let replicas = match template.to_item() {
            [] => parse("replicas", USUAL_REPLICAS)?,
            _ => template.field_of_item("replicas"),
        };
        kind.templates.push(TemplatePaths {
            template: template.clone(),
            replicas: Some(replicas),
            ..TemplatePaths::default()
        });
    }
    let paths = &mut kind.templates[position];
    paths.traits.is_enforced = true;
    if let Some(written) = &entry.replicas {
        paths.replicas = beside_template("replicas", written)?;
    }
    if let Some(written) = &entry.suspend {
        paths.suspend = beside_template("suspend", written)?;
    }
    Ok(())
}

/// An entry of `data/workloads.json`. Its `resource` and `source` are for readers and for tests.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WellKnownKind {
    group: Name,
    kind: Name,
    name_label: Option<Name>,
    suspend: Option<Name>,
    templates: Vec<WellKnownTemplate>,
}

/// [`TemplatePaths`] says what each field means.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct WellKnownTemplate {
    template: Name,
    pods: Option<WellKnownPods>,
    #[serde(default)]
    refuses_affinity: bool,
    replicas: Option<Name>,
    default_replicas: Option<usize>,
    min_replicas: Option<Name>,
    max_replicas: Option<Name>,
    rolling_update: Option<Name>,
    #[serde(default)]
    beside_old_pods: Vec<Name>,
    group_size: Option<Name>,
    completions: Option<Name>,
    leader: Option<Name>,
    suspend: Option<Name>,
    unless: Option<Name>,
    claim_templates: Option<Name>,
    scheduler_name: Option<Name>,
    default_scheduler: Option<Name>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum WellKnownPods {
    Job,
    Daemon,
}

fn built_in_path(written: Option<Name>) -> Option<PathPattern> {
    Some(
        written?
            .parse()
            .expect("the tests read every built-in path"),
    )
}

impl From<WellKnownKind> for CustomKind {
    fn from(entry: WellKnownKind) -> Self {
        Self {
            group: entry.group,
            kind: entry.kind,
            templates: entry.templates.into_iter().map(Into::into).collect(),
            suspend: built_in_path(entry.suspend),
            name_label: entry.name_label,
        }
    }
}

impl From<WellKnownTemplate> for TemplatePaths {
    fn from(entry: WellKnownTemplate) -> Self {
        let pods = match entry.pods {
            None => PodPattern::ReplicaSet,
            Some(WellKnownPods::Job) => PodPattern::Job,
            Some(WellKnownPods::Daemon) => PodPattern::DaemonSet,
        };
        Self {
            template: built_in_path(Some(entry.template)).unwrap_or_default(),
            traits: TemplateTraits {
                is_enforced: false,
                pods,
                refuses_affinity: entry.refuses_affinity,
            },
            replicas: built_in_path(entry.replicas),
            default_replicas: entry.default_replicas,
            min_replicas: built_in_path(entry.min_replicas),
            max_replicas: built_in_path(entry.max_replicas),
            rolling_update: built_in_path(entry.rolling_update),
            beside_old_pods: entry
                .beside_old_pods
                .into_iter()
                .filter_map(|path| built_in_path(Some(path)))
                .collect(),
            group_size: built_in_path(entry.group_size),
            completions: built_in_path(entry.completions),
            leader: built_in_path(entry.leader),
            suspend: built_in_path(entry.suspend),
            unless: built_in_path(entry.unless),
            claim_templates: built_in_path(entry.claim_templates),
            scheduler_name: built_in_path(entry.scheduler_name),
            default_scheduler: entry.default_scheduler,
        }
    }
}
