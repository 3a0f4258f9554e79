//! What people expect of a command line.

use std::process::{Command, Stdio};

use crate::support::*;

const TYPO: &str = "check -f examples/typo.yaml --cluster examples/cluster.yaml";

#[test]
fn each_command_has_an_example_and_each_shell_completes_it() {
    let help = berth(&["--help"], "").succeeded().out;
    let (groups, _) = help.split_once("Options:").unwrap();
    assert_eq!(groups.matches(":\n  ").count(), 3, "{groups}");
    let commands: Vec<_> = groups
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .collect();
    assert!(commands.len() >= 9, "{commands:?}");
    let scripts =
        ["bash", "zsh", "fish"].map(|shell| berth(&["completion", shell], "").succeeded().out);
    for command in commands {
        assert_has(
            berth(&[command, "--help"], "")
                .out
                .split("Example")
                .nth(1)
                .unwrap(),
            &format!("berth {command}"),
        );
        assert!(
            scripts.iter().all(|script| script.contains(command)),
            "{command}"
        );
    }
    let complete = format!(
        "{}\nCOMP_WORDS=(berth check --warn) COMP_CWORD=2; _berth berth --warn check; echo $COMPREPLY",
        scripts[0]
    );
    assert_eq!(
        run(&mut Command::new("bash"), complete).out,
        "--warnings-as-errors\n"
    );
    assert_has(
        &run(tool("kubectl").args(["berth", "check", "--help"]), "").out,
        "Usage: kubectl berth check",
    );
}

#[test]
fn colour_is_for_a_terminal_and_yields_to_no_color() {
    let on_terminal = |settings: &str| {
        let command = format!(
            "env -u NO_COLOR -u CLICOLOR -u CLICOLOR_FORCE TERM=xterm {settings} berth {TYPO}"
        );
        run(
            tool("script").args(["--quiet", "--command", &command, "/dev/null"]),
            "",
        )
        .out
    };
    assert_has(&on_terminal(""), "\x1b[31mDeployment default/typo");
    for plain in [
        on_terminal("NO_COLOR=1"),
        berth(&TYPO.split(' ').collect::<Vec<_>>(), "").out,
    ] {
        assert!(
            plain.contains("never, denied") && !plain.contains('\x1b'),
            "{plain}"
        );
    }
}

#[test]
fn a_broken_pipe_is_quiet() {
    for (args, status) in [
        (TYPO, 1),
        ("rewrite -f examples/web.yaml", 0),
        ("completion zsh", 0),
    ] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = berth_command()
            .args(args.split(' '))
            .stdin(Stdio::null())
            .stdout(writer)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(status), "{args}");
        assert_eq!(output.stderr, b"", "{args}");
    }
}

#[test]
fn a_stored_workload_is_found_in_a_snapshot_and_a_selector_narrows_files() {
    let snapshot = berth(&["snapshot", "--cluster", "examples"], "")
        .succeeded()
        .out;
    let snapshot = file(snapshot);
    let names = |ran: Ran| {
        Checked::all(&ran)
            .into_iter()
            .map(|one| one.name)
            .collect::<Vec<_>>()
    };
    let check = |args: &[&str]| {
        names(berth(
            &[&["check", "-o", "json", "--cluster", path(&snapshot)], args].concat(),
            "",
        ))
    };
    assert_eq!(check(&["deploy/typo"]), ["typo"]);
    assert_eq!(
        check(&["deploy"]),
        ["api", "checkout", "search", "storefront", "typo", "web"]
    );
    assert_eq!(check(&["-f", "examples", "-l", "app=web"]), ["web"]);
    assert_has(&berth(&["check"], "").err, "name some workloads");
}
