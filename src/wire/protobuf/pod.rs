//! The numbers of the fields in the shape of a stored pod, from Kubernetes' `generated.proto`. A field that joins the
//! shape joins here too, and the test that lists a pod in both encodings.

use super::{
    Message,
    Type::{AnyNumber, AnyText, Count, Flag, Inline, List, Map, Of, Quantity, Text, Time},
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const TEXTS: super::Type = List(&AnyText);
const NAMED: &Message = &[(1, "name", Text)];

pub const POD: &Message = &[
    (1, "metadata", Of(METADATA)),
    (2, "spec", Of(SPEC)),
    (3, "status", Of(STATUS)),
];

const METADATA: &Message = &[
    (1, "name", Text),
    (2, "generateName", Text),
    (3, "namespace", Text),
    (5, "uid", Text),
    (8, "creationTimestamp", Time),
    (9, "deletionTimestamp", Time),
    (11, "labels", Map(&AnyText)),
    (12, "annotations", Map(&AnyText)),
    (13, "ownerReferences", List(&Of(OWNER))),
];
const OWNER: &Message = &[
    (1, "kind", Text),
    (3, "name", Text),
    (5, "apiVersion", Text),
    (6, "controller", Flag),
];

const SPEC: &Message = &[
    (
        1,
        "volumes",
        List(&Of(&[(1, "name", Text), (2, "", Inline(VOLUME))])),
    ),
    (2, "containers", List(&Of(CONTAINER))),
    (7, "nodeSelector", Map(&AnyText)),
    (10, "nodeName", Text),
    (11, "hostNetwork", Flag),
    (18, "affinity", Of(AFFINITY)),
    (19, "schedulerName", Text),
    (20, "initContainers", List(&Of(CONTAINER))),
    (22, "tolerations", List(&Of(TOLERATION))),
    (24, "priorityClassName", Text),
    (25, "priority", AnyNumber),
    (29, "runtimeClassName", Text),
    (31, "preemptionPolicy", Text),
    (32, "overhead", Map(&Quantity)),
    (33, "topologySpreadConstraints", List(&Of(SPREAD))),
    (36, "os", Of(NAMED)),
    (38, "schedulingGates", List(&Of(NAMED))),
    (39, "resourceClaims", List(&Of(NAMED))),
    (40, "resources", Of(RESOURCES)),
    (42, "workloadRef", Of(NAMED)),
    (43, "schedulingGroup", Of(&[])),
];
const CONTAINER: &Message = &[
    (1, "name", Text),
    (2, "image", Text),
    (6, "ports", List(&Of(PORT))),
    (8, "resources", Of(RESOURCES)),
    (24, "restartPolicy", Text),
];
const PORT: &Message = &[
    (2, "hostPort", Count),
    (3, "containerPort", Count),
    (4, "protocol", Text),
    (5, "hostIP", Text),
];
const RESOURCES: &Message = &[
    (1, "limits", Map(&Quantity)),
    (2, "requests", Map(&Quantity)),
];
const TOLERATION: &Message = &[
    (1, "key", Text),
    (2, "operator", Text),
    (3, "value", Text),
    (4, "effect", Text),
    (5, "tolerationSeconds", AnyNumber),
];
const SPREAD: &Message = &[
    (1, "maxSkew", AnyNumber),
    (2, "topologyKey", Text),
    (3, "whenUnsatisfiable", Text),
    (4, "labelSelector", Of(SELECTOR)),
    (5, "minDomains", AnyNumber),
    (6, "nodeAffinityPolicy", Text),
    (7, "nodeTaintsPolicy", Text),
    (8, "matchLabelKeys", TEXTS),
];

const AFFINITY: &Message = &[
    (1, "nodeAffinity", Of(NODE_AFFINITY)),
    (2, "podAffinity", Of(POD_AFFINITY)),
    (3, "podAntiAffinity", Of(POD_AFFINITY)),
];
const NODE_AFFINITY: &Message = &[
    (
        1,
        REQUIRED,
        Of(&[(1, "nodeSelectorTerms", List(&Of(NODE_TERM)))]),
    ),
    (
        2,
        PREFERRED,
        List(&Of(&[
            (1, "weight", AnyNumber),
            (2, "preference", Of(NODE_TERM)),
        ])),
    ),
];
const NODE_TERM: &Message = &[
    (1, "matchExpressions", List(&Of(REQUIREMENT))),
    (2, "matchFields", List(&Of(REQUIREMENT))),
];
const REQUIREMENT: &Message = &[
    (1, "key", Text),
    (2, "operator", Text),
    (3, "values", TEXTS),
];
const POD_AFFINITY: &Message = &[
    (1, REQUIRED, List(&Of(POD_TERM))),
    (
        2,
        PREFERRED,
        List(&Of(&[
            (1, "weight", AnyNumber),
            (2, "podAffinityTerm", Of(POD_TERM)),
        ])),
    ),
];
const POD_TERM: &Message = &[
    (1, "labelSelector", Of(SELECTOR)),
    (2, "namespaces", TEXTS),
    (3, "topologyKey", Text),
    (4, "namespaceSelector", Of(SELECTOR)),
    (5, "matchLabelKeys", TEXTS),
    (6, "mismatchLabelKeys", TEXTS),
];
const SELECTOR: &Message = &[
    (1, "matchLabels", Map(&AnyText)),
    (2, "matchExpressions", List(&Of(REQUIREMENT))),
];

const VOLUME: &Message = &[
    (1, "hostPath", Of(&[])),
    (2, "emptyDir", Of(&[])),
    (
        3,
        "gcePersistentDisk",
        Of(&[(1, "pdName", Text), (4, "readOnly", Flag)]),
    ),
    (
        4,
        "awsElasticBlockStore",
        Of(&[(1, "volumeID", Text), (4, "readOnly", Flag)]),
    ),
    (8, "iscsi", Of(&[(2, "iqn", Text), (6, "readOnly", Flag)])),
    (10, "persistentVolumeClaim", Of(&[(1, "claimName", Text)])),
    (
        11,
        "rbd",
        Of(&[
            (1, "monitors", TEXTS),
            (2, "image", Text),
            (4, "pool", Text),
            (8, "readOnly", Flag),
        ]),
    ),
    (
        13,
        "cinder",
        Of(&[(1, "volumeID", Text), (3, "readOnly", Flag)]),
    ),
    (
        22,
        "azureDisk",
        Of(&[(2, "diskURI", Text), (5, "readOnly", Flag)]),
    ),
    (
        24,
        "portworxVolume",
        Of(&[(1, "volumeID", Text), (3, "readOnly", Flag)]),
    ),
    (
        29,
        "ephemeral",
        Of(&[(
            1,
            "volumeClaimTemplate",
            Of(&[(1, "metadata", Of(METADATA)), (2, "spec", Of(CLAIM))]),
        )]),
    ),
];
const CLAIM: &Message = &[
    (1, "accessModes", TEXTS),
    (2, "resources", Of(RESOURCES)),
    (3, "volumeName", Text),
    (4, "selector", Of(SELECTOR)),
    (5, "storageClassName", AnyText),
    (6, "volumeMode", Text),
    (9, "volumeAttributesClassName", AnyText),
];

const STATUS: &Message = &[
    (1, "phase", Text),
    (
        2,
        "conditions",
        List(&Of(&[
            (1, "type", Text),
            (2, "status", Text),
            (5, "reason", Text),
        ])),
    ),
    (7, "startTime", Time),
    (8, "containerStatuses", List(&Of(CONTAINER_STATUS))),
    (10, "initContainerStatuses", List(&Of(CONTAINER_STATUS))),
    (11, "nominatedNodeName", Text),
];
const CONTAINER_STATUS: &Message = &[
    (1, "name", Text),
    (10, "allocatedResources", Map(&Quantity)),
    (11, "resources", Of(RESOURCES)),
];
