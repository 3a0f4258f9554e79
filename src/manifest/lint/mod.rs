//! Fields of a manifest that are misspelt, misplaced or not yet rendered. Decoding would pass over them, and give a
//! verdict on a pod that nobody meant.

use serde_json::Value;

use crate::{
    diagnostic::{Code, Diagnostic, FieldPath, Fix},
    model::{self, WorkloadKind},
    text::{self, quoted},
};

#[derive(Default)]
pub struct NearMisses {
    pub errors: Vec<Diagnostic>,
    /// Fields that may only be newer than berth.
    pub warnings: Vec<Diagnostic>,
}

/// One kind of map in a manifest.
struct Level {
    /// Those that bear on placement, each with the level of its value or of its items.
    fields: &'static [(&'static str, Option<&'static Level>)],
    /// All the rest, if they are known.
    others: Option<&'static str>,
}

const fn open(fields: &'static [(&'static str, Option<&'static Level>)]) -> Level {
    Level {
        fields,
        others: None,
    }
}

const fn closed(fields: &'static [(&'static str, Option<&'static Level>)]) -> Level {
    Level {
        fields,
        others: Some(""),
    }
}

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

static WORKLOAD: Level = open(&[
    ("metadata", Some(&METADATA)),
    ("spec", Some(&WORKLOAD_SPEC)),
]);
static WORKLOAD_SPEC: Level = open(&[
    ("replicas", None),
    ("parallelism", None),
    ("completions", None),
    ("suspend", None),
    ("volumeClaimTemplates", None),
    ("template", Some(&POD)),
    ("jobTemplate", Some(&WORKLOAD)),
]);
static POD: Level = open(&[("metadata", Some(&METADATA)), ("spec", Some(&POD_SPEC))]);
static METADATA: Level = open(&[
    ("name", None),
    ("namespace", None),
    ("labels", None),
    ("annotations", None),
]);
static POD_SPEC: Level = Level {
    fields: &[
        ("affinity", Some(&AFFINITY)),
        ("tolerations", Some(&TOLERATION)),
        ("topologySpreadConstraints", Some(&SPREAD)),
        ("containers", Some(&CONTAINER)),
        ("initContainers", Some(&CONTAINER)),
        ("resources", Some(&RESOURCES)),
        ("nodeSelector", None),
        ("nodeName", None),
        ("schedulerName", None),
        ("schedulingGates", None),
        ("priority", None),
        ("priorityClassName", None),
        ("runtimeClassName", None),
        ("preemptionPolicy", None),
        ("hostNetwork", None),
        ("overhead", None),
        ("volumes", Some(&VOLUME)),
    ],
    others: Some(
        "activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks ephemeralContainers \
         hostAliases hostIPC hostPID hostUsers hostname hostnameOverride imagePullSecrets os readinessGates \
         resourceClaims restartPolicy schedulingGroup securityContext serviceAccount serviceAccountName \
         setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds workloadRef",
    ),
};
static VOLUME: Level = open(&[("persistentVolumeClaim", Some(&CLAIM)), ("ephemeral", None)]);
static CLAIM: Level = closed(&[("claimName", None), ("readOnly", None)]);
static CONTAINER: Level = open(&[
    ("resources", Some(&RESOURCES)),
    ("ports", Some(&PORT)),
    ("restartPolicy", None),
]);
static RESOURCES: Level = closed(&[("requests", None), ("limits", None), ("claims", None)]);
static PORT: Level = open(&[
    ("containerPort", None),
    ("hostPort", None),
    ("hostIP", None),
    ("protocol", None),
]);
static TOLERATION: Level = closed(&[
    ("key", None),
    ("operator", None),
    ("value", None),
    ("effect", None),
    ("tolerationSeconds", None),
]);
static SPREAD: Level = closed(&[
    ("maxSkew", None),
    ("minDomains", None),
    ("topologyKey", None),
    ("whenUnsatisfiable", None),
    ("matchLabelKeys", None),
    ("labelSelector", Some(&SELECTOR)),
    ("nodeAffinityPolicy", None),
    ("nodeTaintsPolicy", None),
]);
static AFFINITY: Level = closed(&[
    ("nodeAffinity", Some(&NODE_AFFINITY)),
    ("podAffinity", Some(&POD_AFFINITY)),
    ("podAntiAffinity", Some(&POD_AFFINITY)),
]);
static NODE_AFFINITY: Level = closed(&[
    (REQUIRED, Some(&NODE_SELECTOR)),
    (PREFERRED, Some(&PREFERENCE)),
]);
static NODE_SELECTOR: Level = closed(&[("nodeSelectorTerms", Some(&NODE_TERM))]);
static PREFERENCE: Level = closed(&[("weight", None), ("preference", Some(&NODE_TERM))]);
static NODE_TERM: Level = closed(&[
    ("matchExpressions", Some(&REQUIREMENT)),
    ("matchFields", Some(&REQUIREMENT)),
]);
static REQUIREMENT: Level = closed(&[("key", None), ("operator", None), ("values", None)]);
static POD_AFFINITY: Level = closed(&[
    (REQUIRED, Some(&POD_TERM)),
    (PREFERRED, Some(&WEIGHTED_TERM)),
]);
static WEIGHTED_TERM: Level = closed(&[("weight", None), ("podAffinityTerm", Some(&POD_TERM))]);
static POD_TERM: Level = closed(&[
    ("topologyKey", None),
    ("labelSelector", Some(&SELECTOR)),
    ("namespaceSelector", Some(&SELECTOR)),
    ("namespaces", None),
    ("matchLabelKeys", None),
    ("mismatchLabelKeys", None),
]);
static SELECTOR: Level = closed(&[
    ("matchLabels", None),
    ("matchExpressions", Some(&REQUIREMENT)),
]);

/// Names that mean nothing anywhere else, by where they belong. `@` stands for the path to the pod.
const HOMES: [(&str, &str); 13] = [
    (
        "@spec",
        "affinity nodeSelector tolerations topologySpreadConstraints nodeName schedulerName priorityClassName runtimeClassName containers initContainers volumes hostNetwork",
    ),
    ("@metadata", "annotations labels"),
    ("the workload's own spec", "replicas volumeClaimTemplates"),
    ("an item of a container's ports", "hostPort"),
    ("requests or limits", "cpu memory"),
    ("@spec.affinity", "nodeAffinity podAffinity podAntiAffinity"),
    (
        "nodeAffinity, podAffinity or podAntiAffinity",
        "requiredDuringSchedulingIgnoredDuringExecution preferredDuringSchedulingIgnoredDuringExecution",
    ),
    ("the required part of nodeAffinity", "nodeSelectorTerms"),
    (
        "an item of nodeSelectorTerms, a preference or a labelSelector",
        "matchExpressions",
    ),
    (
        "a labelSelector; for nodes, write matchExpressions",
        "matchLabels",
    ),
    (
        "a required pod term, a podAffinityTerm or a spread constraint",
        "topologyKey labelSelector",
    ),
    ("a container", "resources"),
    ("a container's resources", "requests limits"),
];

/// One indent too many puts these inside whatever stands above them.
const BURIED: [&str; 4] = [
    "affinity",
    "nodeSelector",
    "tolerations",
    "topologySpreadConstraints",
];

pub fn near_misses(kind: &WorkloadKind, json: &str) -> NearMisses {
    let mut search = Search {
        pod: kind.template_path(),
        found: NearMisses::default(),
    };
    let object: Value = serde_json::from_str(json).unwrap_or_default();
    match kind {
        WorkloadKind::Pod => search.visit(&object, &POD, &FieldPath::default()),
        // Only its template is known.
        WorkloadKind::Custom(custom) => {
            search.visit(
                object
                    .pointer(&custom.template.pointer())
                    .unwrap_or(&Value::Null),
                &POD,
                &custom.template,
            );
        }
        _ => search.visit(&object, &WORKLOAD, &FieldPath::default()),
    }
    search.found
}

struct Search {
    pod: FieldPath,
    found: NearMisses,
}

impl Search {
    fn error(&mut self, at: FieldPath, message: impl Into<String>) {
        self.found
            .errors
            .push(Diagnostic::error(Code::File, message).at(at));
    }

    fn visit(&mut self, value: &Value, level: &Level, at: &FieldPath) {
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.visit(item, level, &at.clone().index(index));
        }
        for (name, value) in value.as_object().into_iter().flatten() {
            let (errors, is_root) = (self.found.errors.len(), at.steps().is_empty());
            let at = if name.contains(['.', '/']) {
                at.clone().key(name)
            } else {
                at.clone().field(name)
            };
            match level.fields.iter().find(|(known, _)| known == name) {
                Some((_, Some(inner))) => {
                    self.visit(value, inner, &at);
                    continue;
                }
                Some((_, None)) => self.leaf(name, value, &at),
                None if level
                    .others
                    .is_some_and(|others| others.split(' ').any(|other| other == name)) => {}
                None => self.stranger(name, level, at.clone()),
            }
            if !is_root && self.found.errors.len() == errors {
                self.dig(value, &at);
            }
        }
    }

    fn dig(&mut self, value: &Value, at: &FieldPath) {
        let nests = |value: &Value| value.is_object() || value.is_array();
        for (index, item) in value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .filter(|(_, item)| nests(item))
        {
            self.dig(item, &at.clone().index(index));
        }
        for (name, value) in value
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| nests(value))
        {
            if BURIED.contains(&name.as_str()) {
                self.misplaced(name, "@spec", at.clone().field(name));
            } else {
                self.dig(value, &at.clone().field(name));
            }
        }
    }

    fn leaf(&mut self, name: &str, value: &Value, at: &FieldPath) {
        let is_template = |value: &Value| value.as_str().is_some_and(|text| text.contains("{{"));
        if is_template(value)
            || value
                .as_array()
                .is_some_and(|values| values.iter().any(is_template))
        {
            self.error(at.clone(), text::UNRENDERED);
        }
        for (key, value) in value.as_object().into_iter().flatten() {
            let at = || at.clone().key(key);
            match name {
                "annotations" if value.is_boolean() || value.is_number() => {
                    let r#type = if value.is_boolean() {
                        "boolean"
                    } else {
                        "number"
                    };
                    self.error(
                        at(),
                        format!("YAML reads this as a {type}, but an annotation must be a string; put it in quotes"),
                    );
                }
                // Other annotations hold templates on purpose, and berth's own are judged as annotations.
                "annotations" => self
                    .found
                    .warnings
                    .extend(meant_for_berth(key).map(|meant| {
                        Diagnostic::warning(Code::File, "this is ignored")
                            .at(at())
                            .with_fix(Fix::DidYouMean(meant))
                    })),
                _ if is_template(value) => self.error(at(), text::UNRENDERED),
                "nodeSelector" if key.starts_with("match") && !value.is_string() => {
                    self.error(
                        at(),
                        format!("a nodeSelector holds the labels themselves; remove {key}"),
                    );
                }
                "requests" | "limits" if !model::is_scheduled(key) => {
                    let fix = Fix::choose(
                        key,
                        [
                            model::CPU,
                            model::MEMORY,
                            model::EPHEMERAL_STORAGE,
                            "nvidia.com/gpu",
                        ],
                    );
                    let message = format!("unknown resource {}", quoted(key));
                    self.found.errors.push(
                        Diagnostic::error(Code::File, message)
                            .at(at())
                            .with_fix(fix),
                    );
                }
                _ => {}
            }
        }
    }

    fn stranger(&mut self, name: &str, level: &Level, at: FieldPath) {
        let squashed = name
            .replace(['-', '_'], "")
            .to_ascii_lowercase()
            .replace("podtemplate", "template");
        let distance = |known: &str| strsim::osa_distance(&squashed, &known.to_ascii_lowercase());
        let names = || level.fields.iter().map(|(known, _)| *known);
        let near = names().filter(|known| {
            known.len().abs_diff(squashed.len()) <= 2 && distance(known) <= (known.len() / 4).min(2)
        });
        let near = near.min_by_key(|known| distance(known));
        let is_meant = |known: &&str| {
            *known == name
                || near.is_none()
                    && known
                        .trim_end_matches('s')
                        .eq_ignore_ascii_case(squashed.trim_end_matches('s'))
        };
        let home = HOMES
            .iter()
            .find_map(|(home, names)| Some((names.split(' ').find(is_meant)?, *home)));
        if let Some((known, home)) = home.or_else(|| {
            name.starts_with("berth/")
                .then_some((name, "@metadata.annotations"))
        }) {
            self.misplaced(known, home, at);
        } else if let Some(near) = near {
            let message = format!("unknown field {}", quoted(name));
            self.found.errors.push(
                Diagnostic::error(Code::File, message)
                    .at(at)
                    .with_fix(Fix::DidYouMean(near.into())),
            );
        } else if let Some(others) = level.others {
            let fix = if others.is_empty() {
                Fix::choose(name, names())
            } else {
                Fix::Inline("check its spelling and its indentation".into())
            };
            let message = format!("unknown field {}, which is ignored", quoted(name));
            self.found.warnings.push(
                Diagnostic::warning(Code::File, message)
                    .at(at)
                    .with_fix(fix),
            );
        }
    }

    fn misplaced(&mut self, name: &str, home: &str, at: FieldPath) {
        let home = home.strip_prefix('@').map_or_else(
            || home.into(),
            |path| self.pod.clone().field(path).to_string(),
        );
        self.error(
            at,
            format!("{name} is at the wrong depth; it belongs in {home}"),
        );
    }
}

/// For a key such as `Berth/spread` or `berth.io/spread`.
fn meant_for_berth(key: &str) -> Option<String> {
    let (prefix, name) = key
        .split_once('/')
        .filter(|(prefix, _)| *prefix != "berth")?;
    prefix
        .split('.')
        .next()?
        .eq_ignore_ascii_case("berth")
        .then(|| format!("berth/{name}"))
}
