//! What every shape of a watched kind can do.

use serde::{Serialize, de::DeserializeOwned};

use super::{DecodeError, volume};
use crate::model::{Entry, ObjectKey};

/// The fields of one kind that berth reads. Written out again, they are that object in a snapshot.
pub trait Shape: DeserializeOwned + Serialize {
    fn entry(self, key: &ObjectKey) -> Result<Entry, DecodeError>;

    fn entry_with_record(self, key: &ObjectKey) -> Result<Entry, DecodeError> {
        self.entry(key)
    }
}

/// Of such a kind, there is nothing to read but its record.
impl Shape for volume::Present {
    fn entry(self, _: &ObjectKey) -> Result<Entry, DecodeError> {
        Ok(Entry::default())
    }
}
