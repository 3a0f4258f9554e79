//! Serving certificates from files, and client certificates.

use std::{fs, os::unix::fs::symlink};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use reqwest::Identity;
use tempfile::TempDir;

use crate::support::*;

const ON_FILES: [&str; 2] = ["--cluster", "examples/cluster.yaml"];

fn serve() -> std::process::Command {
    let mut command = berth_command();
    command
        .args(["serve", "--listen", "127.0.0.1:0"])
        .args(ON_FILES);
    command
}

#[test]
fn a_swapped_pair_is_served_and_a_broken_one_is_not() {
    let (mount, [first, second]) = (TempDir::new().unwrap(), [Pki::new(), Pki::new()]);
    let data = mount.path().join("..data");
    symlink(first.dir(), &data).unwrap();
    let server = Server::spawn(serve().args(tls_flags(&data)));
    let is_served = |pki: &Pki| {
        server
            .client_trusting(&pki.ca())
            .build()
            .unwrap()
            .post(server.url("/mutate"))
            .send()
            .is_ok()
    };
    assert!(is_served(&first) && !is_served(&second));

    // The kubelet updates a mounted Secret in this way, by a swap of symlinks.
    symlink(second.dir(), mount.path().join("..new")).unwrap();
    fs::rename(mount.path().join("..new"), &data).unwrap();
    until("the new pair", || is_served(&second));

    let other = fs::read(first.dir().join("tls.crt")).unwrap();
    for (certificate, fault) in [
        (&other[..], "the key is not this certificate's"),
        (&other[..200], "not whole PEM"),
    ] {
        fs::write(data.join("tls.crt"), certificate).unwrap();
        until(fault, || server.log().contains(fault));
        assert!(is_served(&second));
    }
}

#[test]
fn an_expired_certificate_is_refused_at_the_start() {
    let dir = TempDir::new().unwrap();
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::default();
    params.not_after = rcgen::date_time_ymd(2020, 1, 1);
    fs::write(
        dir.path().join("tls.crt"),
        params.self_signed(&key).unwrap().pem(),
    )
    .unwrap();
    fs::write(dir.path().join("tls.key"), key.serialize_pem()).unwrap();
    for (ran, message) in [
        (
            run(serve().args(tls_flags(dir.path())), ""),
            "expired on Jan  1",
        ),
        (run(&mut serve(), ""), "give --tls-cert and --tls-key"),
    ] {
        assert_eq!(ran.status, 2);
        assert_has(&ran.err, message);
    }
}

#[test]
fn with_a_client_ca_only_the_named_client_can_ask() {
    let authority = || {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    };
    let ours = authority();
    let theirs = authority();
    let server = Server::start(
        &[
            &ON_FILES[..],
            &[
                "--client-ca",
                path(&file(ours.pem())),
                "--client-name",
                "kube-apiserver",
            ],
        ]
        .concat(),
    );
    for (issuer, name, is_let_in) in [
        (&ours, "kube-apiserver", true),
        (&ours, "kubelet", false),
        (&theirs, "kube-apiserver", false),
    ] {
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        let identity = Identity::from_pem(
            (params.signed_by(&key, issuer).unwrap().pem() + &key.serialize_pem()).as_bytes(),
        )
        .unwrap();
        let client = server
            .client_trusting(&server.ca())
            .identity(identity)
            .build()
            .unwrap();
        assert_eq!(
            client.post(server.url("/mutate")).send().is_ok(),
            is_let_in,
            "{name}"
        );
    }
    assert!(server.client.post(server.url("/mutate")).send().is_err());
}
