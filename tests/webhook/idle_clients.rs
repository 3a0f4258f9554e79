//! Idle and stalled clients, which must give way to the API server.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::Value;

use crate::support::*;

fn server() -> Server {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    Server::on_files(&usual_cluster(), &Value::Null)
}

/// Asserts that a pod is rewritten over a new connection.
fn assert_rewrites(server: &mut Server) {
    server.trust(&server.ca());
    assert!(server.ask("/mutate", &review(&requiring("a=b"), None))["patch"].is_string());
}

fn closed(server: &Server, port: &str, reason: &str) -> usize {
    server
        .metric(&format!(
            r#"berth_connections_closed_total{{port="{port}",reason="{reason}"}}"#
        ))
        .parse()
        .unwrap()
}

/// A connection that has had one response, so that no timeout closes it for minutes.
fn idle_connection(server: &Server) -> Connection {
    let mut connection = server.connect("http/1.1");
    connection
        .write_all(b"GET / HTTP/1.1\r\nhost: berth\r\n\r\n")
        .unwrap();
    connection.read_exact(&mut [0; 12]).unwrap();
    connection
}

#[test]
fn idle_connections_are_closed_to_make_room_for_new_ones() {
    let mut server = server();
    let _idle: Vec<_> = (0..1010).map(|_| idle_connection(&server)).collect();
    assert_rewrites(&mut server);
    assert_eq!(closed(&server, "reviews", "idle"), 11);
    assert_eq!(
        server.metric(r#"berth_connections{port="reviews"}"#),
        "1000"
    );
    assert_eq!(
        server.logged("closed a connection to make room")[0]["reason"],
        "idle"
    );
}

#[test]
fn idle_connections_do_not_shut_the_probes_out() {
    let server = server();
    let _idle: Vec<_> = (0..200)
        .map(|_| TcpStream::connect(&server.admin).unwrap())
        .collect();
    assert_eq!(server.admin("/readyz").0, 200);
    assert!(closed(&server, "admin", "idle") > 0);
}

fn frame(r#type: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = u32::try_from(payload.len()).unwrap().to_be_bytes();
    [
        &length[1..],
        &[r#type, flags],
        &stream.to_be_bytes(),
        payload,
    ]
    .concat()
}

/// Opens 32 streams, and sends 32 kB of body on each, as fast as berth's flow control allows. It
/// finishes none of the bodies.
fn stall_over_http2(connection: &mut Connection) -> std::io::Result<()> {
    const DATA: u8 = 0;
    const HEADERS: u8 = 1;
    const SETTINGS: u8 = 4;
    const WINDOW_UPDATE: u8 = 8;
    const END_HEADERS: u8 = 4;
    // In HPACK: the method POST, the scheme https, and then the path and the authority as literals.
    const POST_MUTATE: &[u8] = b"\x83\x87\x04\x07/mutate\x01\x05berth";

    connection.write_all(
        &[
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(),
            frame(SETTINGS, 0, 0, &[]),
        ]
        .concat(),
    )?;
    let chunk = [b' '; 16_000];
    let mut window = 65_535;
    for stream in (1..64).step_by(2) {
        while window < 2 * chunk.len() {
            let mut head = [0; 9];
            connection.read_exact(&mut head)?;
            let mut payload = vec![0; usize::from(u16::from_be_bytes([head[1], head[2]]))];
            connection.read_exact(&mut payload)?;
            if head[3] == WINDOW_UPDATE && head[5..] == [0; 4] {
                window += u32::from_be_bytes(payload.try_into().unwrap()) as usize;
            }
        }
        let data = frame(DATA, 0, stream, &chunk);
        connection.write_all(
            &[
                frame(HEADERS, END_HEADERS, stream, POST_MUTATE),
                data.clone(),
                data,
            ]
            .concat(),
        )?;
        window -= 2 * chunk.len();
    }
    Ok(())
}

#[test]
fn stalled_http2_bodies_share_one_total_and_give_way() {
    let mut server = server();
    let stalled = (0..200)
        .map(|_| server.connect("h2"))
        .map(|mut connection| {
            // berth may close the connection halfway.
            let _ = stall_over_http2(&mut connection);
            connection
        });
    let _stalled: Vec<_> = stalled.collect();
    assert_rewrites(&mut server);
    assert!(closed(&server, "reviews", "stalled") > 0);
    assert!(
        server.kibibytes("VmHWM") < 128 << 10,
        "{} KiB",
        server.kibibytes("VmHWM")
    );
}

#[test]
fn a_review_whose_caller_has_gone_is_dropped() {
    let server = Server::on_files(&cluster_with_namespaces(3000), &Value::Null);
    let body = review(&wide_selectors(1000), None);
    let body = body.to_string();
    until("a review to be abandoned", || {
        let mut connection = server.connect("http/1.1");
        write!(
            connection,
            "POST /validate HTTP/1.1\r\nhost: berth\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        connection.conn.send_close_notify();
        connection.flush().unwrap();
        let _ = connection.read(&mut [0]);
        server.metric(r#"berth_requests_total{route="validate",outcome="abandoned"}"#) != "0"
    });
}
