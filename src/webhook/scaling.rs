//! The review of a request that scales a workload. It is never denied.

use super::review::AdmissionRequest;
use crate::{
    config::Config,
    explain::advice::Scaler,
    model::{Kind, Owner, ScaleTarget, WorkloadKind},
    wire::{
        self,
        scale::{HorizontalPodAutoscaler, Scale},
    },
    work::Limit,
};

/// What the request asks for, if it is about an autoscaler or the `scale` subresource.
pub fn requested(request: &AdmissionRequest<'_>, config: &Config) -> Option<(ScaleTarget, Scaler)> {
    let autoscaler = Kind::HorizontalPodAutoscaler;
    let read = || {
        let json = request.object()?.get();
        match request.sub_resource.as_deref().unwrap_or_default() {
            "" if request.kind.kind == autoscaler.name()
                && request.kind.group == autoscaler.group() =>
            {
                let autoscaler: HorizontalPodAutoscaler = wire::decode(json).ok()?;
                Some((autoscaler.into_target()?, Scaler::Autoscaler))
            }
            "scale" => Some((of_subresource(request, json, config)?, Scaler::Subresource)),
            _ => None,
        }
    };
    Limit::FULL.run(read).ok()?
}

fn of_subresource(
    request: &AdmissionRequest<'_>,
    json: &str,
    config: &Config,
) -> Option<ScaleTarget> {
    let scaled = request.resource()?;
    let mut kinds = WorkloadKind::all_built_in().chain(config.custom_kinds());
    let kind = kinds.find(|kind| {
        kind.group() == scaled.group && kind.spellings().any(|name| name == scaled.resource)
    })?;
    let replicas = wire::decode::<Scale>(json).ok()?.spec?.replicas?;
    Some(ScaleTarget {
        workload: Owner {
            kind: kind.name().into(),
            name: wire::metadata_of(json).ok()?.name,
        },
        replicas,
        min_replicas: replicas,
    })
}
