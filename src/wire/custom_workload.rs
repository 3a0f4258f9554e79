//! Custom resources, which give one workload for each of their pod templates.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    claim::PersistentVolumeClaim,
    convert::non_empty,
    json::{DecodeError, decode},
    metadata::{ObjectMeta, PartialObjectMetadata},
    pod::Pod,
    scalar::bounded,
    tree::JsonTree,
    workload::{self, RollingUpdate, berth_keys_in, named_claims},
};
use crate::{
    diagnostic::{FieldPath, Step},
    model::{
        CustomKind, CustomTemplate, List, Name, PathPattern, Surge, TemplatePaths, TemplateTraits,
        Workload, WorkloadKind,
    },
};

/// Each template gets a copy of the object's metadata, and a decision of its own.
const MAX_TEMPLATES: usize = 256;

/// The fields by which operators name an item of a list.
const ITEM_NAMES: [&str; 2] = ["name", "groupName"];

/// Reads an object of any kind. `namespace` applies if the object names none.
///
/// A custom resource may have no template, as an Argo Rollout that refers to a Deployment.
pub fn workloads(
    kind: WorkloadKind,
    json: &str,
    namespace: &str,
) -> Result<Vec<Workload>, DecodeError> {
    match kind {
        WorkloadKind::Custom(custom) => custom_workloads(&custom, json, namespace),
        built_in => Ok(vec![workload::workload(built_in, json, namespace)?]),
    }
}

/// Where an object of this kind has its pod templates.
pub fn template_paths(kind: &WorkloadKind, json: &str) -> Vec<FieldPath> {
    let WorkloadKind::Custom(custom) = kind else {
        return vec![kind.template_path()];
    };
    let object = JsonTree::new(json);
    let templates = find_templates(custom, &object);
    templates.into_iter().map(|found| found.path).collect()
}

fn custom_workloads(
    kind: &Arc<CustomKind>,
    json: &str,
    namespace: &str,
) -> Result<Vec<Workload>, DecodeError> {
    let object = JsonTree::new(json);
    let templates = find_templates(kind, &object);
    if templates.len() > MAX_TEMPLATES {
        let message =
            format!("it has over {MAX_TEMPLATES} pod templates, which is more than berth checks");
        return Err(DecodeError::new(FieldPath::of("spec"), message));
    }
    let metadata = decode::<PartialObjectMetadata>(json)?
        .metadata
        .unwrap_or_default();
    let mut shared =
        workload::without_template(WorkloadKind::Custom(kind.clone()), metadata, namespace);

    let mut workloads = Vec::new();
    for found in templates {
        let mut workload = shared.clone();
        // One warning is enough for a key on the object itself.
        shared.misplaced_keys = List::new();
        workload.suspended = [&kind.suspend, &found.paths.suspend]
            .into_iter()
            .any(|path| found.read(path.as_ref()) == Some(true));
        found.add_to(&mut workload)?;
        workloads.push(workload);
    }
    Ok(workloads)
}

/// A pod template, in the object that holds it.
struct FoundTemplate<'a> {
    object: &'a JsonTree<'a>,
    paths: &'a TemplatePaths,
    path: FieldPath,
    is_enforced: bool,
}

fn find_templates<'a>(kind: &'a CustomKind, object: &'a JsonTree<'a>) -> Vec<FoundTemplate<'a>> {
    let mut templates = IndexMap::new();
    for paths in &kind.templates {
        for path in object.find(paths.template.steps()) {
            let has_spec = object.get(&path.clone().field("spec")).is_some();
            let found = FoundTemplate {
                object,
                paths,
                path,
                is_enforced: false,
            };
            if has_spec && !found.is_set(paths.unless.as_ref()) {
                // Where paths overlap, the first describes the template, and any may enforce it.
                let found = templates.entry(found.path.to_string()).or_insert(found);
                found.is_enforced |= paths.traits.is_enforced;
            }
        }
    }
    templates.into_values().collect()
}

impl<'a> FoundTemplate<'a> {
    fn read<T: Deserialize<'a>>(&self, field: Option<&PathPattern>) -> Option<T> {
        self.object.read(&field?.beside(&self.path))
    }

    fn is_set(&self, field: Option<&PathPattern>) -> bool {
        let value = field.and_then(|field| self.object.get(&field.beside(&self.path)));
        value.is_some_and(|value| value.text != "{}")
    }

    fn pod(&self) -> Result<Pod, DecodeError> {
        let json = self
            .object
            .get(&self.path)
            .map_or("{}", |template| template.text);
        decode(json).map_err(|error| DecodeError::new(self.path.join(&error.field), error.message))
    }

    fn add_to(&self, workload: &mut Workload) -> Result<(), DecodeError> {
        let paths = self.paths;
        let replicas_field = paths.replicas.as_ref().or(paths.group_size.as_ref());
        workload.custom_template = Some(Box::new(CustomTemplate {
            path: self.path.clone(),
            name: self
                .name_fields()
                .find_map(|field| self.read(Some(&field)))
                .map(bounded),
            replicas_field: replicas_field
                .map_or_else(|| self.path.clone(), |field| field.beside(&self.path)),
            traits: TemplateTraits {
                is_enforced: self.is_enforced,
                ..paths.traits
            },
        }));
        workload.misplaced_keys.extend(self.keys_on_parents());
        workload::set_template(workload, self.pod()?)?;
        workload.replicas = self.count_pods();
        workload.surge = self.surge();
        workload.claim_templates = named_claims(
            self.read(paths.claim_templates.as_ref())
                .unwrap_or_default(),
        );
        // Pods with claims of their own must be told apart.
        workload.first_ordinal = (!workload.claim_templates.is_empty()).then_some(0);
        let spec = &mut workload.template.spec;
        if spec.scheduler_name.is_none() {
            spec.scheduler_name = non_empty(self.read(paths.scheduler_name.as_ref()))
                .or(paths.default_scheduler.clone());
        }
        Ok(())
    }

    fn count_pods(&self) -> usize {
        let paths = self.paths;
        let count = |field: &Option<PathPattern>| self.read::<usize>(field.as_ref());
        let groups = count(&paths.replicas)
            .or(paths.default_replicas)
            .unwrap_or(1);
        let groups = groups
            .max(count(&paths.min_replicas).unwrap_or(0))
            .min(count(&paths.max_replicas).unwrap_or(usize::MAX));
        let size = count(&paths.group_size)
            .unwrap_or(1)
            .min(count(&paths.completions).unwrap_or(usize::MAX));
        let leaders = usize::from(self.is_set(paths.leader.as_ref()));
        groups.saturating_mul(size.saturating_sub(leaders))
    }

    fn surge(&self) -> Option<Surge> {
        let strategies = self.paths.beside_old_pods.iter();
        let mut fields = strategies.map(|path| path.beside(&self.path));
        if let Some(field) = fields.find(|field| self.object.get(field).is_some()) {
            return Some(Surge::Always(field));
        }
        let field = self.paths.rolling_update.as_ref()?.beside(&self.path);
        self.object
            .read::<RollingUpdate>(&field)?
            .surge(Some(field))
    }

    /// Where the name of the item that holds the template may be.
    fn name_fields(&self) -> impl Iterator<Item = PathPattern> {
        let template = &self.paths.template;
        let names = if template.to_item().is_empty() {
            &[][..]
        } else {
            &ITEM_NAMES
        };
        names.iter().map(|name| template.field_of_item(name))
    }

    /// The `berth/` keys on what lies between the object and the pod, such as a Job's template.
    fn keys_on_parents(&self) -> Vec<FieldPath> {
        let mut misplaced = Vec::new();
        for depth in 1..self.path.steps().len() {
            let parent: FieldPath = self.path.steps()[..depth].iter().cloned().collect();
            if let Some(metadata) = self
                .object
                .read::<ObjectMeta>(&parent.clone().field("metadata"))
            {
                misplaced.extend(berth_keys_in(&metadata, &parent));
            }
        }
        misplaced
    }
}

/// The object with only the fields that berth reads, for a snapshot.
pub fn trimmed(kind: &CustomKind, json: &str) -> Result<Value, DecodeError> {
    let object = JsonTree::new(json);
    let mut kept = json!(decode::<PartialObjectMetadata>(json)?);
    for found in find_templates(kind, &object) {
        let paths = found.paths;
        insert(&mut kept, &found.path, json!(found.pod()?));
        let mut keep = |field: Option<&PathPattern>, value: Value| {
            if let Some(field) = field
                && !value.is_null()
            {
                insert(&mut kept, &field.beside(&found.path), value);
            }
        };
        for count in [
            &paths.replicas,
            &paths.min_replicas,
            &paths.max_replicas,
            &paths.group_size,
            &paths.completions,
        ] {
            keep(count.as_ref(), json!(found.read::<usize>(count.as_ref())));
        }
        for suspend in [&kind.suspend, &paths.suspend] {
            keep(
                suspend.as_ref(),
                json!(found.read::<bool>(suspend.as_ref())),
            );
        }
        for name in found.name_fields().chain(paths.scheduler_name.clone()) {
            keep(Some(&name), json!(found.read::<Name>(Some(&name))));
        }
        let claims = paths.claim_templates.as_ref();
        keep(
            claims,
            json!(found.read::<List<PersistentVolumeClaim>>(claims)),
        );
    }
    Ok(kept)
}

/// Sets the value at `path`, and makes whatever lists and maps lead there.
fn insert(root: &mut Value, path: &FieldPath, value: Value) {
    let mut place = root;
    for step in path.steps() {
        place = match (step, place) {
            (Step::Index(index), place) => {
                let mut items = if let Value::Array(items) = place.take() {
                    items
                } else {
                    Vec::new()
                };
                items.resize(items.len().max(index + 1), Value::Null);
                *place = items.into();
                &mut place[*index]
            }
            (Step::Field(name) | Step::Key(name), place @ (Value::Object(_) | Value::Null)) => {
                &mut place[name.as_str()]
            }
            // Two configured paths disagree about what is here.
            _ => return,
        };
    }
    *place = value;
}
