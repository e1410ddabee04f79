//! The formula parser.

use std::ops::Range;

use winnow::ascii::{digit0, digit1};
use winnow::combinator::{alt, opt};
use winnow::error::ContextError;
use winnow::token::{any, one_of, take_while};
use winnow::{LocatingSlice, Parser};

use super::{Term, Variable};
use crate::{Binary, Error, Result};

/// The names of the functions that a formula can call.
pub const FUNCTIONS: [&str; 14] = [
    "sin", "cos", "exp", "log", "sqrt", "tanh", "abs", "step", "max", "min", "integral", "at", "sum", "mean",
];

/// The deepest nesting of brackets, signs and powers.
const MAX_NESTING: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token<'a> {
    Number(f64),
    Name(&'a str),
    Symbol(char),
    End,
}

fn tokens(text: &str) -> Vec<(Token<'_>, Range<usize>)> {
    let mut input = LocatingSlice::new(text);
    let mantissa = alt(((digit1, opt(('.', digit0))).void(), ('.', digit1).void()));
    let number = (mantissa, opt((one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1)))
        .take()
        .parse_to()
        .map(Token::Number);
    let name = take_while(1.., |c: char| c.is_alphanumeric() || c == '_').map(Token::Name);
    // Word processors and papers bring their own signs.
    let signs = alt(("**".value('^'), one_of(['−', '–']).value('-'), one_of(['×', '·']).value('*'), any))
        .map(Token::Symbol);
    let mut token =
        (take_while::<_, _, ContextError>(0.., char::is_whitespace), alt((number, name, signs)).with_span());
    let end = text.trim_end().len();
    std::iter::from_fn(|| token.parse_next(&mut input).ok().map(|(_, token)| token))
        .chain([(Token::End, end..end)])
        .collect()
}

/// The names in a formula that are not called as functions, for ordering definitions.
pub fn names_in(text: &str) -> Vec<&str> {
    let is_name =
        |pair: &[(Token<'_>, _)]| matches!(pair[0].0, Token::Name(_)) && pair[1].0 != Token::Symbol('(');
    tokens(text).windows(2).filter(|pair| is_name(pair)).map(|pair| &text[pair[0].1.clone()]).collect()
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let scored = candidates.into_iter().map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), name));
    scored.filter(|(distance, _)| *distance <= word.len() / 3).min().map(|(_, name)| name)
}

/// Parses a formula. `definitions` gives names beyond the built-in ones.
///
/// ```
/// use hilbert_expr::{Kind, Term, parse};
///
/// let definitions = [("depth".to_string(), Term::from(2.0))].into();
/// assert_eq!(parse("exp(-depth * integral(x^2))", &definitions)?.kind()?, Kind::Scalar);
/// # Ok::<(), hilbert_expr::Error>(())
/// ```
pub fn parse(text: &str, definitions: &std::collections::BTreeMap<String, Term>) -> Result<Term> {
    let mut reader = Reader { tokens: tokens(text), next: 0, nesting: 0, definitions };
    let term = reader.expression(0)?;
    reader.expect(Token::End)?;
    Ok(term)
}

struct Reader<'a> {
    tokens: Vec<(Token<'a>, Range<usize>)>,
    next: usize,
    nesting: usize,
    definitions: &'a std::collections::BTreeMap<String, Term>,
}

/// How tightly a sign binds: less than `^`, so that −x^2 is −(x²), and more than `*`.
const SIGN: u8 = 3;

impl Reader<'_> {
    fn fail<T>(&self, tokens: Range<usize>, message: impl Into<String>) -> Result<T> {
        Err(Error::Syntax {
            span: self.tokens[tokens.start].1.start..self.tokens[tokens.end - 1].1.end,
            message: message.into(),
        })
    }

    fn fail_here<T>(&self, message: impl Into<String>) -> Result<T> {
        self.fail(self.next..self.next + 1, message)
    }

    fn take(&mut self, symbol: char) -> bool {
        let is_next = self.tokens[self.next].0 == Token::Symbol(symbol);
        self.next += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, wanted: Token) -> Result<()> {
        match (self.tokens[self.next].0, wanted) {
            (Token::End, Token::End) => Ok(()),
            (_, Token::Symbol(symbol)) if self.take(symbol) => Ok(()),
            (Token::Name(_) | Token::Number(_) | Token::Symbol('('), _) => {
                self.fail_here("an operator is missing before this; write * to multiply")
            }
            (Token::Symbol(','), _) => self.fail_here(
                "a comma only separates a function's arguments; write decimals with a point, as in 0.5",
            ),
            (Token::Symbol('<' | '>' | '='), _) => {
                self.fail_here("formulas have no comparisons; write step(a - b) for a >= b")
            }
            (_, Token::Symbol(symbol)) => self.fail_here(format!("a closing `{symbol}` is missing here")),
            _ => self.fail_here(
                "this does not belong here; the operators are + - * / ^, and brackets come in pairs",
            ),
        }
    }

    /// The term, or its error, placed on the tokens from `first` on.
    fn checked(&self, first: usize, term: Term) -> Result<Term> {
        term.kind().or_else(|error| self.fail(first..self.next, error.to_string())).map(|_| term)
    }

    /// Reads operators that bind more tightly than `floor`.
    fn expression(&mut self, floor: u8) -> Result<Term> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return self.fail_here(format!(
                "the formula is nested more than {MAX_NESTING} deep; name its parts in [define]"
            ));
        }
        let first = self.next;
        let mut left = self.operand()?;
        loop {
            let (f, power) = match self.tokens[self.next].0 {
                Token::Symbol('+') => (Binary::Add, 1),
                Token::Symbol('-') => (Binary::Sub, 1),
                Token::Symbol('*') => (Binary::Mul, 2),
                Token::Symbol('/') => (Binary::Div, 2),
                Token::Symbol('^') => (Binary::Pow, SIGN + 1),
                _ => break,
            };
            if power <= floor {
                break;
            }
            self.next += 1;
            let right = self.expression(power.min(SIGN))?;
            left = self.checked(first, left.binary(f, &right))?;
        }
        self.nesting -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Term> {
        let first = self.next;
        self.next += 1;
        let token = self.tokens[first].0;
        let mut term = match token {
            Token::Number(value) => value.into(),
            Token::Symbol('-') => -self.expression(SIGN)?,
            Token::Symbol('+') => self.expression(SIGN)?,
            Token::Symbol('(') => self.closed(')')?,
            Token::Name(name) if self.take('(') => self.call(name, first)?,
            Token::Name(name) => self.named(name, first)?,
            _ => return self.fail(first..first + 1, "a number, a name or a bracket is missing here"),
        };
        while self.take('[') {
            term = term.element(self.closed(']')?);
        }
        self.checked(first, term)
    }

    fn closed(&mut self, bracket: char) -> Result<Term> {
        let inner = self.expression(0)?;
        self.expect(Token::Symbol(bracket))?;
        Ok(inner)
    }

    fn named(&self, name: &str, at: usize) -> Result<Term> {
        let variable = Variable::NAMED.into_iter().find(|variable| variable.name() == name);
        if let Some(term) = variable.map(Term::from).or_else(|| self.definitions.get(name).cloned()) {
            return Ok(term);
        }
        let known = Variable::NAMED
            .map(Variable::name)
            .into_iter()
            .chain(["pi"])
            .chain(self.definitions.keys().map(String::as_str));
        let remedy = match (name, closest(name, known)) {
            ("pi" | "π", _) => return Ok(std::f64::consts::PI.into()),
            ("z", _) => "z is the sequence `zk`, as in sum(zk^2)".into(),
            ("u", _) => "the value of u is `y`".into(),
            ("e", _) => "write exp(...)".into(),
            _ if FUNCTIONS.contains(&name) => format!("it is a function, so write {name}(...)"),
            (_, Some(near)) => format!("did you mean `{near}`?"),
            _ => format!(
                "define it in [define], or use one of {}",
                Variable::NAMED.map(Variable::name).join(", ")
            ),
        };
        self.fail(at..at + 1, format!("unknown name `{name}`; {remedy}"))
    }

    fn call(&mut self, name: &str, at: usize) -> Result<Term> {
        if !FUNCTIONS.contains(&name) {
            let remedy = match if name == "ln" { Some("log") } else { closest(name, FUNCTIONS) } {
                _ if self.named(name, at).is_ok() => format!("to multiply, write {name} * (...)"),
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the functions are {}", FUNCTIONS.join(", ")),
            };
            return self.fail(at..at + 1, format!("unknown function `{name}`; {remedy}"));
        }
        let mut args = vec![self.expression(0)?];
        while self.take(',') {
            args.push(self.expression(0)?);
        }
        self.expect(Token::Symbol(')'))?;
        Ok(match (name, &args[..]) {
            ("sin", [a]) => a.sin(),
            ("cos", [a]) => a.cos(),
            ("exp", [a]) => a.exp(),
            ("log", [a]) => a.log(),
            ("sqrt", [a]) => a.sqrt(),
            ("tanh", [a]) => a.tanh(),
            ("abs", [a]) => a.abs(),
            ("step", [a]) => a.step(),
            ("integral", [a]) => a.integral(),
            ("sum", [a]) => a.sum(),
            ("mean", [a]) => a.mean(),
            ("max", [a, b]) => a.max(b),
            ("min", [a, b]) => a.min(b),
            ("at", [a, b]) => a.at(b),
            ("max" | "min" | "at", _) => {
                return self.fail(at..self.next, format!("{name} takes two arguments, not {}", args.len()));
            }
            _ => {
                return self.fail(
                    at..self.next,
                    format!(
                        "{name} takes one argument, not {}; decimals have a point, as in 0.5",
                        args.len()
                    ),
                );
            }
        })
    }
}
