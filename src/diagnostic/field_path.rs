//! The path from the root of an object to one of its fields.

use std::fmt;

use smol_str::SmolStr;

/// Such as `spec.containers[0].resources`. The default is the object itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldPath(Vec<Step>);

/// One segment of a [`FieldPath`].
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

    pub fn step(mut self, step: Step) -> Self {
        self.0.push(step);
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

impl FromIterator<Step> for FieldPath {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Field(name) if position == 0 => f.write_str(name)?,
                Step::Field(name) => write!(f, ".{name}")?,
                Step::Key(key) => write!(f, "[{key}]")?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}
