//! `scripts/demo`.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use tempfile::TempDir;

use super::tools::BareMachine;
use crate::support::{assert_has, root, run, tool};

const BERTH: &str = env!("CARGO_BIN_EXE_berth");
const DENIAL: &str = "no node has disk=sdd; did you mean ssd? Values here: hdd (3 nodes), ssd (3).";

/// All that the demo starts names a file under its `TMPDIR`.
fn assert_nothing_is_left(temporary: &TempDir) {
    let commands = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| fs::read_to_string(entry.ok()?.path().join("cmdline")).ok());
    let left: Vec<_> = commands
        .filter(|command| command.contains(temporary.path().to_str().unwrap()))
        .collect();
    assert!(left.is_empty(), "{left:?}");
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
}

#[test]
fn the_demo_tells_its_story_and_stops_everything() {
    let temporary = TempDir::new().unwrap();
    let ran = run(
        tool(root("scripts/demo"))
            .arg(BERTH)
            .env("TMPDIR", temporary.path()),
        "",
    )
    .succeeded();
    assert_has(&ran.out, &format!("denied the request: {DENIAL}"));
    assert_has(
        &ran.out,
        "Warning: without disk=ssd on c1, 1 workload fits no node: CronJob default/nightly.",
    );
    assert_nothing_is_left(&temporary);
}

#[test]
fn an_interrupted_demo_stops_everything() {
    let temporary = TempDir::new().unwrap();
    let mut demo = tool(root("scripts/demo"))
        .arg(BERTH)
        .env("TMPDIR", temporary.path())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap())
        .lines()
        .map_while(Result::ok);
    assert!(lines.any(|line| line.contains("75% busy")));
    run(
        Command::new("sh").args(["-c", &format!("kill -TERM {}", demo.id())]),
        "",
    )
    .succeeded();
    assert_eq!(demo.wait().unwrap().code(), Some(130));
    assert_nothing_is_left(&temporary);
}

#[test]
fn without_a_control_plane_the_demo_says_why_and_uses_files() {
    let ran = BareMachine::new().run("scripts/demo", &[BERTH]).succeeded();
    assert_has(&ran.err, "No control plane could be had");
    assert_has(&ran.out, "podAntiAffinity");
    assert_has(&ran.out, DENIAL);
}

/// The `sh` blocks of the tutorial run in order, and each `text` block is in the output of the one before
/// it. In those, `...` stands for any text.
#[test]
fn the_tutorial_gives_the_output_that_it_shows() {
    const END: &str = "end-of-block";
    let tutorial = fs::read_to_string(root("docs/tutorial.md")).unwrap();
    let mut steps: Vec<(&str, &str)> = Vec::new();
    for block in tutorial.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => steps.push((commands, "")),
            (_, shown) => steps.last_mut().unwrap().1 = shown,
        }
    }
    assert!(steps.len() >= 4);

    let temporary = TempDir::new().unwrap();
    let report = temporary.path().join("report.html");
    let commands = steps
        .iter()
        .map(|(commands, _)| format!("{commands}echo {END}\n"));
    let script = commands
        .collect::<Vec<_>>()
        .concat()
        .replace("report.html", report.to_str().unwrap());
    let script = format!("exec 2>&1\n{script}");
    let mut playground = tool(root("scripts/playground"));
    let ran = run(
        playground.args([BERTH, "timeout", "300", "bash", "-c", &script]),
        "",
    )
    .succeeded();
    for ((commands, shown), output) in steps.iter().zip(ran.out.split(END)) {
        let mut rest = output;
        for part in shown.split("...").map(str::trim) {
            let found = rest.split_once(part);
            rest = found
                .unwrap_or_else(|| panic!("{commands} lacks {part:?} in:\n{output}"))
                .1;
        }
    }
    assert_has(&fs::read_to_string(report).unwrap(), "cache");
}
