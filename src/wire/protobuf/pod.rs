//! The field numbers of a pod, from Kubernetes' `generated.proto`.
//!
//! The table must have the same fields as the shape `StoredPod`. `tests.rs` compares their names
//! and types, and `tests/live/encodings.rs` checks the numbers against a real API server.

use super::to_json::{
    Fields,
    Type::{
        self, Bool, ExplicitInt, ExplicitStr, Inline, Int, List, Map, Message, Quantity, Str, Time,
    },
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const STRINGS: Type = List(&ExplicitStr);
const NAME_ONLY: &Fields = &[(1, "name", Str)];

/// The fields of `StoredPod`.
pub const POD: &Fields = &[
    (1, "metadata", Message(OBJECT_META)),
    (2, "spec", Message(POD_SPEC)),
    (3, "status", Message(POD_STATUS)),
];

const OBJECT_META: &Fields = &[
    (1, "name", Str),
    (2, "generateName", Str),
    (3, "namespace", Str),
    (5, "uid", Str),
    (8, "creationTimestamp", Time),
    (9, "deletionTimestamp", Time),
    (11, "labels", Map(&ExplicitStr)),
    (12, "annotations", Map(&ExplicitStr)),
    (13, "ownerReferences", List(&Message(OWNER_REFERENCE))),
];
const OWNER_REFERENCE: &Fields = &[
    (1, "kind", Str),
    (3, "name", Str),
    (5, "apiVersion", Str),
    (6, "controller", Bool),
];

const POD_SPEC: &Fields = &[
    (1, "volumes", List(&Message(VOLUME))),
    (2, "containers", List(&Message(CONTAINER))),
    (3, "restartPolicy", Str),
    (5, "activeDeadlineSeconds", ExplicitInt),
    (7, "nodeSelector", Map(&ExplicitStr)),
    (8, "serviceAccountName", Str),
    (9, "serviceAccount", Str),
    (10, "nodeName", Str),
    (11, "hostNetwork", Bool),
    (18, "affinity", Message(AFFINITY)),
    (19, "schedulerName", Str),
    (20, "initContainers", List(&Message(CONTAINER))),
    (22, "tolerations", List(&Message(TOLERATION))),
    (24, "priorityClassName", Str),
    (25, "priority", ExplicitInt),
    (29, "runtimeClassName", Str),
    (31, "preemptionPolicy", Str),
    (32, "overhead", Map(&Quantity)),
    (
        33,
        "topologySpreadConstraints",
        List(&Message(SPREAD_CONSTRAINT)),
    ),
    (36, "os", Message(NAME_ONLY)),
    (38, "schedulingGates", List(&Message(NAME_ONLY))),
    (39, "resourceClaims", List(&Message(RESOURCE_CLAIM))),
    (40, "resources", Message(RESOURCES)),
    (42, "workloadRef", Message(NAME_ONLY)),
    (43, "schedulingGroup", Message(&[])),
];
const RESOURCE_CLAIM: &Fields = &[
    (1, "name", Str),
    (3, "resourceClaimName", Str),
    (4, "resourceClaimTemplateName", Str),
];
const VOLUME: &Fields = &[(1, "name", Str), (2, "", Inline(VOLUME_SOURCE))];
const CONTAINER: &Fields = &[
    (1, "name", Str),
    (2, "image", Str),
    (6, "ports", List(&Message(CONTAINER_PORT))),
    (8, "resources", Message(RESOURCES)),
    (24, "restartPolicy", Str),
    (25, "restartPolicyRules", List(&Message(RESTART_RULE))),
];
const RESTART_RULE: &Fields = &[(1, "action", Str)];
const CONTAINER_PORT: &Fields = &[
    (2, "hostPort", Int),
    (3, "containerPort", Int),
    (4, "protocol", Str),
    (5, "hostIP", Str),
];
const RESOURCES: &Fields = &[
    (1, "limits", Map(&Quantity)),
    (2, "requests", Map(&Quantity)),
];
const TOLERATION: &Fields = &[
    (1, "key", Str),
    (2, "operator", Str),
    (3, "value", Str),
    (4, "effect", Str),
    (5, "tolerationSeconds", ExplicitInt),
];
const SPREAD_CONSTRAINT: &Fields = &[
    (1, "maxSkew", ExplicitInt),
    (2, "topologyKey", Str),
    (3, "whenUnsatisfiable", Str),
    (4, "labelSelector", Message(LABEL_SELECTOR)),
    (5, "minDomains", ExplicitInt),
    (6, "nodeAffinityPolicy", Str),
    (7, "nodeTaintsPolicy", Str),
    (8, "matchLabelKeys", STRINGS),
];

const AFFINITY: &Fields = &[
    (1, "nodeAffinity", Message(NODE_AFFINITY)),
    (2, "podAffinity", Message(POD_AFFINITY)),
    (3, "podAntiAffinity", Message(POD_AFFINITY)),
];
const NODE_AFFINITY: &Fields = &[
    (1, REQUIRED, Message(NODE_SELECTOR)),
    (2, PREFERRED, List(&Message(PREFERRED_SCHEDULING_TERM))),
];
const NODE_SELECTOR: &Fields = &[(1, "nodeSelectorTerms", List(&Message(NODE_SELECTOR_TERM)))];
const PREFERRED_SCHEDULING_TERM: &Fields = &[
    (1, "weight", ExplicitInt),
    (2, "preference", Message(NODE_SELECTOR_TERM)),
];
const NODE_SELECTOR_TERM: &Fields = &[
    (1, "matchExpressions", List(&Message(REQUIREMENT))),
    (2, "matchFields", List(&Message(REQUIREMENT))),
];
const REQUIREMENT: &Fields = &[
    (1, "key", Str),
    (2, "operator", Str),
    (3, "values", STRINGS),
];
const POD_AFFINITY: &Fields = &[
    (1, REQUIRED, List(&Message(POD_AFFINITY_TERM))),
    (2, PREFERRED, List(&Message(WEIGHTED_POD_AFFINITY_TERM))),
];
const WEIGHTED_POD_AFFINITY_TERM: &Fields = &[
    (1, "weight", ExplicitInt),
    (2, "podAffinityTerm", Message(POD_AFFINITY_TERM)),
];
const POD_AFFINITY_TERM: &Fields = &[
    (1, "labelSelector", Message(LABEL_SELECTOR)),
    (2, "namespaces", STRINGS),
    (3, "topologyKey", Str),
    (4, "namespaceSelector", Message(LABEL_SELECTOR)),
    (5, "matchLabelKeys", STRINGS),
    (6, "mismatchLabelKeys", STRINGS),
];
const LABEL_SELECTOR: &Fields = &[
    (1, "matchLabels", Map(&ExplicitStr)),
    (2, "matchExpressions", List(&Message(REQUIREMENT))),
];

const VOLUME_SOURCE: &Fields = &[
    (1, "hostPath", Message(&[])),
    (2, "emptyDir", Message(&[])),
    (3, "gcePersistentDisk", Message(GCE_PERSISTENT_DISK)),
    (4, "awsElasticBlockStore", Message(AWS_ELASTIC_BLOCK_STORE)),
    (8, "iscsi", Message(ISCSI)),
    (10, "persistentVolumeClaim", Message(CLAIM_SOURCE)),
    (11, "rbd", Message(RBD)),
    (13, "cinder", Message(CINDER)),
    (22, "azureDisk", Message(AZURE_DISK)),
    (24, "portworxVolume", Message(PORTWORX)),
    (29, "ephemeral", Message(EPHEMERAL)),
    (30, "image", Message(IMAGE_SOURCE)),
];
const IMAGE_SOURCE: &Fields = &[(1, "reference", Str)];
const GCE_PERSISTENT_DISK: &Fields = &[(1, "pdName", Str), (4, "readOnly", Bool)];
const AWS_ELASTIC_BLOCK_STORE: &Fields = &[(1, "volumeID", Str), (4, "readOnly", Bool)];
const ISCSI: &Fields = &[(2, "iqn", Str), (6, "readOnly", Bool)];
const CLAIM_SOURCE: &Fields = &[(1, "claimName", Str)];
const RBD: &Fields = &[
    (1, "monitors", STRINGS),
    (2, "image", Str),
    (4, "pool", Str),
    (8, "readOnly", Bool),
];
const CINDER: &Fields = &[(1, "volumeID", Str), (3, "readOnly", Bool)];
const AZURE_DISK: &Fields = &[(2, "diskURI", Str), (5, "readOnly", Bool)];
const PORTWORX: &Fields = &[(1, "volumeID", Str), (3, "readOnly", Bool)];
const CLAIM_TEMPLATE: &Fields = &[
    (1, "metadata", Message(OBJECT_META)),
    (2, "spec", Message(CLAIM_SPEC)),
];
const EPHEMERAL: &Fields = &[(1, "volumeClaimTemplate", Message(CLAIM_TEMPLATE))];
const CLAIM_SPEC: &Fields = &[
    (1, "accessModes", STRINGS),
    (2, "resources", Message(RESOURCES)),
    (3, "volumeName", Str),
    (4, "selector", Message(LABEL_SELECTOR)),
    (5, "storageClassName", ExplicitStr),
    (6, "volumeMode", Str),
    (9, "volumeAttributesClassName", ExplicitStr),
];

const POD_STATUS: &Fields = &[
    (1, "phase", Str),
    (2, "conditions", List(&Message(POD_CONDITION))),
    (7, "startTime", Time),
    (8, "containerStatuses", List(&Message(CONTAINER_STATUS))),
    (
        10,
        "initContainerStatuses",
        List(&Message(CONTAINER_STATUS)),
    ),
    (11, "nominatedNodeName", Str),
    (19, "allocatedResources", Map(&Quantity)),
    (20, "resources", Message(RESOURCES)),
];
const POD_CONDITION: &Fields = &[(1, "type", Str), (2, "status", Str), (5, "reason", Str)];
const CONTAINER_STATUS: &Fields = &[
    (1, "name", Str),
    (10, "allocatedResources", Map(&Quantity)),
    (11, "resources", Message(RESOURCES)),
];
