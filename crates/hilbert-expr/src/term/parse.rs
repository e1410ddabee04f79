//! The formula parser.

use std::ops::Range;

use winnow::ascii::{digit0, digit1};
use winnow::combinator::{alt, opt};
use winnow::error::ContextError;
use winnow::token::{any, one_of, take_while};
use winnow::{LocatingSlice, Parser};

use super::{MAX_SIZE, Term, Variable};
use crate::{Binary, Error, Result};

/// The names of the functions that a formula can call.
pub const FUNCTIONS: [&str; 26] = [
    "sin",
    "cos",
    "exp",
    "log",
    "sqrt",
    "tanh",
    "abs",
    "step",
    "max",
    "min",
    "integral",
    "at",
    "sum",
    "mean",
    "erf",
    "normal_cdf",
    "atan",
    "sinh",
    "cosh",
    "sign",
    "project",
    "field",
    "diff",
    "apply",
    "w",
    "z",
];

/// The most tokens that the indexed sums of one formula may read, in all their terms.
const MAX_REPEATED: usize = 10 * MAX_SIZE;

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
    scored
        .filter(|(distance, _)| *distance <= word.len() / 3)
        .min_by_key(|&(distance, name)| (distance, name.len(), name))
        .map(|(_, name)| name)
}

/// Parses a formula. `definitions` gives names beyond the built-in ones, and wins over those.
///
/// If it gives `modes` a number, only the limits of an indexed sum read that.
///
/// ```
/// use hilbert_expr::{Kind, Term, parse};
///
/// let definitions = [("depth".to_string(), Term::from(2.0))].into();
/// assert_eq!(parse("exp(-depth * integral(x^2))", &definitions)?.kind()?, Kind::Scalar);
/// # Ok::<(), hilbert_expr::Error>(())
/// ```
pub fn parse(text: &str, definitions: &std::collections::BTreeMap<String, Term>) -> Result<Term> {
    let mut reader =
        Reader { tokens: tokens(text), next: 0, nesting: 0, definitions, indices: Vec::new(), repeated: 0 };
    let term = reader.expression(0)?;
    reader.expect(Token::End)?;
    Ok(term)
}

struct Reader<'a> {
    tokens: Vec<(Token<'a>, Range<usize>)>,
    next: usize,
    nesting: usize,
    definitions: &'a std::collections::BTreeMap<String, Term>,
    /// The index of each sum that is being read, with its value.
    indices: Vec<(&'a str, f64)>,
    /// The tokens that those sums have read.
    repeated: usize,
}

/// How tightly a sign binds: less than `^`, so that −x^2 is −(x²), and more than `*`.
const SIGN: u8 = 3;

impl<'a> Reader<'a> {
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
        let index = self.indices.iter().rfind(|(own, _)| *own == name).map(|&(_, value)| value.into());
        let defined = self.definitions.get(name).filter(|_| name != "modes").cloned();
        let built_in = || {
            Variable::NAMED.map(|variable| (variable.name(), variable)).into_iter().chain(Variable::YIELDING)
        };
        if let Some(term) =
            index.or(defined).or_else(|| Some(built_in().find(|(own, _)| *own == name)?.1.into()))
        {
            return Ok(term);
        }
        let known =
            built_in().map(|(name, _)| name).chain(["pi"]).chain(self.definitions.keys().map(String::as_str));
        let remedy = match (name, closest(name, known)) {
            ("pi" | "π", _) => return Ok(std::f64::consts::PI.into()),
            ("z", _) => "z is the sequence `zk`, as in sum(zk^2)".into(),
            ("w", _) => "the noise belongs in the diffusion".into(),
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
        if let Some(index) = self.index_of_sum().filter(|_| name == "sum") {
            return self.indexed_sum(index, at);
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
            ("erf", [a]) => a.erf(),
            ("normal_cdf", [a]) => a.normal_cdf(),
            ("atan", [a]) => a.atan(),
            ("sinh", [a]) => a.sinh(),
            ("cosh", [a]) => a.cosh(),
            ("sign", [a]) => a.sign(),
            ("integral", [a]) => a.integral(),
            ("sum", [a]) => a.sum(),
            ("mean", [a]) => a.mean(),
            ("max", [a]) => a.largest(),
            ("min", [a]) => a.smallest(),
            ("max", [a, b]) => a.max(b),
            ("min", [a, b]) => a.min(b),
            ("at", [a, position @ ..]) if !position.is_empty() => a.at_point(position),
            ("project", [a]) => a.coefficients(),
            ("field", [a]) => a.field(),
            ("diff", [a]) => a.derivative(),
            ("diff", [a, axis]) => match axis.as_number() {
                Some(axis @ (1.0 | 2.0 | 3.0)) => a.derivative_along(axis as usize),
                axis => Term::invalid(axis.map_or(Error::Varies, Error::Axis)),
            },
            ("apply", [operator, a]) => operator.applied_to(a),
            ("w", [a]) if let Some(component) = a.as_component() => component.noise(),
            ("z", [a]) if let Some(component) = a.as_component() => component.z(),
            _ => {
                let takes = match name {
                    "w" | "z" => {
                        return self.fail(at..self.next, format!("{name} takes the name of a component"));
                    }
                    "max" | "min" | "diff" => "one or two arguments",
                    "at" | "apply" => "two arguments",
                    "sum" => {
                        "a sequence, or a formula, an index and its two limits as in sum(xk[j], j, 1, 4): one or four arguments"
                    }
                    _ => "one argument",
                };
                let message =
                    format!("{name} takes {takes}, not {}; decimals have a point, as in 0.5", args.len());
                return self.fail(at..self.next, message);
            }
        })
    }

    /// The name of the index and the place of its token, if the arguments ahead are an indexed sum's.
    fn index_of_sum(&self) -> Option<(&'a str, usize)> {
        let mut depth = 0;
        for (place, (token, _)) in self.tokens.iter().enumerate().skip(self.next) {
            match token {
                Token::Symbol('(' | '[') => depth += 1,
                Token::Symbol(')' | ']') if depth == 0 => return None,
                Token::Symbol(')' | ']') => depth -= 1,
                Token::Symbol(',') if depth == 0 => {
                    let [(Token::Name(name), _), (Token::Symbol(','), _), ..] = self.tokens[place + 1..]
                    else {
                        return None;
                    };
                    return Some((name, place + 1));
                }
                _ => {}
            }
        }
        None
    }

    /// Reads the limits, and then the formula once for each value of the index.
    fn indexed_sum(&mut self, (name, place): (&'a str, usize), at: usize) -> Result<Term> {
        let formula = std::mem::replace(&mut self.next, place + 2);
        let (first, last, end) = (self.limit(',')?, self.limit(')')?, self.next);
        let count = (last - first + 1.0).max(0.0) as usize;
        self.repeated = self.repeated.saturating_add(count.saturating_mul(place - formula));
        if self.repeated > MAX_REPEATED {
            return self.fail(at..end, Error::TooLarge(MAX_SIZE).to_string());
        }
        let mut terms = Vec::new();
        for j in 0..count {
            self.next = formula;
            self.indices.push((name, first + j as f64));
            terms.push(self.closed(',')?);
            self.indices.pop();
        }
        self.next = end;
        Ok(Term::total(&terms))
    }

    /// A whole number, and the symbol after it.
    fn limit(&mut self, symbol: char) -> Result<f64> {
        let first = self.next;
        let modes = self.definitions.get("modes");
        let limit = self
            .closed(symbol)?
            .substituted(|variable| modes.filter(|_| variable == Variable::Modes).cloned());
        match limit.as_number() {
            Some(limit) if limit.fract() == 0.0 => Ok(limit),
            _ => self.fail(first..self.next - 1, "the limits of a sum are fixed whole numbers"),
        }
    }
}
