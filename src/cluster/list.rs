//! From a list to the view.

use super::{Api, ApiError, View, discovery::Collection, indexer::Update, now, pager::Listed};
use crate::{
    index::SyncError,
    model::{Detail, Entry, Kind, Object, ObjectKey},
    wire::{self, Header},
};

/// Each update wakes the indexer.
const OBJECTS_AN_UPDATE: usize = 200;

/// Returns where to watch from, or `None` if the cluster does not have this kind.
pub async fn list_into(
    api: &Api,
    kind: Kind,
    detail: Detail,
    view: &View,
) -> Result<Option<(Collection, String)>, ApiError> {
    let (mut objects, mut has_begun) = (Vec::new(), false);
    let listed = api.list(kind, |_, listed| match listed {
        Listed::Start => {
            (objects, has_begun) = (Vec::new(), true);
            view.update(kind, Update::ListBegins);
        }
        Listed::Item(json) => {
            objects.extend(decode(kind, json, detail));
            if objects.len() == OBJECTS_AN_UPDATE {
                view.update(kind, Update::Objects(std::mem::take(&mut objects)));
            }
        }
    });
    let listed = listed.await?;
    if !has_begun {
        view.update(kind, Update::ListBegins);
    }
    if kind == Kind::NodePool {
        let (key, json) = crate::cluster::decode::karpenter_definition();
        let sign = listed
            .as_ref()
            .and_then(|_| crate::cluster::decode::entry(&key, json, detail).ok());
        objects.push((key, sign.unwrap_or_default()));
    }
    view.update(kind, Update::Objects(objects));
    view.update(kind, Update::ListEnds);
    Ok(listed)
}

pub fn mark_forbidden(kind: Kind, view: &View) {
    view.update(kind, Update::SyncError(SyncError::Forbidden, now()));
}

pub fn key_of(kind: Kind, json: &str) -> Option<ObjectKey> {
    Some(
        wire::decode::<Header<'_>>(json)
            .ok()?
            .metadata?
            .key(kind, ""),
    )
}

pub(super) fn decode(kind: Kind, json: &str, detail: Detail) -> Option<(ObjectKey, Entry)> {
    let key = key_of(kind, json)?;
    let entry = crate::cluster::decode::entry(&key, json, detail).unwrap_or_else(|error| {
        tracing::warn!(kind = kind.name(), namespace = %key.namespace, name = %key.name, %error, "left out an object");
        Object::Unreadable.into()
    });
    Some((key, entry))
}
