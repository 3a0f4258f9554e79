//! Stands in for kube-proxy: each new connection goes to the next replica that is ready.

use std::sync::{Arc, Mutex};

use tokio::{
    net::{TcpListener, TcpStream},
    runtime::Runtime,
};

use super::Server;

pub struct Proxy {
    /// Each replica's address, and that of its probes.
    replicas: Arc<Mutex<Vec<(String, String)>>>,
    _runtime: Runtime,
}

impl Proxy {
    pub fn start(address: &str) -> Self {
        let (runtime, replicas) = (
            Runtime::new().unwrap(),
            Arc::<Mutex<Vec<(String, String)>>>::default(),
        );
        let listener = runtime.block_on(TcpListener::bind(address)).unwrap();
        let known = replicas.clone();
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .unwrap();
        runtime.spawn(async move {
            while let Ok((mut incoming, _)) = listener.accept().await {
                let client = client.clone();
                let candidates = next_in_rotation(&known);
                tokio::spawn(async move {
                    for (address, admin) in candidates {
                        if client
                            .get(format!("http://{admin}/readyz"))
                            .send()
                            .await
                            .is_ok_and(|ready| ready.status().is_success())
                        {
                            let mut outgoing = TcpStream::connect(address).await?;
                            return tokio::io::copy_bidirectional(&mut incoming, &mut outgoing)
                                .await
                                .map(drop);
                        }
                    }
                    Ok(())
                });
            }
        });
        Self {
            replicas,
            _runtime: runtime,
        }
    }

    pub fn add(&self, replica: &Server) {
        self.replicas
            .lock()
            .unwrap()
            .push((replica.address.clone(), replica.admin.clone()));
    }
}

fn next_in_rotation(replicas: &Mutex<Vec<(String, String)>>) -> Vec<(String, String)> {
    let mut replicas = replicas.lock().unwrap();
    let step = replicas.len().min(1);
    replicas.rotate_left(step);
    replicas.clone()
}
