//! The AdmissionReview. Of the objects in it, only what berth reads is parsed, and none is written back.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{model::Name, render::admission, wire};

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a map")]
pub struct Request<'a, Object = &'a RawValue> {
    pub uid: Name,
    pub kind: GroupKind,
    pub sub_resource: Option<Name>,
    pub namespace: Option<Name>,
    pub operation: Name,
    pub dry_run: Option<bool>,
    object: Option<Object>,
    #[serde(borrow)]
    pub old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(expecting = "a map")]
pub struct GroupKind {
    #[serde(default)]
    pub group: Name,
    pub kind: Name,
}

impl<'a, Object: Deserialize<'a>> Request<'a, Object> {
    /// Fails with why the body is not a review.
    pub fn decode(body: &'a [u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", expecting = "a map")]
        #[serde(bound = "Object: Deserialize<'de>")]
        struct Review<'a, Object> {
            api_version: Name,
            kind: Name,
            #[serde(borrow)]
            request: Request<'a, Object>,
        }
        let body = str::from_utf8(body).map_err(|error| error.to_string())?;
        let Review { api_version, kind, request } = wire::decode(body).map_err(|error| error.to_string())?;
        if api_version != API_VERSION || kind != KIND {
            return Err(format!("apiVersion and kind must be {API_VERSION} and {KIND}"));
        }
        if request.object.is_none() && matches!(request.operation.as_str(), "CREATE" | "UPDATE") {
            return Err("request.object is missing".into());
        }
        Ok(request)
    }
}

impl<Object> Request<'_, Object> {
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().filter(|namespace| !namespace.is_empty()).unwrap_or("default")
    }

    /// The object, unless the request is about a subresource or is none of `operations`.
    pub fn take_object(&mut self, operations: &[&str]) -> Option<Object> {
        let whole = self.sub_resource.as_ref().is_none_or(Name::is_empty);
        self.object.take().filter(|_| whole && operations.contains(&self.operation.as_str()))
    }
}

/// By default: allowed, unchanged and without a word.
#[derive(Default)]
pub struct Answer {
    pub denial: Option<String>,
    pub patch: Option<Vec<u8>>,
    pub warnings: Vec<String>,
}

impl Answer {
    pub fn encode(&self, uid: &str) -> Vec<u8> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Review<'a> {
            api_version: &'a str,
            kind: &'a str,
            response: Response<'a>,
        }
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Response<'a> {
            uid: &'a str,
            allowed: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            status: Option<Status<'a>>,
            #[serde(skip_serializing_if = "Option::is_none")]
            patch_type: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            patch: Option<String>,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            warnings: Vec<String>,
        }
        #[derive(Serialize)]
        struct Status<'a> {
            code: u16,
            reason: &'a str,
            message: &'a str,
        }
        let response = Response {
            uid,
            allowed: self.denial.is_none(),
            status: self.denial.as_ref().map(|message| Status { code: 403, reason: "Forbidden", message }),
            patch_type: self.patch.as_ref().map(|_| "JSONPatch"),
            patch: self.patch.as_ref().map(|patch| BASE64_STANDARD.encode(patch)),
            warnings: admission::warnings(&self.warnings),
        };
        let mut body = Vec::with_capacity(512 + response.patch.as_ref().map_or(0, String::len));
        wire::write(&mut body, &Review { api_version: API_VERSION, kind: KIND, response });
        body
    }
}
