//! The fields of a workload that the lint knows, as a tree of [`FieldTable`]s.
//!
//! When a shape in `wire` gains a field, add it to `checked` here, or to `unchecked` if a
//! misspelling should pass. `tests.rs` fails until then, and also when k8s-openapi gains a field.

/// The fields of one type of map in a manifest, such as a container.
pub struct FieldTable {
    /// The fields that bear on placement. A near miss of one of these is an error.
    pub checked: &'static [CheckedField],
    /// The fields that berth reads, but whose misspellings it does not look for.
    pub unchecked: &'static [&'static str],
    /// All the rest of the API's fields. Where they are listed, an unknown field gets a warning.
    pub unread: Option<&'static [&'static str]>,
}

/// A field whose misspellings the lint looks for.
pub struct CheckedField {
    pub name: &'static str,
    /// The fields of its value, or of each item if the value is a list.
    pub table: Option<&'static FieldTable>,
}

impl FieldTable {
    /// A table that checks every field of its type.
    const fn complete(checked: &'static [CheckedField]) -> Self {
        Self {
            checked,
            unchecked: &[],
            unread: Some(&[]),
        }
    }

    /// A table that checks these fields, and takes any that is unlike them to be valid.
    pub const fn partial(checked: &'static [CheckedField]) -> Self {
        Self {
            checked,
            unchecked: &[],
            unread: None,
        }
    }

    pub fn checked_field(&self, name: &str) -> Option<&CheckedField> {
        self.checked.iter().find(|field| field.name == name)
    }

    pub fn checked_names(&self) -> impl Iterator<Item = &'static str> + Clone + use<> {
        self.checked.iter().map(|field| field.name)
    }

    /// The names that are known to be valid, but are not checked.
    pub fn other_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        let unread = self.unread.unwrap_or_default();
        self.unchecked.iter().chain(unread).copied()
    }
}

pub const fn leaf(name: &'static str) -> CheckedField {
    CheckedField { name, table: None }
}

pub const fn nested(name: &'static str, table: &'static FieldTable) -> CheckedField {
    CheckedField {
        name,
        table: Some(table),
    }
}

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// Any built-in workload but a Pod, and a CronJob's `jobTemplate`.
pub static WORKLOAD: FieldTable = FieldTable::partial(&[
    nested("metadata", &METADATA),
    nested("spec", &WORKLOAD_SPEC),
]);

/// The union of the built-in workloads' specs.
pub static WORKLOAD_SPEC: FieldTable = FieldTable {
    checked: &[
        leaf("replicas"),
        leaf("parallelism"),
        leaf("completions"),
        leaf("suspend"),
        leaf("volumeClaimTemplates"),
        nested("template", &POD),
        nested("jobTemplate", &WORKLOAD),
    ],
    unchecked: &[
        "completionMode",
        "managedBy",
        "ordinals",
        "strategy",
        "updateStrategy",
    ],
    unread: None,
};

/// A Pod or a pod template.
pub static POD: FieldTable =
    FieldTable::partial(&[nested("metadata", &METADATA), nested("spec", &POD_SPEC)]);

pub static METADATA: FieldTable = FieldTable {
    checked: &[
        leaf("name"),
        leaf("namespace"),
        leaf("labels"),
        leaf("annotations"),
    ],
    unchecked: &[
        "creationTimestamp",
        "deletionTimestamp",
        "generateName",
        "ownerReferences",
        "uid",
    ],
    unread: None,
};

static POD_SPEC: FieldTable = FieldTable {
    checked: &[
        nested("affinity", &AFFINITY),
        nested("tolerations", &TOLERATION),
        nested("topologySpreadConstraints", &SPREAD_CONSTRAINT),
        nested("containers", &CONTAINER),
        nested("initContainers", &CONTAINER),
        nested("resources", &RESOURCES),
        leaf("nodeSelector"),
        leaf("nodeName"),
        leaf("schedulerName"),
        leaf("schedulingGates"),
        leaf("priority"),
        leaf("priorityClassName"),
        leaf("runtimeClassName"),
        leaf("preemptionPolicy"),
        leaf("hostNetwork"),
        leaf("overhead"),
        nested("volumes", &VOLUME),
    ],
    unchecked: &[
        "activeDeadlineSeconds",
        "os",
        "resourceClaims",
        "restartPolicy",
        "schedulingGroup",
        "serviceAccount",
        "serviceAccountName",
        "workloadRef",
    ],
    unread: Some(&[
        "automountServiceAccountToken",
        "dnsConfig",
        "dnsPolicy",
        "enableServiceLinks",
        "ephemeralContainers",
        "evictionResponders",
        "hostAliases",
        "hostIPC",
        "hostPID",
        "hostUsers",
        "hostname",
        "hostnameOverride",
        "imagePullSecrets",
        "readinessGates",
        "securityContext",
        "setHostnameAsFQDN",
        "shareProcessNamespace",
        "subdomain",
        "terminationGracePeriodSeconds",
    ]),
};

static VOLUME: FieldTable = FieldTable {
    checked: &[
        nested("persistentVolumeClaim", &CLAIM_SOURCE),
        leaf("ephemeral"),
    ],
    unchecked: &[
        "awsElasticBlockStore",
        "azureDisk",
        "cinder",
        "emptyDir",
        "gcePersistentDisk",
        "hostPath",
        "image",
        "iscsi",
        "name",
        "portworxVolume",
        "rbd",
    ],
    unread: None,
};

static CLAIM_SOURCE: FieldTable = FieldTable::complete(&[leaf("claimName"), leaf("readOnly")]);

static CONTAINER: FieldTable = FieldTable {
    checked: &[
        nested("resources", &RESOURCES),
        nested("ports", &PORT),
        leaf("restartPolicy"),
    ],
    unchecked: &["image", "name", "restartPolicyRules"],
    unread: None,
};

static RESOURCES: FieldTable =
    FieldTable::complete(&[leaf("requests"), leaf("limits"), leaf("claims")]);

static PORT: FieldTable = FieldTable::partial(&[
    leaf("containerPort"),
    leaf("hostPort"),
    leaf("hostIP"),
    leaf("protocol"),
]);

static TOLERATION: FieldTable = FieldTable::complete(&[
    leaf("key"),
    leaf("operator"),
    leaf("value"),
    leaf("effect"),
    leaf("tolerationSeconds"),
]);

static SPREAD_CONSTRAINT: FieldTable = FieldTable::complete(&[
    leaf("maxSkew"),
    leaf("minDomains"),
    leaf("topologyKey"),
    leaf("whenUnsatisfiable"),
    leaf("matchLabelKeys"),
    nested("labelSelector", &LABEL_SELECTOR),
    leaf("nodeAffinityPolicy"),
    leaf("nodeTaintsPolicy"),
]);

static AFFINITY: FieldTable = FieldTable::complete(&[
    nested("nodeAffinity", &NODE_AFFINITY),
    nested("podAffinity", &POD_AFFINITY),
    nested("podAntiAffinity", &POD_AFFINITY),
]);

static NODE_AFFINITY: FieldTable = FieldTable::complete(&[
    nested(REQUIRED, &NODE_SELECTOR),
    nested(PREFERRED, &WEIGHTED_NODE_TERM),
]);

static NODE_SELECTOR: FieldTable = FieldTable::complete(&[nested("nodeSelectorTerms", &NODE_TERM)]);

static WEIGHTED_NODE_TERM: FieldTable =
    FieldTable::complete(&[leaf("weight"), nested("preference", &NODE_TERM)]);

static NODE_TERM: FieldTable = FieldTable::complete(&[
    nested("matchExpressions", &REQUIREMENT),
    nested("matchFields", &REQUIREMENT),
]);

static REQUIREMENT: FieldTable =
    FieldTable::complete(&[leaf("key"), leaf("operator"), leaf("values")]);

static POD_AFFINITY: FieldTable = FieldTable::complete(&[
    nested(REQUIRED, &POD_TERM),
    nested(PREFERRED, &WEIGHTED_POD_TERM),
]);

static WEIGHTED_POD_TERM: FieldTable =
    FieldTable::complete(&[leaf("weight"), nested("podAffinityTerm", &POD_TERM)]);

static POD_TERM: FieldTable = FieldTable::complete(&[
    leaf("topologyKey"),
    nested("labelSelector", &LABEL_SELECTOR),
    nested("namespaceSelector", &LABEL_SELECTOR),
    leaf("namespaces"),
    leaf("matchLabelKeys"),
    leaf("mismatchLabelKeys"),
]);

static LABEL_SELECTOR: FieldTable = FieldTable::complete(&[
    leaf("matchLabels"),
    nested("matchExpressions", &REQUIREMENT),
]);

/// The map in which a misplaced field belongs.
#[derive(Clone, Copy)]
pub enum Parent {
    /// A path from the root of the pod, or of the node. The message gives it from the root of the object.
    InTemplate(&'static str),
    /// Words for a map that has no single path.
    Described(&'static str),
}

/// Names, by the map in which they belong.
pub type Parents = [(Parent, &'static [&'static str])];

/// The names that have a meaning under one parent only, so that anywhere else they are misplaced.
pub static PARENTS: [(Parent, &[&str]); 13] = [
    (
        Parent::InTemplate("spec"),
        &[
            "affinity",
            "nodeSelector",
            "tolerations",
            "topologySpreadConstraints",
            "nodeName",
            "schedulerName",
            "priorityClassName",
            "runtimeClassName",
            "containers",
            "initContainers",
            "volumes",
            "hostNetwork",
        ],
    ),
    (Parent::InTemplate("metadata"), &["annotations", "labels"]),
    (
        Parent::Described("the workload's own spec"),
        &["replicas", "volumeClaimTemplates"],
    ),
    (
        Parent::Described("an item of a container's ports"),
        &["hostPort"],
    ),
    (Parent::Described("requests or limits"), &["cpu", "memory"]),
    (
        Parent::InTemplate("spec.affinity"),
        &["nodeAffinity", "podAffinity", "podAntiAffinity"],
    ),
    (
        Parent::Described("nodeAffinity, podAffinity or podAntiAffinity"),
        &[REQUIRED, PREFERRED],
    ),
    (
        Parent::Described("the required part of nodeAffinity"),
        &["nodeSelectorTerms"],
    ),
    (
        Parent::Described("an item of nodeSelectorTerms, a preference or a labelSelector"),
        &["matchExpressions"],
    ),
    (
        Parent::Described("a labelSelector; for nodes, write matchExpressions"),
        &["matchLabels"],
    ),
    (
        Parent::Described("a required pod term, a podAffinityTerm or a spread constraint"),
        &["topologyKey", "labelSelector"],
    ),
    (Parent::Described("a container"), &["resources"]),
    (
        Parent::Described("a container's resources"),
        &["requests", "limits"],
    ),
];

/// Fields of a pod's spec that are looked for at any depth, because one indent too many puts
/// them inside whatever is written above them.
pub const OFTEN_OVERINDENTED: [&str; 4] = [
    "affinity",
    "nodeSelector",
    "tolerations",
    "topologySpreadConstraints",
];
