//! The OCI archive that `scripts/image` packs.

use std::{fs, os::unix::fs::MetadataExt, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

#[test]
#[ignore = "needs the archive in IMAGE; `make test` builds it and runs this"]
fn the_image_holds_one_static_binary_that_serves() {
    let layout = TempDir::new().unwrap();
    let rootfs = TempDir::new().unwrap();
    let unpack = |archive: &std::path::Path, into: &TempDir| {
        run(
            Command::new("tar")
                .arg("-xvf")
                .arg(archive)
                .arg("-C")
                .arg(into.path()),
            "",
        )
        .succeeded()
        .out
    };
    unpack(std::env::var("IMAGE").unwrap().as_ref(), &layout);
    let blob = |reference: &Value| {
        let digest = reference["digest"].as_str().unwrap();
        let path = layout.path().join("blobs").join(digest.replace(':', "/"));
        assert_eq!(
            run(Command::new("sha256sum").arg(&path), "").out[..64],
            digest[7..]
        );
        assert_eq!(reference["size"], fs::metadata(&path).unwrap().len());
        path
    };
    let read = |path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    let manifest = read(blob(
        &read(layout.path().join("index.json"))["manifests"][0],
    ));
    assert_eq!(
        read(blob(&manifest["config"]))["config"],
        json!({"User": "65532:65532", "Entrypoint": ["/berth"], "Cmd": ["serve"]})
    );
    assert_eq!(unpack(&blob(&manifest["layers"][0]), &rootfs), "berth\n");

    // As a pod would have them mounted.
    let pki = Pki::new();
    let mount = format!(
        "cp {}/tls.* {} . && chmod -R a+rX .",
        pki.dir().display(),
        root("examples/cluster.yaml").display()
    );
    run(
        Command::new("sh").args(["-c", &mount]).current_dir(&rootfs),
        "",
    )
    .succeeded();
    let mut command = if rootfs.path().metadata().unwrap().uid() == 0 {
        let mut confined = Command::new("chroot");
        confined
            .arg("--userspec=65532:65532")
            .arg(rootfs.path())
            .arg("/berth");
        confined
    } else {
        // Only root can confine it, so ask the loader whether it needs anything from outside.
        let needs = run(Command::new("ldd").arg(rootfs.path().join("berth")), "");
        assert!(!needs.out.contains(".so"), "{needs:?}");
        Command::new(rootfs.path().join("berth"))
    };
    command
        .current_dir(&rootfs)
        .args([
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--cluster",
            "cluster.yaml",
        ])
        .args(tls_flags(".".as_ref()));
    let mut server = Server::spawn(&mut command);
    server.trust(&pki.ca());
    assert_has(
        &server.validate(&requiring("disk=sdd")).to_string(),
        "did you mean ssd?",
    );
}
