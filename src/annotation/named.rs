//! Named placements: which ones a pod gets, and how their rules join its own.

use super::{
    Annotation, AttachedBy, AttachedPlacement, Placement, SpreadLevel, SpreadRule,
    read::{Author, read_one_source},
};
use crate::{
    config::{self, Config},
    diagnostic::{Code, Diagnostic, FieldPath, Fix},
    model::{Labels, Map, Metadata, Name},
    text,
    wire::{
        DecodeError,
        annotations::{BERTH_PREFIX, intended_annotation},
    },
};

/// The placements that a pod gets without asking. The default is none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inherited<'a> {
    default: Option<&'a Name>,
    of_namespace: Option<&'a Name>,
}

impl<'a> Inherited<'a> {
    /// `of_namespace` is from [`placement_of_namespace`].
    pub fn new(of_namespace: Option<&'a Name>, config: &'a Config) -> Self {
        Self {
            default: config.default_placement.as_ref(),
            of_namespace,
        }
    }

    /// The webhooks are never called for `kube-system`, nor for the namespace that berth runs in.
    pub fn is_withheld_from(namespace: &str, berth_namespace: &str) -> bool {
        namespace == "kube-system" || namespace == berth_namespace
    }

    pub fn names(self) -> impl Iterator<Item = &'a Name> {
        self.default.into_iter().chain(self.of_namespace)
    }

    pub fn of_namespace(self) -> Option<&'a Name> {
        self.of_namespace
    }
}

/// The name in a namespace's label. With no placement configured, the label means nothing.
pub fn placement_of_namespace<'a>(labels: &'a Labels, config: &Config) -> Option<&'a Name> {
    if config.placements.is_empty() {
        return None;
    }
    labels.get(Annotation::Placement.key())
}

/// What a pod's placements and its own annotations ask for together. Fails with the first fault.
pub fn read(
    annotations: &Map<Name>,
    inherited: Inherited<'_>,
    author: Author,
    config: &Config,
) -> Result<Placement, Diagnostic> {
    let own = read_one_source(annotations, None, author, config)?;
    let names = [
        (inherited.default, AttachedBy::Default),
        (inherited.of_namespace, AttachedBy::Namespace),
        (own.named.as_ref(), AttachedBy::Annotation),
    ];
    let mut joined: Option<Placement> = None;
    for (position, (name, by)) in names.iter().enumerate() {
        let Some(name) = *name else {
            continue;
        };
        // A placement that is attached twice counts once, where it is nearest.
        if names[position + 1..]
            .iter()
            .any(|(nearer, _)| *nearer == Some(name))
        {
            continue;
        }
        let attached = AttachedPlacement {
            name: name.clone(),
            by: *by,
        };
        let nearer = read_named(&attached, config)?;
        joined = Some(join(joined, nearer, config));
    }
    let placement = join(joined, own, config);
    placement.check_for_contradiction()?;
    Ok(placement)
}

fn read_named(attached: &AttachedPlacement, config: &Config) -> Result<Placement, Diagnostic> {
    let Some(named) = config.placements.get(&attached.name) else {
        let subject = format!("the {} label of its namespace: ", Annotation::Placement);
        return Err(unknown_placement(&attached.name, config)
            .prefixed(&subject)
            .at(attached.field()));
    };
    read_one_source(&named.annotations, Some(attached), Author::Person, config)
}

pub(super) fn unknown_placement(name: &str, config: &Config) -> Diagnostic {
    let fix = if config.placements.is_empty() {
        Fix::Inline("berth's configuration has no placements".into())
    } else {
        Fix::choose(name, config.placements.keys().map(Name::as_str))
    };
    let message = format!("unknown placement {}", text::quoted(name));
    Diagnostic::error(Code::Annotation, message).with_fix(fix)
}

/// Requirements, preferences and tolerations add up. For each level of a spread, the nearer wins.
fn join(farther: Option<Placement>, mut nearer: Placement, config: &Config) -> Placement {
    let Some(mut farther) = farther else {
        return nearer;
    };
    let is_overridden = |level: &SpreadLevel| {
        nearer.drops_inherited_spread || nearer.spread.iter().any(|own| own.label == level.label)
    };
    let (overridden, mut inherited): (Vec<_>, Vec<_>) =
        farther.spread.into_iter().partition(is_overridden);
    let mut nearer_rules = nearer.spread.iter().map(|level| level.rule);
    if nearer_rules.any(|rule| rule == SpreadRule::Even) {
        for level in &mut inherited {
            level.soften_if_even(config);
        }
    }
    // A placement's peers go with its spread.
    if nearer.drops_inherited_spread || (inherited.is_empty() && !overridden.is_empty()) {
        farther.spread_by = None;
    }
    nearer.overridden_spread = farther.overridden_spread;
    nearer.overridden_spread.extend(overridden);
    nearer.node_clauses.splice(..0, farther.node_clauses);
    nearer.tolerations.splice(..0, farther.tolerations);
    nearer.other_pods.splice(..0, farther.other_pods);
    nearer.spread.splice(..0, inherited);
    nearer.spread_by = nearer.spread_by.or(farther.spread_by);
    nearer
}

/// Reads each placement of a configuration, and fails with the first fault.
pub fn check_placements(mut config: Config) -> Result<Config, DecodeError> {
    let mut placements = config.placements.clone();
    for (name, named) in &mut placements {
        // Each rule is read alone first, so that a fault gets its line in the file.
        for (key, value) in &named.annotations {
            let alone = Map::from_iter([(key.clone(), value.clone())]);
            read_one_source(&alone, None, Author::Person, &config).map_err(|fault| {
                DecodeError::new(config::field_of_rule(name, key), one_line(&fault))
            })?;
        }
        let whole = read(
            &named.annotations,
            Inherited::default(),
            Author::Person,
            &config,
        )
        .map_err(|fault| {
            DecodeError::new(FieldPath::of("placements").key(name), one_line(&fault))
        })?;
        if config.default_placement.as_ref() == Some(name)
            && let Some(clause) = whole.required().next()
        {
            let message = format!(
                "it fails open, so it may require nothing of a node, but placement {name} \
                 requires {}; prefer that, or label the namespaces",
                clause.requirement
            );
            return Err(DecodeError::new(FieldPath::of("defaultPlacement"), message));
        }
        named.tolerations = whole
            .tolerations
            .into_iter()
            .map(|tolerated| tolerated.toleration)
            .collect();
    }
    config.placements = placements;
    Ok(config)
}

fn one_line(fault: &Diagnostic) -> String {
    fault.to_string().trim_end_matches('.').into()
}

/// The fault in a Namespace's `berth/placement` label, if it has one.
pub fn unknown_placement_of(namespace: &Metadata, config: &Config) -> Option<Diagnostic> {
    let name = placement_of_namespace(&namespace.labels, config)?;
    if config.placements.contains_key(name) {
        return None;
    }
    let field = FieldPath::of("metadata.labels").key(Annotation::Placement.key());
    Some(unknown_placement(name, config).at(field))
}

/// A warning if a Namespace has a key that is meant for berth, and has no effect.
pub fn ignored_on_namespace(namespace: &Metadata) -> Option<Diagnostic> {
    annotation_on_namespace(namespace).or_else(|| misspelt_label_on_namespace(namespace))
}

fn misspelt_label_on_namespace(namespace: &Metadata) -> Option<Diagnostic> {
    let known = [Annotation::Fit.key(), Annotation::Placement.key()];
    let mut keys = namespace
        .labels
        .keys()
        .filter(|key| !known.contains(&key.as_str()));
    let key =
        keys.find(|key| key.starts_with(BERTH_PREFIX) || intended_annotation(key).is_some())?;
    let message = format!("label {} has no effect", text::clip(key, 80));
    let warning = Diagnostic::warning(Code::Advice, message).with_fix(Fix::choose(key, known));
    Some(warning.at(FieldPath::of("metadata.labels").key(key)))
}

/// The API server can select namespaces for a webhook only by their labels.
fn annotation_on_namespace(namespace: &Metadata) -> Option<Diagnostic> {
    let key = namespace
        .annotations
        .keys()
        .find(|key| key.starts_with(BERTH_PREFIX))?;
    let fix = match key.parse() {
        Ok(Annotation::Fit | Annotation::Placement) => "make it a label".into(),
        Ok(_) | Err(_) => format!(
            "put the rule in a placement, and name that in the label {}",
            Annotation::Placement
        ),
    };
    let message = format!(
        "annotation {} has no effect on a Namespace",
        text::clip(key, 80)
    );
    let warning = Diagnostic::warning(Code::Advice, message).with_fix(Fix::Inline(fix));
    Some(warning.at(FieldPath::annotation(key)))
}
