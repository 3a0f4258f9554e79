//! The fields of a Node and of Karpenter's NodePool that the lint knows.

use super::table::{FieldTable, METADATA, Parent, leaf, nested};

pub static NODE: FieldTable =
    FieldTable::partial(&[nested("metadata", &METADATA), nested("spec", &NODE_SPEC)]);

static NODE_SPEC: FieldTable =
    FieldTable::partial(&[nested("taints", &TAINT), leaf("unschedulable")]);

static TAINT: FieldTable = FieldTable::partial(&[leaf("key"), leaf("value"), leaf("effect")]);

pub static NODE_POOL: FieldTable = FieldTable::partial(&[
    nested("metadata", &METADATA),
    nested("spec", &NODE_POOL_SPEC),
]);

static NODE_POOL_SPEC: FieldTable = FieldTable::partial(&[
    nested("template", &NODE_CLAIM_TEMPLATE),
    nested("limits", &LIMITS),
    leaf("replicas"),
]);

/// Unlike a container's limits, these may have any key, such as `nodes`.
static LIMITS: FieldTable = FieldTable::partial(&[]);

static NODE_CLAIM_TEMPLATE: FieldTable = FieldTable::partial(&[
    nested("metadata", &METADATA),
    nested("spec", &NODE_CLAIM_SPEC),
]);

static NODE_CLAIM_SPEC: FieldTable = FieldTable::partial(&[
    nested("requirements", &REQUIREMENT),
    nested("taints", &TAINT),
    nested("startupTaints", &TAINT),
    leaf("nodeClassRef"),
]);

static REQUIREMENT: FieldTable =
    FieldTable::partial(&[leaf("key"), leaf("operator"), leaf("values")]);

/// The names that have a meaning under one parent only. In a NodePool, that is within its template.
pub static NODE_PARENTS: [(Parent, &[&str]); 2] = [
    (
        Parent::InTemplate("spec"),
        &["taints", "startupTaints", "requirements"],
    ),
    (Parent::InTemplate("metadata"), &["labels"]),
];
