//! What is wrong, where, and how to mend it: one value for every renderer.

use std::fmt;

use smol_str::SmolStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// One line that stands alone, because events show no more.
    pub message: String,
    pub help: Vec<String>,
    /// The field at fault, from the root of the pod.
    pub field: Option<FieldPath>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            help: Vec::new(),
            field: None,
        }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }

    pub fn at(mut self, field: FieldPath) -> Self {
        self.field = Some(field);
        self
    }

    /// Moves the field from the root of a pod to the root of the object that holds its template.
    pub fn under(mut self, template: &FieldPath) -> Self {
        self.field = self.field.map(|field| template.join(&field));
        self
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldPath(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Field(SmolStr),
    /// A key of a map, which may hold dots.
    Key(SmolStr),
    Index(usize),
}

impl FieldPath {
    /// From dotted field names, such as `spec.template`.
    pub fn of(dotted: &str) -> Self {
        Self::default().field(dotted)
    }

    pub fn annotation(key: &str) -> Self {
        Self::of("metadata.annotations").key(key)
    }

    pub fn field(mut self, dotted: &str) -> Self {
        self.0.extend(
            dotted
                .split('.')
                .filter(|name| !name.is_empty())
                .map(|name| Step::Field(name.into())),
        );
        self
    }

    pub fn key(mut self, key: &str) -> Self {
        self.0.push(Step::Key(key.into()));
        self
    }

    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Step::Index(index));
        self
    }

    pub fn join(&self, rest: &Self) -> Self {
        Self([self.steps(), rest.steps()].concat())
    }

    /// As a JSON Pointer.
    pub fn pointer(&self) -> String {
        let token = |step: &Step| match step {
            Step::Field(name) | Step::Key(name) => {
                format!("/{}", name.replace('~', "~0").replace('/', "~1"))
            }
            Step::Index(index) => format!("/{index}"),
        };
        self.0.iter().map(token).collect()
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(position, step)| match step {
                Step::Field(name) if position == 0 => f.write_str(name),
                Step::Field(name) => write!(f, ".{name}"),
                Step::Key(key) => write!(f, "[{key}]"),
                Step::Index(index) => write!(f, "[{index}]"),
            })
    }
}
