//! The objects of dynamic resource allocation.

use serde_json::{Value, json};

use super::objects::*;

const API: &str = "resource.k8s.io/v1";

/// The driver whose devices a class of this name selects.
pub fn driver(class: &str) -> String {
    format!("{class}.example.com")
}

/// `A.` and `C.` stand for the attributes and the capacities of a GPU.
pub fn selecting(expression: &str) -> Value {
    let expression = expression
        .replace("A.", "device.attributes['gpu.example.com'].")
        .replace("C.", "device.capacity['gpu.example.com'].");
    json!({"selectors": [{"cel": {"expression": expression}}]})
}

pub fn device_class(name: &str) -> Value {
    let selectors = selecting(&format!("device.driver == '{}'", driver(name)));
    object(API, "DeviceClass", name).spec(selectors)
}

/// GPUs of one model, which alternate between two NUMA nodes.
pub fn gpus(model: &str, count: usize) -> Vec<Value> {
    let gpu = |number: usize| {
        json!({
            "name": format!("d{number}"),
            "attributes": {"model": {"string": model}, "numa": {"int": number % 2}},
            "capacity": {"memory": {"value": "80Gi"}},
        })
    };
    (0..count).map(gpu).collect()
}

/// A whole pool on one node, which is named after the node.
pub fn slice(class: &str, node: &str, devices: &[Value]) -> Value {
    object(API, "ResourceSlice", &format!("{node}-{class}")).spec(json!({
        "driver": driver(class),
        "nodeName": node,
        "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
        "devices": devices,
    }))
}

/// A request for so many devices of a class, with more fields.
pub fn request(name: &str, class: &str, count: usize, more: Value) -> Value {
    let exactly = json!({"deviceClassName": class, "count": count});
    let more = if more.is_null() { json!({}) } else { more };
    json!({"name": name, "exactly": exactly.with(more)})
}

/// `devices` holds the requests and the constraints.
pub fn resource_claim(name: &str, devices: &Value) -> Value {
    object(API, "ResourceClaim", name)
        .within("default")
        .spec(json!({"devices": devices}))
}

pub fn claim_template(name: &str, devices: &Value) -> Value {
    object(API, "ResourceClaimTemplate", name)
        .within("default")
        .spec(json!({"spec": {"devices": devices}}))
}

/// A claim that holds these devices of the pool on a node.
pub fn holding(name: &str, class: &str, node: &str, devices: &[&str]) -> Value {
    let result =
        |device| json!({"request": "r", "driver": driver(class), "pool": node, "device": device});
    let on_node = json!({"key": "metadata.name", "operator": "In", "values": [node]});
    let requests = json!({"requests": [request("r", class, devices.len(), Value::Null)]});
    resource_claim(name, &requests).with(json!({"status": {"allocation": {
        "devices": {"results": devices.iter().map(result).collect::<Vec<_>>()},
        "nodeSelector": {"nodeSelectorTerms": [{"matchFields": [on_node]}]},
    }}}))
}

/// The part of a pod's spec that uses a claim or a template.
pub fn claiming(object: &Value) -> Value {
    let field = match object["kind"].as_str() {
        Some("ResourceClaim") => "resourceClaimName",
        _ => "resourceClaimTemplateName",
    };
    json!({"resourceClaims": [{"name": "devices", field: object["metadata"]["name"]}]})
}
