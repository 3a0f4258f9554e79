//! Files, folders and standard input, as text.

use std::{
    cell::OnceCell,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use super::{FileError, Location, lines::Lines};

const MARK: &str = "\u{feff}";

pub struct Source {
    pub name: String,
    pub text: String,
    pub origin: Origin,
    /// It began with UTF-8's byte order mark, which `text` lacks.
    pub had_mark: bool,
    /// These two are asked for by each document, and each takes a pass over the whole text.
    lines: OnceCell<Lines>,
    mentions_api_version: OnceCell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Named,
    /// One of many, of which not every YAML file need be a manifest.
    Found,
    /// The cluster, where objects have no lines.
    Cluster,
}

impl Source {
    fn new(name: String, text: String, origin: Origin) -> Self {
        Self {
            name,
            text,
            origin,
            had_mark: false,
            lines: OnceCell::new(),
            mentions_api_version: OnceCell::new(),
        }
    }

    /// Reads each file only when it is asked for. A folder gives its YAML and JSON files, in name order.
    pub fn all(paths: &[PathBuf]) -> impl Iterator<Item = Result<Self, FileError>> {
        paths
            .iter()
            .flat_map(files)
            .map(|file| file.and_then(|(path, origin)| Ok(Self::read(&path)?.with_origin(origin))))
    }

    pub fn of_cluster(name: String, json: String) -> Self {
        Self::new(name, json, Origin::Cluster)
    }

    pub fn with_origin(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let (name, bytes) = if path == "-" {
            let mut bytes = Vec::new();
            (
                "<stdin>".into(),
                io::stdin().read_to_end(&mut bytes).map(|_| bytes),
            )
        } else if path.to_str().is_some_and(|path| path.contains("://")) {
            return Err(FileError::of_file(
                path.display().to_string(),
                "berth reads no URLs; download it, or pipe it to -f -",
            ));
        } else {
            (path.display().to_string(), fs::read(path))
        };
        let bytes = bytes.map_err(|error| unreadable(path, &error))?;
        let had_mark = bytes.starts_with(MARK.as_bytes());
        match decode(bytes) {
            Some(text) => Ok(Self {
                had_mark,
                ..Self::new(name, text, Origin::Named)
            }),
            None => Err(FileError::of_file(
                name,
                "it is neither UTF-8 nor UTF-16 text; save it as UTF-8",
            )),
        }
    }

    /// The place of a byte.
    pub(super) fn location(&self, offset: usize) -> Location {
        if self.origin == Origin::Cluster {
            return Location {
                file: self.name.clone(),
                position: None,
            };
        }
        let position = self
            .lines
            .get_or_init(|| Lines::of(&self.text))
            .position(&self.text, offset);
        Location {
            file: self.name.clone(),
            position: Some(position),
        }
    }

    pub(super) fn mentions_api_version(&self) -> bool {
        *self
            .mentions_api_version
            .get_or_init(|| self.text.contains("apiVersion"))
    }
}

pub fn is_manifest(file: &Path) -> bool {
    file.extension()
        .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending == *known))
}

fn files(path: &PathBuf) -> Vec<Result<(PathBuf, Origin), FileError>> {
    if let Some(several) = path
        .to_str()
        .filter(|text| text.contains(',') && !path.exists())
    {
        return several
            .split(',')
            .flat_map(|one| files(&one.into()))
            .collect();
    } else if !path.is_dir() {
        return vec![Ok((path.clone(), Origin::Named))];
    }
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let entries = walkdir::WalkDir::new(path)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(visible);
    let found: Vec<_> = entries
        .filter_map(|entry| match entry {
            Ok(entry) => (is_manifest(entry.path()) && !entry.path().is_dir())
                .then(|| Ok((entry.into_path(), Origin::Found))),
            Err(error) => Some(Err(unreadable(
                error.path().unwrap_or(path),
                error.io_error()?,
            ))),
        })
        .collect();
    if found.is_empty() {
        return vec![Err(FileError::of_file(
            path.display().to_string(),
            "the folder holds no .yaml, .yml or .json file",
        ))];
    }
    found
}

/// PowerShell's `>` writes UTF-16, with a byte order mark.
fn decode(mut bytes: Vec<u8>) -> Option<String> {
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xFF, 0xFE, ..] => u16::from_le_bytes,
        [0xFE, 0xFF, ..] => u16::from_be_bytes,
        _ => {
            if bytes.starts_with(MARK.as_bytes()) {
                bytes.drain(..3);
            }
            return String::from_utf8(bytes).ok();
        }
    };
    let (pairs, []) = bytes[2..].as_chunks() else {
        return None;
    };
    char::decode_utf16(pairs.iter().copied().map(unit))
        .map(Result::ok)
        .collect()
}

fn unreadable(path: &Path, error: &io::Error) -> FileError {
    FileError::of_file(
        path.display().to_string(),
        format!("cannot read it: {error}"),
    )
}
