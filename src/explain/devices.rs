//! Words a shortage of devices: what the scheduler reports as "cannot allocate all claims".

use std::collections::BTreeMap;

use super::{Diagnosis, never, requests};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    index::NodeSet,
    model::{Attribute, ClaimSource, DeviceConstraint, Name, QualifiedName, ResourceClaim, Taint},
    scheduler::devices::{self, Allocator, Availability, ClaimOrigin, Doubt, Lack, Shortage},
    text,
};

const VALUES_SHOWN: usize = 5;

/// Why none of `nodes` has the devices. It is `None` if finding that out takes too much work.
pub fn explain(
    diagnosis: &Diagnosis<'_>,
    nodes: &NodeSet,
    availability: Availability,
) -> Option<Diagnostic> {
    let context = diagnosis.fit.context;
    let find = || Allocator::new(context).ok()?.shortage(nodes, availability);
    let shortage = devices::LIMIT.run(find).ok()??;

    let (mut message, fix) = describe(&shortage, availability);
    let is_about_one_request =
        !matches!(shortage.lack, Lack::Together(_) | Lack::Constraint { .. });
    if shortage.other_alternatives > 0 && is_about_one_request {
        message = format!("no alternative can be met; for the first, {message}");
    }
    let diagnostic = never::error(message).with_fix(fix);
    Some(match shortage.claim {
        ClaimOrigin::ExtendedResources => {
            let (resource, class) = (shortage.request, text::clip(&shortage.class, 63));
            diagnostic
                .at(requests::field_of_largest(&context.pod.spec, resource))
                .with_note(format!("DeviceClass {class} provides {resource}."))
        }
        claim @ ClaimOrigin::Listed(..) if !is_about_one_request => diagnostic.at(field_of(claim)),
        claim @ ClaimOrigin::Listed(..) => {
            let request = text::quoted(shortage.request);
            let note = format!("That is request {request} of {}.", name_of(claim));
            diagnostic.at(field_of(claim)).with_note(note)
        }
    })
}

pub fn field_of(claim: ClaimOrigin<'_>) -> FieldPath {
    match claim {
        ClaimOrigin::Listed(position, _) => FieldPath::of("spec.resourceClaims").index(position),
        ClaimOrigin::ExtendedResources => FieldPath::of("spec.containers"),
    }
}

pub fn name_of(claim: ClaimOrigin<'_>) -> String {
    match claim {
        ClaimOrigin::Listed(_, ClaimSource::Shared(name)) => {
            format!("ResourceClaim {}", text::clip(name, 63))
        }
        ClaimOrigin::Listed(_, ClaimSource::Template(name)) => {
            format!("ResourceClaimTemplate {}", text::clip(name, 63))
        }
        ClaimOrigin::ExtendedResources => "the claim for its extended resources".into(),
    }
}

/// A clause that says why berth cannot tell whether the pod gets its devices.
pub fn describe_doubt(doubt: &Doubt) -> String {
    match doubt {
        Doubt::Unseen(kind) => format!("berth could not read all the {}", kind.resource()),
        Doubt::OldVersion => "berth allocates devices only from Kubernetes 1.34 on".into(),
        Doubt::NamedNode => "no scheduler allocates the claims of a pod that names its node".into(),
        Doubt::UnknownField(field) => {
            format!(
                "berth does not understand {} in a resource claim",
                text::quoted(field)
            )
        }
        Doubt::FeatureGate(gate) => format!("its devices depend on the feature gate {gate}"),
        Doubt::Expression(text) => {
            format!(
                "berth cannot evaluate the device selector {}",
                text::quoted(text)
            )
        }
        Doubt::TooCostly => {
            "the search for its devices takes more work than berth's limit allows".into()
        }
    }
}

fn describe(shortage: &Shortage<'_>, availability: Availability) -> (String, Option<Fix>) {
    let class = text::clip(&shortage.class, 63);
    let is_now = availability == Availability::Now;
    let devices = if is_now { "free devices" } else { "devices" };
    let message = match &shortage.lack {
        Lack::Name { missing, known } => return describe_missing_name(&class, missing, known),
        Lack::Match {
            expression,
            wanted,
            values,
        } => {
            return describe_mismatch(&class, expression, wanted.as_ref(), values.as_ref());
        }
        Lack::Untainted {
            matching,
            tainted,
            taint,
        } => {
            return describe_taint(&class, *matching, *tainted, taint);
        }
        Lack::Class => format!("there is no {class} device"),
        Lack::Capacity { name, requested } => {
            format!(
                "no {class} device that matches can give {requested} of {}",
                text::clip(name, 63)
            )
        }
        Lack::Count { needed, most } => {
            format!(
                "too few {class} devices match: it needs {needed} on one node, and the most is {most}"
            )
        }
        Lack::Free {
            needed,
            matching,
            in_use,
        } => {
            let needed = match needed {
                Some(1) => format!("1 {class} device"),
                Some(count) => format!("{count} {class} devices on one node"),
                None => format!("all the {class} devices of a node"),
            };
            format!(
                "it needs {needed}, and {} in use",
                part_of(*in_use, *matching, ["is", "are"])
            )
        }
        Lack::Limit(count) => {
            let most = ResourceClaim::MAX_DEVICES;
            format!("it needs {count} {class} devices, and a claim may have at most {most}")
        }
        Lack::Share { name, requested } => {
            format!(
                "no {class} device that matches has {requested} of {} left",
                text::clip(name, 63)
            )
        }
        Lack::Constraint {
            rule,
            are_partitions,
            count,
        } => {
            let unmet = describe_constraint(rule, devices, *count);
            if *are_partitions {
                format!("{unmet} without overlapping")
            } else {
                unmet
            }
        }
        Lack::Counters if is_now => {
            format!(
                "the free {class} devices that match are partitions, which overlap others that are in use or needed"
            )
        }
        Lack::Counters => {
            format!(
                "the {class} devices that match are partitions, and too few can be used at once"
            )
        }
        Lack::Together(requests) => {
            let requests = requests.iter().map(|(count, class)| match count {
                Some(count) => format!("{count} {}", text::clip(class, 63)),
                None => format!("every {}", text::clip(class, 63)),
            });
            format!(
                "no node has {devices} for all its requests at once: {}",
                text::some_of(requests, 4)
            )
        }
    };
    (message, None)
}

/// Such as "all 6 that match are", with one of two forms of the verb.
fn part_of(part: usize, whole: usize, [singular, plural]: [&str; 2]) -> String {
    let verb = if part == 1 { singular } else { plural };
    match whole {
        1 if part == 1 => format!("the only one that matches {verb}"),
        _ if part == whole => format!("all {whole} that match {verb}"),
        _ => format!("{part} of the {whole} that match {verb}"),
    }
}

fn describe_missing_name(class: &str, missing: &Name, known: &[Name]) -> (String, Option<Fix>) {
    let (domain, name) = QualifiedName::split(missing, "");
    if known.contains(missing) {
        let fix = Fix::Inline(
            "attributes are in device.attributes, and capacities in device.capacity".into(),
        );
        return (
            format!(
                "no {class} device has {} where it is read from",
                text::quoted(name)
            ),
            Some(fix),
        );
    }
    let parts = || known.iter().map(|known| QualifiedName::split(known, ""));
    let in_domain = parts()
        .filter(|(other, _)| *other == domain)
        .map(|(_, name)| name);
    let in_domain: Vec<_> = in_domain.collect();
    if in_domain.is_empty() {
        let elsewhere = known
            .iter()
            .find(|known| QualifiedName::split(known, "").1 == name);
        let fix = elsewhere.map(|known| Fix::DidYouMean(known.to_string()));
        return (
            format!("no {class} device has {}", text::quoted(missing)),
            fix,
        );
    }
    let message = format!("no {class} device has {}", text::quoted(name));
    if let Some(fix) = Fix::nearest(name, in_domain.iter().copied()) {
        return (message, Some(fix));
    }
    let names = text::some_of(in_domain.iter(), VALUES_SHOWN);
    (format!("{message}; they have {names}"), None)
}

fn describe_mismatch(
    class: &str,
    expression: &str,
    wanted: Option<&Attribute>,
    values: Option<&(Name, BTreeMap<String, usize>)>,
) -> (String, Option<Fix>) {
    let unmatched = || format!("no {class} device matches {}", text::clip(expression, 110));
    let Some((name, counts)) = values else {
        return (unmatched(), None);
    };
    let problem = match wanted {
        Some(Attribute::String(text)) => {
            format!("no {class} device has {name} {}", text::quoted(text))
        }
        Some(value) => format!("no {class} device has {name} {value}"),
        None => unmatched(),
    };
    let plural = if name == "model" {
        "models".into()
    } else {
        format!("values of {name}")
    };
    let fix = wanted
        .filter(|wanted| counts.contains_key(&wanted.to_string()))
        .map(fix_for_type);
    let counts = counts
        .iter()
        .map(|(value, count)| format!("{value} ({count})"));
    (
        format!(
            "{problem}; {plural} here: {}",
            text::some_of(counts, VALUES_SHOWN)
        ),
        fix,
    )
}

/// For a constant that reads like a device's value, but is of another type.
fn fix_for_type(wanted: &Attribute) -> Fix {
    Fix::Inline(match wanted {
        Attribute::String(text) if text.contains('.') => {
            format!("that is a version, so write semver('{text}')")
        }
        Attribute::String(_) => "that is no string, so leave out the quotes".into(),
        _ => "that is a string, so put it in quotes".into(),
    })
}

fn describe_taint(
    class: &str,
    matching: usize,
    tainted: usize,
    taint: &Taint,
) -> (String, Option<Fix>) {
    let subject = part_of(tainted, matching, ["has", "have"]);
    let message = format!(
        "of the {class} devices, {subject} taint {taint}, which the claim does not tolerate"
    );
    let fix = format!(
        "If it belongs there, add to the request: tolerations: [{{key: {}, operator: Exists}}]",
        taint.key
    );
    (message, Some(Fix::Line(fix)))
}

fn describe_constraint(rule: &DeviceConstraint, devices: &str, count: Option<usize>) -> String {
    let attribute = text::clip(&rule.attribute.0, 100);
    let subject = match count {
        Some(count) => format!("of the {devices} that match, no {count}"),
        None => format!("on no node do all the {devices} that match"),
    };
    let name = rule.attribute.short().to_ascii_lowercase();
    match name.as_str() {
        _ if rule.is_distinct => format!("{subject} all differ in {attribute}"),
        "numa" | "numanode" | "numanodeid" => format!("{subject} share a NUMA node ({attribute})"),
        "pcieroot" => format!("{subject} share a PCIe root ({attribute})"),
        _ => format!("{subject} have the same {attribute}"),
    }
}
