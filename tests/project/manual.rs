//! The manual's examples give the output that it shows, and its links lead somewhere. `make manual`
//! writes the output in.

use std::{fmt::Write, fs, path::PathBuf};

use crate::support::*;

const PICTURED: &str =
    "berth check -f examples/web.yaml -f examples/typo.yaml --cluster examples/cluster.yaml";

fn pages() -> Vec<PathBuf> {
    let topics = fs::read_dir(root("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    topics
        .filter(|page| page.extension().unwrap() == "md")
        .chain([root("README.md"), root("CONTRIBUTING.md")])
        .collect()
}

fn output_of(command: &str) -> String {
    run(
        tool("sh")
            .env("KUBECONFIG", "/nonexistent")
            .env_remove("NO_COLOR")
            .args(["-c", &format!("exec 2>&1; {command}")]),
        "",
    )
    .out
}

fn assert_holds(file: &PathBuf, text: &str) {
    if std::env::var_os("UPDATE").is_some() {
        fs::write(file, text).unwrap();
    }
    assert_eq!(
        fs::read_to_string(file).unwrap(),
        text,
        "{} is out of date; run `make manual`",
        file.display()
    );
}

#[test]
fn each_example_prints_what_the_manual_shows() {
    let mut examples = 0;
    for page in pages() {
        let (text, mut fresh, mut in_example) =
            (fs::read_to_string(&page).unwrap(), String::new(), false);
        for line in text.split_inclusive('\n') {
            in_example &= line != "```\n";
            match line.strip_prefix("$ ") {
                _ if !in_example => fresh.push_str(line),
                Some(command) => {
                    fresh.extend([line, &output_of(command)]);
                    examples += 1;
                }
                None => {}
            }
            in_example |= line == "```console\n";
        }
        assert_holds(&page, &fresh);
    }
    assert!(examples >= 8, "{examples}");
}

#[test]
fn the_picture_is_of_a_real_run() {
    let text = format!(
        "$ {PICTURED}\n{}",
        output_of(&format!("CLICOLOR_FORCE=1 {PICTURED}"))
    );
    let mut rows = String::new();
    for (index, line) in text.lines().enumerate() {
        let tones = [
            ("\x1b[31m", "#ff7b72"),
            ("\x1b[32m", "#7ee787"),
            ("\x1b[33m", "#e3b341"),
            ("\x1b[2m", "#9198a1"),
            ("", "#e6edf3"),
        ];
        let (words, colour) = tones
            .into_iter()
            .find_map(|(code, colour)| Some((line.strip_prefix(code)?, colour)))
            .unwrap();
        let words = words
            .replace("\x1b[0m", "")
            .replace('&', "&amp;")
            .replace('<', "&lt;");
        writeln!(
            rows,
            "<text x='16' y='{}' fill='{colour}' xml:space='preserve'>{words}</text>",
            28 + 20 * index
        )
        .unwrap();
    }
    let height = 24 + 20 * text.lines().count();
    let svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 790 {height}' font-family='monospace' font-size='14'>\n\
         <rect width='790' height='{height}' rx='8' fill='#0d1117'/>\n{rows}</svg>\n"
    );
    assert_holds(&root("docs/check.svg"), &svg);
}

/// The anchor that GitHub gives a heading: lower case, without punctuation, with hyphens for spaces.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches(['#', ' ']).to_lowercase();
    words
        .replace(' ', "-")
        .replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_heading = |text: String| {
                text.lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(
                target.exists()
                    && (heading.is_empty() || fs::read_to_string(&target).is_ok_and(has_heading)),
                "{}: {link}",
                page.display()
            );
        }
    }
}
