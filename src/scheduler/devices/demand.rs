//! What a pod asks for: its claims, looked up, with their classes and compiled selectors.

use std::{borrow::Cow, sync::Arc};

use super::{expression::Expression, ledger::Ledger};
use crate::{
    index::NodeId,
    model::{
        Allocation, ClaimSource, DeviceClass, DeviceConstraint, ExactRequest, Feature, Kind, Name,
        PodResourceClaim, ResourceClaim,
    },
    scheduler::FilterContext,
};

const ADMIN_ACCESS_LABEL: &str = "resource.kubernetes.io/admin-access";

/// Everything that one pod needs of dynamic resource allocation.
#[derive(Clone, Default)]
pub struct Demand<'a> {
    /// The requests of the claims that are yet to be allocated. Those of a claim are consecutive.
    pub(super) requests: Vec<Request<'a>>,
    pub(super) constraints: Vec<(ClaimOrigin<'a>, &'a DeviceConstraint)>,
    /// The claims that have their devices already.
    pub allocated: Vec<(ClaimOrigin<'a>, &'a Allocation)>,
    /// The first claim that keeps the pod off every node for now.
    pub unready: Option<UnreadyClaim<'a>>,
}

/// Which of a pod's claims is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimOrigin<'a> {
    /// An item of `spec.resourceClaims`, with its position.
    Listed(usize, &'a ClaimSource),
    /// The claim that the scheduler makes for the extended resources that classes provide.
    ExtendedResources,
}

/// One request of a claim.
#[derive(Clone)]
pub(super) struct Request<'a> {
    pub claim: ClaimOrigin<'a>,
    /// For an extended resource, the name of that resource.
    pub name: &'a Name,
    pub alternatives: Vec<Alternative<'a>>,
}

/// One way to meet a request.
#[derive(Clone)]
pub(super) struct Alternative<'a> {
    pub spec: Cow<'a, ExactRequest>,
    pub class_selectors: Vec<Arc<Expression>>,
    pub selectors: Vec<Arc<Expression>>,
}

/// A claim for which the scheduler would not even look at the nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct UnreadyClaim<'a> {
    pub claim: ClaimOrigin<'a>,
    pub problem: ClaimProblem,
}

/// What a claim waits for.
#[derive(Clone, Debug, PartialEq)]
pub enum ClaimProblem {
    Missing,
    Deleting,
    /// It asks for admin access in a namespace that lacks the label for it.
    AdminAccessRefused,
    /// As many pods share it as may.
    FullyReserved,
    /// `request` may be `REQUEST/ALTERNATIVE`.
    MissingClass {
        request: String,
        class: Name,
    },
}

/// Why berth cannot tell whether a pod gets its devices.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// The view may lack objects of this kind.
    Unseen(Kind),
    OldVersion,
    NamedNode,
    UnknownField(Name),
    /// It needs this feature gate, which the version does not have on by default.
    FeatureGate(&'static str),
    Expression(Name),
    TooCostly,
}

/// Whether a class provides a resource on a node, as it does if no device plugin there has any.
pub fn is_left_to_a_class(context: FilterContext<'_>, resource: &str, node: NodeId) -> bool {
    context.cluster.objects.class_providing(resource).is_some() && lacks(context, resource, node)
}

fn lacks(context: FilterContext<'_>, resource: &str, node: NodeId) -> bool {
    context.nodes().resource(resource).allocatable.get(node) <= 0
}

impl<'a> Demand<'a> {
    /// Whether the pod has a claim, or requests a resource that a class provides.
    pub fn exists(context: FilterContext<'_>) -> bool {
        !context.pod.spec.resource_claims.is_empty() || provided_resources(context).next().is_some()
    }

    pub(super) fn of(context: FilterContext<'a>, ledger: &Ledger<'a>) -> Result<Self, Doubt> {
        check_view(context)?;
        let mut demand = Self::default();
        let items = &context.pod.spec.resource_claims;
        for (position, item) in items.iter().enumerate() {
            let Some(source) = &item.source else {
                return Err(Doubt::UnknownField(item.name.clone()));
            };
            let is_repeated = matches!(source, ClaimSource::Shared(_))
                && items
                    .iter()
                    .take(position)
                    .any(|other| other.source == item.source);
            if !is_repeated {
                demand.add_claim(context, ledger, position, item, source)?;
            }
        }
        demand.add_extended_resources(context)?;
        if context.bypasses_scheduler() && demand.allocated.len() < items.len() {
            return Err(Doubt::NamedNode);
        }
        Ok(demand)
    }

    fn add_claim(
        &mut self,
        context: FilterContext<'a>,
        ledger: &Ledger<'a>,
        position: usize,
        item: &PodResourceClaim,
        source: &'a ClaimSource,
    ) -> Result<(), Doubt> {
        let origin = ClaimOrigin::Listed(position, source);
        let Some((stored_name, claim)) = look_up(context, item, source)? else {
            self.note(origin, ClaimProblem::Missing);
            return Ok(());
        };
        if claim.deleting {
            self.note(origin, ClaimProblem::Deleting);
        }
        if let Some(name) = stored_name
            && let Some(allocation) = ledger.allocation_of(name, claim)
        {
            if ledger.other_consumers_of(name, claim) >= ResourceClaim::MAX_CONSUMERS {
                self.note(origin, ClaimProblem::FullyReserved);
            }
            self.allocated.push((origin, allocation));
            return Ok(());
        }

        check_fields(context, claim)?;
        let is_admitted = stored_name.is_some() && claim.is_stored;
        if !is_admitted && is_refused_admin_access(context, claim) {
            self.note(origin, ClaimProblem::AdminAccessRefused);
        }
        for request in &claim.requests {
            let specs = request.alternatives.iter().map(Cow::Borrowed);
            self.add_request(context, origin, &request.name, specs);
        }
        let constraints = claim.constraints.iter();
        self.constraints
            .extend(constraints.map(|constraint| (origin, constraint)));
        Ok(())
    }

    fn add_extended_resources(&mut self, context: FilterContext<'a>) -> Result<(), Doubt> {
        for (resource, amount, class) in provided_resources(context) {
            let mut classes = context.cluster.objects.device_classes();
            let is_on = may_assume(context, Feature::ExtendedResourcesByClass)
                || classes.any(|(_, class)| class.is_stored && class.extended_resource.is_some());
            let mut nodes = context.nodes().all().iter();
            if !is_on && nodes.any(|node| lacks(context, resource, node)) {
                return Err(Doubt::FeatureGate("DRAExtendedResource"));
            }
            let spec = ExactRequest {
                class,
                count: Some(usize::try_from(amount).unwrap_or(usize::MAX)),
                ..ExactRequest::default()
            };
            let specs = [Cow::Owned(spec)].into_iter();
            self.add_request(context, ClaimOrigin::ExtendedResources, resource, specs);
        }
        Ok(())
    }

    fn add_request(
        &mut self,
        context: FilterContext<'a>,
        claim: ClaimOrigin<'a>,
        name: &'a Name,
        specs: impl Iterator<Item = Cow<'a, ExactRequest>>,
    ) {
        let mut alternatives = Vec::new();
        for spec in specs {
            if let Some(class) = context.cluster.objects.device_class(&spec.class) {
                alternatives.push(Alternative::new(spec, class));
                continue;
            }
            let request = match &spec.name {
                Some(alternative) => format!("{name}/{alternative}"),
                None => name.to_string(),
            };
            let class = spec.class.clone();
            self.note(claim, ClaimProblem::MissingClass { request, class });
        }
        self.requests.push(Request {
            claim,
            name,
            alternatives,
        });
    }

    fn note(&mut self, claim: ClaimOrigin<'a>, problem: ClaimProblem) {
        self.unready.get_or_insert(UnreadyClaim { claim, problem });
    }

    /// Every selector of every alternative, and of its class.
    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let requests = self.requests.iter();
        requests
            .flat_map(|request| &request.alternatives)
            .flat_map(Alternative::expressions)
    }
}

impl Request<'_> {
    /// An extended resource needs no device on a node whose device plugin has it.
    pub fn applies_on(&self, context: FilterContext<'_>, node: NodeId) -> bool {
        self.claim != ClaimOrigin::ExtendedResources || lacks(context, self.name, node)
    }
}

impl<'a> Alternative<'a> {
    fn new(spec: Cow<'a, ExactRequest>, class: &DeviceClass) -> Self {
        Self {
            class_selectors: class.selectors.iter().map(Expression::of).collect(),
            selectors: spec.selectors.iter().map(Expression::of).collect(),
            spec,
        }
    }

    /// The selectors in the order in which the scheduler evaluates them.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let selectors = self.class_selectors.iter().chain(&self.selectors);
        selectors.map(Arc::as_ref)
    }
}

/// Each resource of the pod that a class provides, with the amount and the name of the class.
fn provided_resources(context: FilterContext<'_>) -> impl Iterator<Item = (&Name, i64, Name)> {
    let objects = &context.cluster.objects;
    // The kubelet drops a request for a resource that its node does not list.
    let requests = context.requests.iter();
    let requests = requests.filter(move |_| !context.bypasses_scheduler());
    requests.filter_map(|(name, amount)| Some((name, *amount, objects.class_providing(name)?)))
}

fn check_view(context: FilterContext<'_>) -> Result<(), Doubt> {
    if !context.version().has(Feature::DynamicResources) {
        return Err(Doubt::OldVersion);
    }
    // A tenant's unreadable claim must not put everyone's in doubt.
    let cluster = context.cluster;
    let unreadable = cluster.unreadable().map(|key| key.kind);
    let unreadable = unreadable.filter(|kind| !kind.is_namespaced());
    let mut unseen = cluster
        .sync_errors()
        .map(|(kind, _)| kind)
        .chain(unreadable);
    match unseen.find(|kind| kind.is_for_devices() || *kind == Kind::DeviceClass) {
        Some(kind) => Err(Doubt::Unseen(kind)),
        None => Ok(()),
    }
}

/// A claim with its name, or else the template that it will be made from.
fn look_up<'a>(
    context: FilterContext<'a>,
    item: &PodResourceClaim,
    source: &'a ClaimSource,
) -> Result<Option<(Option<&'a Name>, &'a ResourceClaim)>, Doubt> {
    let pod = &context.pod.metadata;
    let objects = &context.cluster.objects;
    let (kind, name) = match source {
        ClaimSource::Shared(name) => (Kind::ResourceClaim, name),
        ClaimSource::Template(name) => (Kind::ResourceClaimTemplate, name),
    };
    if kind == Kind::ResourceClaimTemplate && pod.is_stored {
        let made_for = Some((pod.name.clone(), item.name.clone()));
        for name in objects.devices().claims_of(&pod.namespace, &pod.name) {
            let claim = objects.resource_claim(Kind::ResourceClaim, &pod.namespace, name);
            if let Some(claim) = claim.filter(|claim| claim.made_for == made_for) {
                return Ok(Some((Some(name), claim)));
            }
        }
    }
    if let Some(claim) = objects.resource_claim(kind, &pod.namespace, name) {
        return Ok(Some(((kind == Kind::ResourceClaim).then_some(name), claim)));
    }
    let mut unreadable = context.cluster.unreadable();
    if unreadable.any(|key| key.kind == kind && key.name == *name) {
        return Err(Doubt::Unseen(kind));
    }
    Ok(None)
}

fn check_fields(context: FilterContext<'_>, claim: &ResourceClaim) -> Result<(), Doubt> {
    if let Some(field) = &claim.unknown_field {
        return Err(Doubt::UnknownField(field.clone()));
    }
    // With the gate off, the API server will drop those fields.
    if !claim.is_stored
        && !may_assume(context, Feature::ConsumableCapacity)
        && claim.uses_consumable_capacity()
    {
        return Err(Doubt::FeatureGate("DRAConsumableCapacity"));
    }
    Ok(())
}

/// Where the version is not known, a field that is used shows that its feature is there.
fn may_assume(context: FilterContext<'_>, feature: Feature) -> bool {
    let version = context.cluster.known_version;
    version.is_none_or(|version| version.has(feature))
}

fn is_refused_admin_access(context: FilterContext<'_>, claim: &ResourceClaim) -> bool {
    let objects = &context.cluster.objects;
    let Some(namespace) = objects.namespace(&context.pod.metadata.namespace) else {
        return false;
    };
    claim.alternatives().any(|exact| exact.has_admin_access)
        && namespace.labels.get(ADMIN_ACCESS_LABEL).map(Name::as_str) != Some("true")
}
