//! A pair that someone else keeps: cert-manager, or the user.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use super::{Pair, Serving, TlsError};
use crate::cluster::now;

/// A mounted Secret changes by a swap of symlinks, which a watch on the files would miss.
const PERIOD: Duration = Duration::from_secs(1);

pub struct Files {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Files {
    pub fn load(&self, serving: &Serving) -> Result<(), TlsError> {
        let read = |path: &PathBuf| {
            fs::read(path)
                .map_err(|error| TlsError(format!("{}: cannot read it: {error}", path.display())))
        };
        let pair = Pair::parse(&read(&self.certificate)?, &read(&self.key)?, now());
        serving.set(pair.map_err(|why| {
            TlsError(format!(
                "{} and {}: {why}",
                self.certificate.display(),
                self.key.display()
            ))
        })?);
        Ok(())
    }

    pub async fn follow(self, serving: Arc<Serving>) {
        let mut reported = None;
        loop {
            tokio::time::sleep(PERIOD).await;
            let error = self.load(&serving).err().map(|error| error.0);
            if error.is_some() && error != reported {
                tracing::error!(error, "kept the last good certificate");
            }
            reported = error;
        }
    }
}
