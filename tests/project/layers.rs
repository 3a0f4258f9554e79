//! The layers that `src/lib.rs` lists hold.

use std::{collections::BTreeMap, fs};

use crate::support::root;

const LAST_PURE_LAYER: usize = 6;
const IMPURE: [&str; 11] = [
    "tokio",
    "kube::",
    "axum",
    "clap",
    "tracing",
    "std::fs",
    "std::io",
    "std::net",
    "std::time",
    "std::env",
    "::now(",
];

fn layers() -> BTreeMap<String, usize> {
    let (mut layers, mut layer) = (BTreeMap::new(), 0);
    for line in fs::read_to_string(root("src/lib.rs")).unwrap().lines() {
        if let Some(heading) = line.strip_prefix("// Layer ") {
            layer = heading.split(':').next().unwrap().parse().unwrap();
        } else if let Some(module) = line.trim_start_matches("pub ").strip_prefix("mod ") {
            layers.insert(module.trim_end_matches(';').into(), layer);
        }
    }
    layers
}

/// Each file's path under `src`, its module, and its code less comments and tests.
fn files() -> Vec<(String, String, String)> {
    let paths = walkdir::WalkDir::new(root("src"))
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let files = paths
        .filter(|path| !path.starts_with(root("src/bin")))
        .filter(|path| {
            path.is_file()
                && !["lib.rs", "main.rs", "tests.rs"]
                    .iter()
                    .any(|name| path.ends_with(name))
        });
    let read = |path: std::path::PathBuf| {
        let name = path
            .strip_prefix(root("src"))
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        let text = fs::read_to_string(&path).unwrap();
        let lines = text
            .split("mod tests {")
            .next()
            .unwrap()
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        (
            name.clone(),
            name.split(['/', '.']).next().unwrap().into(),
            lines.collect::<Vec<_>>().join("\n"),
        )
    };
    files.map(read).collect()
}

/// The first word of each path that starts at `crate::`, within braces too.
fn imports(code: &str) -> Vec<&str> {
    fn word(text: &str) -> &str {
        text.trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap()
    }
    let mut found = Vec::new();
    for rest in code.split("crate::").skip(1) {
        found.push(word(rest));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => found.push(word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    found.retain(|module| !module.is_empty());
    found
}

#[test]
fn imports_are_found_in_every_spelling() {
    assert_eq!(
        imports("use crate::{a::{b, c}, d,\n e::f};\nlet x = crate::g::h(i, j);"),
        ["a", "d", "e", "g"]
    );
}

#[test]
fn a_module_imports_only_from_lower_layers() {
    let layers = layers();
    for (file, module, code) in files() {
        for import in imports(&code) {
            assert!(
                import == module || layers[import] < layers[&module],
                "{file} imports {import}"
            );
        }
    }
}

#[test]
fn the_core_knows_no_runtime_no_clock_and_no_json() {
    let layers = layers();
    for (file, module, code) in files()
        .iter()
        .filter(|(_, module, _)| layers[module] <= LAST_PURE_LAYER)
    {
        let json = (module != "wire").then_some("serde_json");
        for name in IMPURE.into_iter().chain(json) {
            assert!(!code.contains(name), "{file} names {name}");
        }
    }
}

/// A `Vec` would let a rule loop over what a tenant wrote without being charged for it.
#[test]
fn no_model_or_shape_of_a_kubernetes_object_has_a_vec() {
    let is_berths_own = |file: &str| {
        ["config", "price", "eviction", "policy", "near_miss"]
            .iter()
            .any(|own| file.contains(own))
    };
    for (file, _, code) in files().iter().filter(|(file, module, _)| {
        ["model", "wire"].contains(&module.as_str()) && !is_berths_own(file)
    }) {
        let is_field =
            |line: &&str| line.ends_with(',') && !line.contains("fn ") && line.contains(": ");
        assert_eq!(
            code.lines()
                .filter(is_field)
                .find(|line| line.contains("Vec<")),
            None,
            "{file}"
        );
    }
}
