//! Taints and tolerations in the configuration.
//!
//! They are decoded with the API's shapes, which skip unknown keys. The configuration must refuse
//! those, so the structs here check the keys in a first pass. They also give the schema.

use schemars::JsonSchema;
use strum::VariantNames;

use crate::{
    model::Effect,
    wire::{DecodeError, decode, shapes},
};

shapes! {
    /// The places in the file that hold taints or tolerations.
    struct TaintsAndTolerations {
        pools: Vec<PoolTaints>,
        added_tolerations: Vec<StrictToleration>,
    }

    struct PoolTaints {
        taints: Vec<StrictTaint>,
    }

    #[derive(JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct StrictTaint {
        #[schemars(required)]
        key: String,
        value: String,
        #[schemars(required, extend("enum" = Effect::VARIANTS))]
        effect: String,
    }

    #[derive(JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct StrictToleration {
        key: String,
        #[schemars(extend("enum" = ["Equal", "Exists", "Gt", "Lt"]))]
        operator: String,
        value: String,
        #[schemars(extend("enum" = toleration_effects()))]
        effect: String,
        toleration_seconds: i64,
    }
}

/// A toleration's effect may also be empty, which matches every effect.
fn toleration_effects() -> Vec<&'static str> {
    [Effect::VARIANTS, &[""]].concat()
}

/// Fails if a taint or a toleration in the file has an unknown key.
pub fn deny_unknown_keys(json: &str) -> Result<(), DecodeError> {
    decode::<TaintsAndTolerations>(json)?;
    Ok(())
}
