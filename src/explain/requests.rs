//! Describes a pod's requests: how much, by which containers, and in which field.

use crate::{
    diagnostic::FieldPath,
    model::{self, CPU, PODS, PodSpec, ResourceList, format_amount},
    text,
};

const SHARES_SHOWN: usize = 5;

/// `4 CPU`, `2Gi memory`, `1 nvidia.com/gpu`.
pub fn amount_of(resource: &str, amount: i64) -> String {
    if resource == PODS {
        "a pod slot".into()
    } else {
        format!("{} {}", format_amount(resource, amount), noun(resource))
    }
}

/// A resource, as a message names it.
pub fn noun(resource: &str) -> String {
    if resource == CPU {
        "CPU".into()
    } else {
        text::clip(resource, 120).into()
    }
}

/// One addend of a pod's total request.
struct RequestPart {
    label: String,
    amount: i64,
}

/// How the total comes about, such as `app 2 + proxy 500m`. `None` if it is
/// simply one container's request.
pub fn breakdown(spec: &PodSpec, resource: &str) -> Option<String> {
    let overhead = amount_in(&spec.overhead, resource);
    let running = running_shares(spec, resource);
    let mut shares = if let Some(share) = pod_level_share(spec, resource) {
        vec![share]
    } else if let Some(shares) = init_container_shares(spec, resource, &running) {
        shares
    } else if running.len() == 1 && overhead.is_none() {
        return None;
    } else {
        running
    };
    if let Some(amount) = overhead {
        shares.push(RequestPart {
            label: "overhead".into(),
            amount,
        });
    }
    if shares.is_empty() {
        return None;
    }

    let mut shown = Vec::new();
    for share in shares.iter().take(SHARES_SHOWN) {
        let amount = format_amount(resource, share.amount);
        shown.push(format!("{} {amount}", text::clip(&share.label, 100)));
    }
    if shares.len() > SHARES_SHOWN {
        shown.push(format!("{} more", shares.len() - SHARES_SHOWN));
    }
    Some(shown.join(" + "))
}

/// `None` unless the list has more than 0 of the resource.
fn amount_in(list: &ResourceList, resource: &str) -> Option<i64> {
    let amount = model::amount(resource, *list.get(resource)?);
    if amount > 0 { Some(amount) } else { None }
}

fn running_shares(spec: &PodSpec, resource: &str) -> Vec<RequestPart> {
    let mut shares = Vec::new();
    for container in spec.running_containers() {
        if let Some(amount) = amount_in(&container.resources.requests, resource) {
            shares.push(RequestPart {
                label: if container.name.is_empty() {
                    "unnamed".into()
                } else {
                    container.name.to_string()
                },
                amount,
            });
        }
    }
    shares
}

/// A pod-level request replaces those of the containers.
fn pod_level_share(spec: &PodSpec, resource: &str) -> Option<RequestPart> {
    if !model::is_pod_level(resource) {
        return None;
    }
    Some(RequestPart {
        label: "pod-level request".into(),
        amount: amount_in(&spec.resources.requests, resource)?,
    })
}

/// The init container at the peak of initialisation, and the sidecars that run beside it, if that
/// exceeds what the running containers request.
fn init_container_shares(
    spec: &PodSpec,
    resource: &str,
    running: &[RequestPart],
) -> Option<Vec<RequestPart>> {
    let peak = amount_in(&spec.container_requests(), resource)?;
    let while_running = running
        .iter()
        .map(|share| share.amount)
        .fold(0, i64::saturating_add);
    if peak <= while_running {
        return None;
    }
    let mut shares = Vec::new();
    let mut of_sidecars = 0_i64;
    for container in &spec.init_containers {
        let Some(amount) = amount_in(&container.resources.requests, resource) else {
            continue;
        };
        let name = &container.name;
        if container.sidecar {
            shares.push(RequestPart {
                label: format!("sidecar {name}"),
                amount,
            });
            of_sidecars = of_sidecars.saturating_add(amount);
        } else if of_sidecars.saturating_add(amount) >= peak {
            shares.insert(
                0,
                RequestPart {
                    label: format!("while init container {name} runs,"),
                    amount,
                },
            );
            return Some(shares);
        }
    }
    None
}

/// The field of the largest request for a resource. Of equal requests it is the
/// first, and a container's rather than an init container's.
pub fn field_of_largest(spec: &PodSpec, resource: &str) -> FieldPath {
    if spec.resources.requests.contains_key(resource) {
        return FieldPath::of("spec.resources.requests").key(resource);
    }
    let lists = [
        ("spec.containers", &spec.containers),
        ("spec.initContainers", &spec.init_containers),
    ];
    let mut largest = None;
    for (list, containers) in lists {
        for (index, container) in containers.iter().enumerate() {
            if let Some(quantity) = container.resources.requests.get(resource)
                && largest.is_none_or(|(largest, _, _)| quantity > largest)
            {
                largest = Some((quantity, list, index));
            }
        }
    }
    let Some((_, list, index)) = largest else {
        return FieldPath::of("spec");
    };
    FieldPath::of(list)
        .index(index)
        .field("resources.requests")
        .key(resource)
}
