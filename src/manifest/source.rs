//! Files, folders and standard input, as text.

use std::{
    cell::OnceCell,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs::UTF_8;
use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use super::{FileError, Location, lines::LineIndex};

/// The text of one file, of standard input, or of an answer from the API server.
pub struct Source {
    /// What messages call it.
    pub name: String,
    pub text: String,
    pub origin: SourceOrigin,
    /// Whether the file began with UTF-8's byte order mark, which `text` lacks.
    pub had_bom: bool,
    /// The offsets, in order, of each `---` that followed a bare carriage return in the file.
    separators_after_cr: Vec<usize>,
    // Every document may need these two, and each takes a pass over the whole text.
    line_index: OnceCell<LineIndex>,
    mentions_api_version: OnceCell<bool>,
}

/// How berth came by a [`Source`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SourceOrigin {
    /// The user named it, so all of it must be manifests.
    Named,
    /// It is one of many, as in a folder, where not every YAML file need be a manifest.
    Found,
    /// It came from the cluster, where objects have no lines.
    Cluster,
}

/// A file that has yet to be read.
struct InputFile {
    path: PathBuf,
    origin: SourceOrigin,
}

impl Source {
    fn new(name: String, text: String, origin: SourceOrigin) -> Self {
        Self {
            name,
            text,
            origin,
            had_bom: false,
            separators_after_cr: Vec::new(),
            line_index: OnceCell::new(),
            mentions_api_version: OnceCell::new(),
        }
    }

    /// Reads each file only when the iterator reaches it. A folder gives its YAML and JSON files,
    /// in the order of their names.
    pub fn all(paths: &[PathBuf]) -> impl Iterator<Item = Result<Self, FileError>> {
        paths.iter().flat_map(|path| expand(path)).map(|file| {
            let InputFile { path, origin } = file?;
            Ok(Self::read(&path)?.with_origin(origin))
        })
    }

    /// An object or a List that the API server returned.
    pub fn of_cluster(name: String, json: String) -> Self {
        Self::new(name, json, SourceOrigin::Cluster)
    }

    /// Overrides the origin, for a caller that knows better how the file was chosen.
    pub fn with_origin(self, origin: SourceOrigin) -> Self {
        Self { origin, ..self }
    }

    /// Reads one file. The path `-` is standard input.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        if path == "-" {
            let mut bytes = Vec::new();
            io::stdin()
                .read_to_end(&mut bytes)
                .map_err(|error| unreadable(path, &error))?;
            return Self::decode("<stdin>".into(), &bytes);
        }
        let name = path.display().to_string();
        if name.contains("://") {
            let message = "berth reads no URLs; download it, or pipe it to -f -";
            return Err(FileError::of_file(name, message));
        }
        let bytes = fs::read(path).map_err(|error| unreadable(path, &error))?;
        Self::decode(name, &bytes)
    }

    /// The library removes a byte order mark, and reads UTF-16 where the mark says so. That is
    /// what PowerShell's `>` writes.
    fn decode(name: String, bytes: &[u8]) -> Result<Self, FileError> {
        let (text, encoding, is_malformed) = UTF_8.decode(bytes);
        if is_malformed {
            let message = "it is neither UTF-8 nor UTF-16 text; save it as UTF-8";
            return Err(FileError::of_file(name, message));
        }
        let mut source = Self::new(name, text.into_owned(), SourceOrigin::Named);
        // Valid UTF-8 loses no bytes but those of its mark.
        source.had_bom = encoding == UTF_8 && source.text.len() < bytes.len();
        source.normalize_bare_crs();
        Ok(source)
    }

    /// To YAML a bare carriage return ends a line, but kubectl finds a `---` only after a line
    /// feed. A file with such a separator gets line feeds in place of its bare carriage returns,
    /// so that kubectl can read all that `rewrite` prints. No offset changes.
    fn normalize_bare_crs(&mut self) {
        if !self.text.contains("\r---") {
            return;
        }
        for (offset, _) in self.text.match_indices("\r---") {
            self.separators_after_cr.push(offset + 1);
        }
        let between_crlfs = self.text.split("\r\n");
        self.text = between_crlfs
            .map(|part| part.replace('\r', "\n"))
            .join("\r\n");
    }

    /// Whether the `---` at `offset` followed a bare carriage return in the file.
    pub(super) fn is_separator_after_cr(&self, offset: usize) -> bool {
        self.separators_after_cr.binary_search(&offset).is_ok()
    }

    /// The location of the byte at `offset` in the text.
    pub(super) fn location(&self, offset: usize) -> Location {
        if self.origin == SourceOrigin::Cluster {
            return Location::of_file(&self.name);
        }
        let line_index = self.line_index.get_or_init(|| LineIndex::of(&self.text));
        Location {
            file: self.name.clone(),
            position: Some(line_index.position(&self.text, offset)),
        }
    }

    /// The offset at which `part` starts. It must be a slice of the text.
    pub(super) fn offset_of(&self, part: &str) -> usize {
        let start = self.text.as_ptr().addr();
        part.as_ptr().addr().saturating_sub(start)
    }

    pub(super) fn mentions_api_version(&self) -> bool {
        *self
            .mentions_api_version
            .get_or_init(|| self.text.contains("apiVersion"))
    }
}

/// Whether the file's name ends as that of a manifest does.
pub fn is_manifest(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    matches!(extension.to_str(), Some("yaml" | "yml" | "json"))
}

/// The files that one argument of `-f` stands for. As for kubectl, it may be a list with commas.
fn expand(path: &Path) -> Vec<Result<InputFile, FileError>> {
    if let Some(list) = path.to_str()
        && list.contains(',')
        && !path.exists()
    {
        return list.split(',').map(Path::new).flat_map(expand).collect();
    }
    if path.is_dir() {
        return manifests_in(path);
    }
    vec![Ok(InputFile {
        path: path.to_owned(),
        origin: SourceOrigin::Named,
    })]
}

/// The YAML and JSON files in a folder and its subfolders, but for hidden ones.
fn manifests_in(folder: &Path) -> Vec<Result<InputFile, FileError>> {
    let mut files = Vec::new();
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(is_visible) {
        match entry {
            Ok(entry) => {
                if is_manifest(entry.path()) && !entry.path().is_dir() {
                    files.push(Ok(InputFile {
                        path: entry.into_path(),
                        origin: SourceOrigin::Found,
                    }));
                }
            }
            Err(error) => {
                if let Some(cause) = error.io_error() {
                    files.push(Err(unreadable(error.path().unwrap_or(folder), cause)));
                }
            }
        }
    }
    if files.is_empty() {
        files.push(Err(FileError::of_file(
            folder.display().to_string(),
            "the folder holds no .yaml, .yml or .json file",
        )));
    }
    files
}

/// The folder that the user named is read even if it is hidden, as `.` is.
fn is_visible(entry: &DirEntry) -> bool {
    entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn unreadable(path: &Path, error: &io::Error) -> FileError {
    FileError::of_file(
        path.display().to_string(),
        format!("cannot read it: {error}"),
    )
}
