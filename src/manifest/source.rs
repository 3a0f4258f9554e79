//! Files, folders and standard input, as text.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use super::{FileError, Location, Position};
use crate::text;

pub struct Source {
    pub name: String,
    pub text: String,
    /// Found in a folder, where not every YAML file need be a manifest.
    pub found: bool,
}

impl Source {
    /// Reads each file only when it is asked for. A folder gives its YAML and JSON files, in name order.
    pub fn all(paths: &[PathBuf]) -> impl Iterator<Item = Result<Self, FileError>> {
        paths.iter().flat_map(files).map(|file| file.and_then(|(path, found)| Ok(Self { found, ..Self::read(&path)? })))
    }

    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let (name, bytes) = if path == "-" {
            let mut bytes = Vec::new();
            ("<stdin>".into(), io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        } else {
            (path.display().to_string(), fs::read(path))
        };
        match decode(bytes.map_err(|error| unreadable(path, &error))?) {
            Some(text) => Ok(Self { name, text, found: false }),
            None => Err(whole_file(name, "it is neither UTF-8 nor UTF-16 text; save it as UTF-8".into())),
        }
    }

    /// The place of a byte.
    pub(super) fn location(&self, offset: usize) -> Location {
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(offset));
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let end = before.len() + after.find(['\r', '\n']).unwrap_or(after.len());
        let position = Position {
            line: before.matches('\n').count() + 1,
            column: before[start..].chars().count() + 1,
            text: text::clip(&self.text[start..end], 200).into(),
        };
        Location { file: self.name.clone(), position: Some(position) }
    }
}

fn files(path: &PathBuf) -> Vec<Result<(PathBuf, bool), FileError>> {
    if !path.is_dir() {
        return vec![Ok((path.clone(), false))];
    }
    let is_manifest = |file: &Path| {
        file.extension().is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending == *known))
    };
    let visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(visible);
    let found: Vec<_> = entries
        .filter_map(|entry| match entry {
            Ok(entry) => (is_manifest(entry.path()) && !entry.path().is_dir()).then(|| Ok((entry.into_path(), true))),
            Err(error) => Some(Err(unreadable(error.path().unwrap_or(path), error.io_error()?))),
        })
        .collect();
    if found.is_empty() {
        return vec![Err(whole_file(
            path.display().to_string(),
            "the folder holds no .yaml, .yml or .json file".into(),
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
            if bytes.starts_with("\u{feff}".as_bytes()) {
                bytes.drain(..3);
            }
            return String::from_utf8(bytes).ok();
        }
    };
    let (pairs, []) = bytes[2..].as_chunks() else { return None };
    char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).collect()
}

fn unreadable(path: &Path, error: &io::Error) -> FileError {
    whole_file(path.display().to_string(), format!("cannot read it: {error}"))
}

fn whole_file(file: String, message: String) -> FileError {
    FileError { location: Location { file, position: None }, message }
}
