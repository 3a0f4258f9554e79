//! Slow, large and deep requests, and the end of the process.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};

use crate::support::*;

fn server() -> Server {
    Server::on_files(&usual_cluster(), &Value::Null)
}

/// Sends the head of a request, and leaves its body to the caller.
fn begin(server: &Server, framing: &str) -> Connection {
    let mut connection = server.connect("http/1.1");
    write!(
        connection,
        "POST /mutate HTTP/1.1\r\nhost: berth\r\n{framing}\r\n\r\n"
    )
    .unwrap();
    connection
}

fn status(connection: &mut Connection) -> String {
    let mut line = [0; 12];
    connection.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line[9..]).into()
}

/// Sends a chunked body, and returns how many MiB berth accepted before it closed the connection.
fn send_chunks(connection: &mut Connection, mebibytes: usize, between: impl Fn()) -> usize {
    let chunk = [b"100000\r\n".as_slice(), &vec![b' '; 1 << 20], b"\r\n"].concat();
    (0..mebibytes)
        .take_while(|_| connection.write_all(&chunk).is_ok())
        .inspect(|_| between())
        .count()
}

#[test]
fn stalled_connections_and_a_huge_body_hold_up_no_ordinary_request_and_little_memory() {
    let server = server();
    let ordinary =
        || assert!(server.ask("/mutate", &review(&requiring("a=b"), None))["patch"].is_string());
    let mut before_tls: Vec<_> = (0..100)
        .map(|_| TcpStream::connect(&server.address).unwrap())
        .collect();
    let mut mid_body: Vec<_> = (0..100)
        .map(|_| begin(&server, "content-length: 30000000"))
        .collect();
    ordinary();

    assert_eq!(
        status(&mut begin(&server, "content-length: 200000000")),
        "413"
    );
    assert!(
        send_chunks(
            &mut begin(&server, "transfer-encoding: chunked"),
            200,
            ordinary
        ) < 100
    );
    // Together these bodies exceed the limit on bytes in flight.
    let mut large: Vec<_> = (0..5)
        .map(|_| begin(&server, "transfer-encoding: chunked"))
        .collect();
    let sent: Vec<_> = large
        .iter_mut()
        .map(|connection| send_chunks(connection, 39, ordinary))
        .collect();
    assert!(
        server.kibibytes("VmHWM") < 128 << 10,
        "{} KiB after {sent:?}",
        server.kibibytes("VmHWM")
    );

    assert_eq!(status(&mut mid_body[0]), "408");
    assert_eq!(before_tls[0].read(&mut [0]).unwrap(), 0);
    ordinary();
}

#[test]
fn the_largest_and_deepest_real_reviews_are_answered() {
    let server = server();
    let marked = workload("Deployment", 1, &pod("web"))
        .annotated("note", "TEXT")
        .with(json!({"metadata": {"managedFields": [{"fieldsV1": "DEPTH"}]}}));
    let worse = marked
        .clone()
        .spec(json!({"template": requiring("disktype=sdd")}));
    let deep = format!("{}{{}}{}", "{\"f:a\":".repeat(10_000), "}".repeat(10_000));
    let body = review(&worse, Some(&marked))
        .to_string()
        .replace("TEXT", &"\\u003c".repeat(2_400_000))
        .replace("\"DEPTH\"", &deep);
    assert!(body.len() > 28_800_000);
    assert_has(
        &server
            .client
            .post(server.url("/validate"))
            .body(body)
            .send()
            .unwrap()
            .text()
            .unwrap(),
        "did you mean ssd?",
    );
}

#[test]
fn an_annotation_or_a_patch_past_its_limit_is_denied_with_the_limit() {
    let server = server();
    let clauses = |count| {
        (0..count)
            .map(|number| format!("key-{number}"))
            .collect::<Vec<_>>()
            .join(";")
    };
    let terms: Value = (0..100)
        .map(|number| {
            json!({
                "matchExpressions": [{"key": format!("own-{number}"), "operator": "Exists"}],
            })
        })
        .collect();
    assert_eq!(
        server.ask("/mutate", &review(&requiring(&clauses(256)), None))["allowed"],
        true
    );
    for (pod, limit) in [
        (requiring(&clauses(257)), "256 clauses"),
        (requiring(&" ".repeat(70_000)), "64 KiB"),
        (requiring(&clauses(200)).node_terms(terms), "512 KiB"),
    ] {
        assert_has(
            server.ask("/mutate", &review(&pod, None))["status"]["message"]
                .as_str()
                .unwrap(),
            limit,
        );
    }
}

#[test]
fn sigterm_drops_readiness_and_lets_a_request_in_flight_finish() {
    let mut server = Server::start(&["--cluster", "examples/cluster.yaml", "--drain-delay", "0s"]);
    let body = review(&pod("web"), None).to_string();
    let mut in_flight = begin(
        &server,
        &format!("content-length: {}\r\nexpect: 100-continue", body.len()),
    );
    assert_eq!(status(&mut in_flight), "100");
    server.signal("TERM");
    until("readiness to drop", || server.admin("/readyz").0 == 503);
    until("the port to close", || {
        TcpStream::connect(&server.address).is_err()
    });

    in_flight.write_all(body.as_bytes()).unwrap();
    let mut answer = Vec::new();
    let _ = in_flight.read_to_end(&mut answer);
    assert_has(&String::from_utf8_lossy(&answer), "\"allowed\":true");
    assert_eq!(server.exit_status(), Some(0));
}
