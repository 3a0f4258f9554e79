//! Custom resources that hold pod templates, and where in an object each template is.

use std::{fmt, str::FromStr};

use super::Name;
use crate::{
    diagnostic::{FieldPath, Step},
    work::List,
};

/// A kind that berth knows by itself, or that its configuration names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CustomKind {
    pub group: Name,
    pub kind: Name,
    pub templates: List<TemplatePaths>,
    /// The boolean that suspends the whole object.
    pub suspend: Option<PathPattern>,
    /// The label that the operator gives each pod, with the object's name as its value.
    pub name_label: Option<Name>,
}

/// Where some pod templates are, and the fields that go with each of them.
///
/// A template makes `replicas` groups of `group_size` pods. Both are 1 unless given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TemplatePaths {
    pub template: PathPattern,
    pub traits: TemplateTraits,
    pub replicas: Option<PathPattern>,
    pub default_replicas: Option<usize>,
    pub min_replicas: Option<PathPattern>,
    pub max_replicas: Option<PathPattern>,
    pub group_size: Option<PathPattern>,
    /// A group never has more pods than this.
    pub completions: Option<PathPattern>,
    /// Another template. If it is there, one pod of each group is made from it instead.
    pub leader: Option<PathPattern>,
    pub suspend: Option<PathPattern>,
    /// If this field is set, the template is not used.
    pub unless: Option<PathPattern>,
    pub claim_templates: Option<PathPattern>,
    /// If it is there, it holds `maxSurge` and `maxUnavailable` as a Deployment has them.
    pub rolling_update: Option<PathPattern>,
    /// If one of these is there, an update runs the new pods beside all the old ones.
    pub beside_old_pods: List<PathPattern>,
    /// For a template that names no scheduler itself.
    pub scheduler_name: Option<PathPattern>,
    pub default_scheduler: Option<Name>,
}

/// How berth treats a custom resource's template.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TemplateTraits {
    /// Whether the configuration names it. An operator may change the pod, so any other template is
    /// only warned of.
    pub is_enforced: bool,
    pub pods: PodPattern,
    /// Whether the operator refuses a template with affinity, unless it is configured otherwise.
    pub refuses_affinity: bool,
}

/// Which built-in kind a template's pods behave like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PodPattern {
    /// All of them run at once.
    #[default]
    ReplicaSet,
    /// They may run one after another.
    Job,
    /// Each node gets one.
    DaemonSet,
}

/// One pod template of one custom resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CustomTemplate {
    pub path: FieldPath,
    /// The name of the list item that holds it, such as a worker group's.
    pub name: Option<Name>,
    /// The field that sets the number of its pods, or else the template itself.
    pub replicas_field: FieldPath,
    pub traits: TemplateTraits,
}

impl CustomKind {
    /// Whether the configuration names the kind.
    pub fn is_enforced(&self) -> bool {
        self.templates.iter().any(|paths| paths.traits.is_enforced)
    }
}

/// Such as `spec.workerGroupSpecs[0].template (gpu)`.
impl fmt::Display for CustomTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} ({})", self.path, crate::text::clip(name, 40)),
            None => self.path.fmt(f),
        }
    }
}

/// A path such as `spec.groups[].template`, in which `[]` and `*` stand for every item of a list
/// or every value of a map.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PathPattern(Vec<PatternStep>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PatternStep {
    /// A field of a map, or the position of an item in a list.
    Named(Name),
    Every,
}

impl PathPattern {
    pub fn steps(&self) -> &[PatternStep] {
        &self.0
    }

    /// The steps up to and including the last `[]` or `*`, which lead to one item.
    pub fn to_item(&self) -> &[PatternStep] {
        let last = self.0.iter().rposition(|step| *step == PatternStep::Every);
        last.map_or(&[], |last| &self.0[..=last])
    }

    /// The path of a field of the item that this path passes through.
    pub fn field_of_item(&self, name: &str) -> Self {
        Self([self.to_item(), &[PatternStep::Named(name.into())]].concat())
    }

    /// This path through the same items as `template`, which is a match of a pattern that starts
    /// with [`Self::to_item`].
    pub fn beside(&self, template: &FieldPath) -> FieldPath {
        let to_item = self.to_item().len();
        let mut path: FieldPath = template.steps().iter().take(to_item).cloned().collect();
        for step in &self.0[to_item..] {
            if let PatternStep::Named(name) = step {
                path = path.step(Step::Field(name.clone()));
            }
        }
        path
    }
}

/// A leading dot is allowed, as in a CRD's paths.
impl FromStr for PathPattern {
    type Err = &'static str;

    fn from_str(written: &str) -> Result<Self, Self::Err> {
        let dotted = written
            .replace("[]", ".*")
            .replace('[', ".")
            .replace(']', "");
        let step = |name: &str| match name {
            "*" => Some(PatternStep::Every),
            _ if is_field_name(name) => Some(PatternStep::Named(name.into())),
            _ => None,
        };
        let steps: Option<_> = dotted
            .trim_start_matches('.')
            .split('.')
            .map(step)
            .collect();
        steps.map(Self).ok_or(
            "write field names with dots between them, as in spec.template or spec.groups[].template",
        )
    }
}

fn is_field_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'))
}
