//! A certificate from files, which the user or cert-manager renews.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use super::{CertKeyPair, ServingCertificate, TlsError};
use crate::cluster::now;

/// The files are polled. A mounted Secret changes by a swap of symlinks, which a watch on the files
/// would miss.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The paths of a PEM certificate chain and its private key.
#[derive(Clone)]
pub struct CertificateFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl CertificateFiles {
    /// Reads both files, and serves their certificate if it is valid.
    pub fn load(&self, serving: &ServingCertificate) -> Result<(), TlsError> {
        let certificate = read(&self.certificate)?;
        let key = read(&self.key)?;
        match CertKeyPair::parse(&certificate, &key, now()) {
            Ok(pair) => {
                serving.set(pair);
                Ok(())
            }
            Err(reason) => Err(TlsError::InvalidPair {
                certificate: self.certificate.clone(),
                key: self.key.clone(),
                reason,
            }),
        }
    }

    /// Reloads the files for as long as the process runs. An error that repeats is logged once.
    pub async fn keep_reloading(self, serving: Arc<ServingCertificate>) {
        let mut last_error = None;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let error = self.load(&serving).err().map(|error| error.to_string());
            if error.is_some() && error != last_error {
                tracing::error!(error, "kept the last good certificate");
            }
            last_error = error;
        }
    }
}

fn read(path: &Path) -> Result<Vec<u8>, TlsError> {
    fs::read(path).map_err(|error| TlsError::Read {
        path: path.into(),
        error,
    })
}
