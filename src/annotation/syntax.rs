//! Splits an annotation into clauses. It knows the punctuation, and nothing of labels or levels.

use crate::text::quoted;

/// A piece of the annotation, and its byte offset there.
#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    pub text: &'a str,
    pub at: usize,
}

impl Word<'_> {
    pub fn error(self, message: impl Into<String>) -> SyntaxError {
        SyntaxError {
            at: self.at,
            message: message.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Present,
    Absent,
    Is,
    IsNot,
    Above,
    AtLeast,
    Below,
    AtMost,
}

#[derive(Debug)]
pub struct Clause<'a> {
    pub key: Word<'a>,
    pub relation: Relation,
    pub values: Vec<Word<'a>>,
    /// The values came after commas, with no brackets to show where they end.
    pub open_list: bool,
    pub weight: Option<Word<'a>>,
}

#[derive(Debug)]
pub struct SyntaxError {
    pub at: usize,
    pub message: String,
}

/// What a bare word means after `k=v,`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterComma {
    Value,
    Clause,
}

/// Longer spellings come before their prefixes.
const SIGNS: [(&str, Relation); 8] = [
    ("==", Relation::Is),
    ("!=", Relation::IsNot),
    (">=", Relation::AtLeast),
    ("<=", Relation::AtMost),
    ("=", Relation::Is),
    (":", Relation::Is),
    (">", Relation::Above),
    ("<", Relation::Below),
];

const QUOTES: [char; 2] = ['"', '\''];
const ENDS_VALUE: [char; 6] = [',', ';', '@', ')', ']', '}'];
const ENDS_KEY: [char; 8] = ['=', '!', '<', '>', ':', '(', '[', '{'];

pub fn parse(text: &str, after_comma: AfterComma) -> Result<Vec<Clause<'_>>, SyntaxError> {
    let mut clauses = Vec::new();
    Scanner {
        text,
        at: 0,
        after_comma,
        in_object: false,
    }
    .clauses(&mut clauses)?;
    Ok(clauses)
}

#[derive(Clone, Copy)]
struct Scanner<'a> {
    text: &'a str,
    at: usize,
    after_comma: AfterComma,
    in_object: bool,
}

impl<'a> Scanner<'a> {
    fn clauses(mut self, clauses: &mut Vec<Clause<'a>>) -> Result<(), SyntaxError> {
        loop {
            self.skip_between(&[',', ';']);
            let bulleted = self.eat("- ") || self.eat("-\t");
            self.skip_spaces();
            if self.rest().is_empty() {
                return if self.in_object {
                    Err(self.error("the '{' is never closed; add '}'."))
                } else {
                    Ok(())
                };
            }
            if self.eat(if self.in_object { "}" } else { "{" }) {
                self.in_object = !self.in_object;
            } else if bulleted && self.at_clause_end() && !self.rest().starts_with(['}', '@']) {
                // A bullet with nothing after it.
            } else if let Some(inner) = self.quoted_clauses() {
                // Quotes of one kind cannot nest, so this recurses twice at most.
                inner.clauses(clauses)?;
            } else {
                clauses.push(self.clause(bulleted)?);
            }
        }
    }

    /// Steps over `"disk=ssd"`, and gives a scanner for what is inside.
    fn quoted_clauses(&mut self) -> Option<Self> {
        let mut ahead = *self;
        let word = ahead.quoted().ok()??;
        ahead.skip_spaces();
        (ahead.at_clause_end() && holds_clause(word.text)).then(|| {
            let inner = Self {
                text: &self.text[..word.at + word.text.len()],
                at: word.at,
                in_object: false,
                ..*self
            };
            *self = ahead;
            inner
        })
    }

    fn clause(&mut self, bulleted: bool) -> Result<Clause<'a>, SyntaxError> {
        let negated = self.eat("!");
        self.skip_spaces();
        let key = self.key()?;
        if key.text.is_empty() {
            return Err(self.unexpected("a label key"));
        }
        self.skip_spaces();
        let mut clause = Clause {
            key,
            relation: Relation::Present,
            values: Vec::new(),
            open_list: false,
            weight: None,
        };
        if negated {
            clause.relation = Relation::Absent;
        } else if let Some((sign, relation)) = SIGNS.into_iter().find(|(sign, _)| self.eat(sign)) {
            clause.relation = relation;
            self.values(&mut clause, sign == ":" && !bulleted)?;
        } else if let Some(relation) = self.set_keyword() {
            clause.relation = relation;
            clause.values = self
                .list()?
                .ok_or_else(|| self.unexpected("a list, such as (a, b)"))?;
        }
        self.skip_spaces();
        if self.eat("@") {
            self.skip_spaces();
            clause.weight = Some(self.bare(&[]));
            self.skip_spaces();
        }
        if self.at_clause_end() && !self.rest().starts_with('@') {
            Ok(clause)
        } else if clause.relation == Relation::Present {
            Err(self.unexpected("=, !=, in, notin, >, < or the end of the clause"))
        } else {
            Err(self.unexpected("';' before the next clause (a value cannot hold a space)"))
        }
    }

    fn set_keyword(&mut self) -> Option<Relation> {
        let mut ahead = *self;
        let relation = match ahead.bare(&ENDS_KEY).text {
            "in" | "In" | "IN" => Relation::Is,
            "notin" | "NotIn" | "NOTIN" => Relation::IsNot,
            _ => return None,
        };
        ahead.skip_spaces();
        *self = ahead;
        Some(relation)
    }

    fn values(&mut self, clause: &mut Clause<'a>, may_open_block: bool) -> Result<(), SyntaxError> {
        self.skip_spaces();
        if self.in_object {
            self.skip_between(&[]);
        }
        if let Some(values) = self.list()? {
            clause.values = values;
            return Ok(());
        }
        while may_open_block && let Some(value) = self.block_item() {
            clause.values.push(value);
        }
        if clause.values.is_empty() {
            self.value(&mut clause.values)?;
            let lists = self.after_comma == AfterComma::Value
                && matches!(clause.relation, Relation::Is | Relation::IsNot);
            while lists && let Some(value) = self.value_after_comma() {
                clause.values.push(value);
                clause.open_list = true;
            }
        }
        Ok(())
    }

    fn value_after_comma(&mut self) -> Option<Word<'a>> {
        let mut ahead = *self;
        ahead.skip_spaces();
        ahead.rest().starts_with(',').then_some(())?;
        while ahead.eat(",") {
            ahead.skip_spaces();
        }
        self.take_lone_word(ahead)
    }

    /// One `- value` line under `key:`, as in YAML.
    fn block_item(&mut self) -> Option<Word<'a>> {
        let mut ahead = *self;
        ahead.skip_between(&[]);
        (self.text[self.at..ahead.at].contains('\n') && ahead.eat("- ")).then_some(())?;
        ahead.skip_spaces();
        self.take_lone_word(ahead)
    }

    /// Takes the word at `ahead` if it can only be a value: it has no operator, and no `/`.
    fn take_lone_word(&mut self, mut ahead: Self) -> Option<Word<'a>> {
        let word = ahead.key().ok()?;
        ahead.skip_spaces();
        let lone = !word.text.is_empty()
            && !word.text.contains('/')
            && !holds_clause(word.text)
            && ahead.at_clause_end();
        lone.then(|| {
            *self = ahead;
            word
        })
    }

    /// `(a, b)` or `[a, b]`.
    fn list(&mut self) -> Result<Option<Vec<Word<'a>>>, SyntaxError> {
        let opening = *self;
        let Some((_, close)) = [("(", ")"), ("[", "]")]
            .into_iter()
            .find(|(open, _)| self.eat(open))
        else {
            return Ok(None);
        };
        let mut values = Vec::new();
        loop {
            self.skip_between(&[',']);
            if self.eat(close) {
                return if values.is_empty() {
                    Err(opening.error("the list is empty; add a value."))
                } else {
                    Ok(Some(values))
                };
            }
            let start = self.at;
            self.value(&mut values)?;
            self.skip_spaces();
            if self.at == start
                || !(self.rest().starts_with([',', '\n', '\r']) || self.rest().starts_with(close))
            {
                return Err(self.unexpected(&format!("',' or '{close}'")));
            }
        }
    }

    fn value(&mut self, values: &mut Vec<Word<'a>>) -> Result<(), SyntaxError> {
        let Some(word) = self.quoted()? else {
            values.push(self.bare(&[]));
            return Ok(());
        };
        let mut at = word.at;
        for part in word.text.split(',') {
            values.push(Word {
                text: if at == word.at {
                    part
                } else {
                    part.trim_start()
                },
                at,
            });
            at += part.len() + 1;
        }
        Ok(())
    }

    fn key(&mut self) -> Result<Word<'a>, SyntaxError> {
        Ok(self.quoted()?.unwrap_or_else(|| self.bare(&ENDS_KEY)))
    }

    fn quoted(&mut self) -> Result<Option<Word<'a>>, SyntaxError> {
        let Some(quote) = self.rest().chars().next().filter(|c| QUOTES.contains(c)) else {
            return Ok(None);
        };
        let inside = &self.rest()[1..];
        let length = inside
            .find(quote)
            .ok_or_else(|| self.error(format!("the quote is never closed; add {quote}.")))?;
        let word = Word {
            text: &inside[..length],
            at: self.at + 1,
        };
        self.at += length + 2;
        Ok(Some(word))
    }

    fn bare(&mut self, also_ends: &[char]) -> Word<'a> {
        let rest = self.rest();
        let ends = |c: char| c.is_whitespace() || ENDS_VALUE.contains(&c) || also_ends.contains(&c);
        let word = Word {
            text: &rest[..rest.find(ends).unwrap_or(rest.len())],
            at: self.at,
        };
        self.at += word.text.len();
        word
    }

    fn at_clause_end(&self) -> bool {
        self.rest().chars().next().is_none_or(|c| {
            matches!(c, ',' | ';' | '\n' | '\r' | '@') || c == '}' && self.in_object
        })
    }

    /// Stays on the line. A `#` inside a word starts no comment: `ssd#1` is a wrong value, not `ssd`.
    fn skip_spaces(&mut self) {
        let is_space = |c: char| c.is_whitespace() && c != '\n' && c != '\r';
        self.at = self.text.len() - self.rest().trim_start_matches(is_space).len();
        let after_gap = self.text[..self.at]
            .chars()
            .next_back()
            .is_none_or(|c| c.is_whitespace() || c == ',' || c == ';');
        if after_gap && self.rest().starts_with('#') {
            self.at += self.rest().find(['\n', '\r']).unwrap_or(self.rest().len());
        }
    }

    fn skip_between(&mut self, separators: &[char]) {
        self.skip_spaces();
        while self.rest().starts_with(['\n', '\r']) || self.rest().starts_with(separators) {
            self.at += 1;
            self.skip_spaces();
        }
    }

    fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected);
        if found {
            self.at += expected.len();
        }
        found
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError {
            at: self.at,
            message: message.into(),
        }
    }

    fn unexpected(&self, expected: &str) -> SyntaxError {
        let found = self
            .rest()
            .split_whitespace()
            .next()
            .map_or_else(|| "the end".into(), quoted);
        self.error(format!("expected {expected}, but found {found}."))
    }
}

fn holds_clause(text: &str) -> bool {
    text.contains(ENDS_KEY) || text.contains([',', ';'])
}
