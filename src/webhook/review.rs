//! The AdmissionReview. Of the objects in it, only what berth reads is parsed,
//! and none is written back.

use base64::Engine;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{cluster::dry_run, model::Name, wire};

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";
/// The uid is written back, so it needs a limit. The API server sends 36 bytes.
const MAX_UID_BYTES: usize = 4096;

/// The `request` of a review. By default its object stays unparsed JSON.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a map")]
pub struct AdmissionRequest<'a, Object = &'a RawValue> {
    pub uid: Name,
    pub kind: GroupKind,
    /// Few reviews need it, so it stays unparsed.
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
    pub sub_resource: Option<Name>,
    pub namespace: Option<Name>,
    pub operation: Name,
    pub dry_run: Option<bool>,
    options: Option<RequestOptions>,
    /// Few reviews need it, so it stays unparsed.
    #[serde(borrow)]
    user_info: Option<&'a RawValue>,
    object: Option<Object>,
    #[serde(borrow)]
    pub old_object: Option<&'a RawValue>,
}

/// The `CreateOptions`, `UpdateOptions` or `DeleteOptions` of the request.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a map")]
struct RequestOptions {
    field_manager: Option<Name>,
    propagation_policy: Option<Name>,
    orphan_dependents: Option<bool>,
}

#[derive(Deserialize)]
struct UserInfo {
    username: Name,
}

/// The API group and the kind of the object under review.
#[derive(Deserialize)]
#[serde(expecting = "a map")]
pub struct GroupKind {
    #[serde(default)]
    pub group: Name,
    pub kind: Name,
}

/// The API group and the plural name of the resource under review.
#[derive(Deserialize)]
pub struct GroupResource {
    #[serde(default)]
    pub group: Name,
    pub resource: Name,
}

impl<'a, Object: Deserialize<'a>> AdmissionRequest<'a, Object> {
    /// Fails with why the body is not a review.
    pub fn decode(body: &'a [u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", expecting = "a map")]
        #[serde(bound = "Object: Deserialize<'de>")]
        struct Review<'a, Object> {
            api_version: Name,
            kind: Name,
            #[serde(borrow)]
            request: AdmissionRequest<'a, Object>,
        }
        let body = str::from_utf8(body).map_err(|error| error.to_string())?;
        let Review {
            api_version,
            kind,
            request,
        } = wire::decode(body).map_err(|error| error.to_string())?;
        if api_version != API_VERSION || kind != KIND {
            return Err(format!(
                "apiVersion and kind must be {API_VERSION} and {KIND}"
            ));
        }
        if request.uid.len() > MAX_UID_BYTES {
            return Err(format!("request.uid is over {MAX_UID_BYTES} bytes"));
        }
        if request.object.is_none() && matches!(request.operation.as_str(), "CREATE" | "UPDATE") {
            return Err("request.object is missing".into());
        }
        Ok(request)
    }
}

impl<Object> AdmissionRequest<'_, Object> {
    pub fn namespace(&self) -> &str {
        self.namespace
            .as_deref()
            .filter(|namespace| !namespace.is_empty())
            .unwrap_or("default")
    }

    /// Whether berth itself made the request, to see what becomes of a template's pod. Anyone can
    /// claim that, but only for a dry run, which changes nothing.
    pub fn is_own_dry_run(&self) -> bool {
        let field_manager = self
            .options
            .as_ref()
            .and_then(|options| options.field_manager.as_deref());
        self.dry_run == Some(true) && field_manager == Some(dry_run::FIELD_MANAGER)
    }

    /// Whether a deletion leaves the objects that this one owns.
    pub fn orphans_dependents(&self) -> bool {
        self.options.as_ref().is_some_and(|options| {
            options.propagation_policy.as_deref() == Some("Orphan")
                || options.orphan_dependents == Some(true)
        })
    }

    pub fn username(&self) -> Option<Name> {
        Some(
            wire::decode::<UserInfo>(self.user_info?.get())
                .ok()?
                .username,
        )
    }

    pub fn is_about_subresource(&self) -> bool {
        self.sub_resource
            .as_ref()
            .is_some_and(|name| !name.is_empty())
    }

    pub fn resource(&self) -> Option<GroupResource> {
        wire::decode(self.resource?.get()).ok()
    }

    /// The object, or the subresource of one.
    pub fn object(&self) -> Option<&Object> {
        self.object.as_ref()
    }

    /// The object, unless the request is about a subresource or is none of `operations`.
    pub fn take_object(&mut self, operations: &[&str]) -> Option<Object> {
        if self.is_about_subresource() || !operations.contains(&self.operation.as_str()) {
            return None;
        }
        self.object.take()
    }
}

/// The `response` of a review. The default allows the object, unchanged and with no warning.
#[derive(Default)]
pub struct AdmissionResponse {
    pub denial: Option<String>,
    pub patch: Option<Vec<u8>>,
    pub warnings: Vec<String>,
}

impl AdmissionResponse {
    /// The whole AdmissionReview. It is written by hand, since the patch is most
    /// of it, and base64 needs none of the escaping that serde would look for.
    pub fn encode(&self, uid: &str) -> Vec<u8> {
        let mut body =
            Vec::with_capacity(640 + self.patch.as_ref().map_or(0, |patch| patch.len() * 4 / 3));
        body.extend_from_slice(
            br#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"#,
        );
        wire::write(&mut body, &uid);
        if let Some(message) = &self.denial {
            body.extend_from_slice(
                br#","allowed":false,"status":{"code":403,"reason":"Forbidden","message":"#,
            );
            wire::write(&mut body, message);
            body.push(b'}');
        } else {
            body.extend_from_slice(br#","allowed":true"#);
        }
        if let Some(patch) = &self.patch {
            body.extend_from_slice(br#","patchType":"JSONPatch","patch":""#);
            body.extend_from_slice(base64_engine().encode(patch).as_bytes());
            body.push(b'"');
        }
        if !self.warnings.is_empty() {
            body.extend_from_slice(br#","warnings":"#);
            wire::write(&mut body, &self.warnings);
        }
        body.extend_from_slice(b"}}");
        body
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn base64_engine() -> &'static impl Engine {
    use std::sync::LazyLock;

    use base64::engine::{Simd, general_purpose::PAD};

    static ENGINE: LazyLock<Simd> = LazyLock::new(|| Simd::standard(PAD));
    &*ENGINE
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn base64_engine() -> &'static impl Engine {
    &base64::prelude::BASE64_STANDARD
}
