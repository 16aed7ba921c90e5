//! Sets of characters (SRFI-14), as inversion lists.

use std::sync::Arc;

use parking_lot::RwLock;

use super::characters::{category, is_digit, is_letter};
use crate::{Args, Error, Foreign, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "char-set? x",
        "Whether x is a set of characters.",
        |_, args| Ok(args[0].downcast::<CharSet>().is_some().into()),
    ),
    Native::new(
        "char-set-contains? set character",
        "Whether the set has the character.",
        |_, args| Ok(set(args, 0)?.members().contains(args.char(1)?).into()),
    ),
    Native::new(
        "char-set character ...",
        "The set of these characters.",
        of_characters,
    ),
    Native::new("%char-range start end", "", |_, args| {
        let start = args.index(0)?.min(CODE_POINTS as usize) as u32;
        let end = args.index(1)?.min(CODE_POINTS as usize) as u32;
        if start > end {
            return Err(Error::out_of_range(1, &args[1]));
        }
        Ok(CharSet::wrap(merge(&[start, end], ALL, |a, b| a && b)))
    }),
    Native::new("%standard-char-set name", "", standard),
    Native::new(
        "char-set-union set ...",
        "The characters in any set.",
        |_, args| fold(args, 0, &[], |a, b| a || b),
    ),
    Native::new(
        "char-set-intersection set ...",
        "The characters in every set.",
        |_, args| fold(args, 0, ALL, |a, b| a && b),
    ),
    Native::new(
        "char-set-xor set ...",
        "The characters in an odd number of the sets.",
        |_, args| fold(args, 0, &[], |a, b| a != b),
    ),
    Native::new(
        "char-set-difference set other ...",
        "The characters of the first set that are in no other.",
        |_, args| fold(args, 1, &set(args, 0)?.edges(), |a, b| a && !b),
    ),
    Native::new(
        "char-set-complement set",
        "All other characters.",
        |_, args| fold(args, 0, ALL, |a, b| a && !b),
    ),
    Native::new(
        "char-set-size set",
        "The number of characters.",
        |_, args| {
            Ok(set(args, 0)?
                .edges()
                .chunks(2)
                .map(|run| run[1] - run[0])
                .sum::<u32>()
                .into())
        },
    ),
    Native::new(
        "char-set->list set",
        "The characters, in ascending order.",
        |_, args| {
            let edges = set(args, 0)?.edges();
            Ok(Value::list(
                edges
                    .chunks(2)
                    .flat_map(|run| run[0]..run[1])
                    .filter_map(char::from_u32),
            ))
        },
    ),
    // The first character whose code is at least this, or #f.
    Native::new("%char-set-next set code", "", |_, args| {
        let code = args.index(1)?.min(CODE_POINTS as usize) as u32;
        let edges = set(args, 0)?.edges();
        let passed = edges.partition_point(|&edge| edge <= code);
        let next = if passed % 2 == 1 {
            Some(code)
        } else {
            edges.get(passed).copied()
        };
        Ok(next.and_then(char::from_u32).into())
    }),
    Native::new("%char-set-assign! set other", "", |_, args| {
        let members = set(args, 1)?.members();
        *set(args, 0)?.members.write() = members;
        Ok(args[0].clone())
    }),
];

const CODE_POINTS: u32 = 0x11_0000;
/// Every character: all code points but the surrogates.
const ALL: &[u32] = &[0, 0xd800, 0xe000, CODE_POINTS];
/// The planes in which Unicode assigns characters other than for private use.
const ASSIGNED_PLANES: [std::ops::Range<u32>; 2] = [0..0x4_0000, 0xe_0000..0xe_1000];

pub(super) struct CharSet {
    members: RwLock<Members>,
}

#[derive(Clone)]
pub(super) enum Members {
    /// The codes at which membership flips, in ascending order. The first starts a run of members.
    Edges(Arc<[u32]>),
    /// A standard set that has not been listed, since that tests every character.
    Test(fn(char) -> bool),
}

impl Members {
    pub fn contains(&self, character: char) -> bool {
        match self {
            Members::Edges(edges) => is_inside(edges, character.into()),
            Members::Test(test) => test(character),
        }
    }
}

impl Foreign for CharSet {
    fn describe(&self) -> String {
        let character = |code| Value::from(char::from_u32(code));
        let mut runs = Vec::new();
        for run in self.edges().chunks(2) {
            runs.push(match run[1] - run[0] {
                1 => format!("{:?}", character(run[0])),
                _ => format!("{:?}..{:?}", character(run[0]), character(run[1] - 1)),
            });
        }
        format!("#<charset {{{}}}>", runs.join(" "))
    }
}

impl CharSet {
    fn wrap(edges: Vec<u32>) -> Value {
        Value::foreign(CharSet {
            members: Members::Edges(edges.into()).into(),
        })
    }

    pub fn members(&self) -> Members {
        self.members.read().clone()
    }

    fn edges(&self) -> Arc<[u32]> {
        let mut members = self.members.write();
        let test = match &*members {
            Members::Edges(edges) => return edges.clone(),
            Members::Test(test) => *test,
        };
        let codes = ASSIGNED_PLANES.into_iter().flatten();
        let edges: Arc<[u32]> =
            edges_of(codes.filter(|&code| char::from_u32(code).is_some_and(test))).into();
        *members = Members::Edges(edges.clone());
        edges
    }
}

fn set(args: Args<'_>, position: usize) -> Result<&CharSet> {
    args.foreign(position, "a character set")
}

fn is_inside(edges: &[u32], code: u32) -> bool {
    edges.partition_point(|&edge| edge <= code) % 2 == 1
}

/// The inversion list of codes that strictly ascend.
fn edges_of(codes: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut edges = Vec::new();
    for code in codes {
        match edges.last_mut() {
            Some(end) if *end == code => *end += 1,
            _ => edges.extend([code, code + 1]),
        }
    }
    edges
}

/// The set of the codes for which `keep` holds of their membership of `a` and of `b`.
fn merge(a: &[u32], b: &[u32], keep: fn(bool, bool) -> bool) -> Vec<u32> {
    let mut candidates = [a, b].concat();
    candidates.sort();
    let mut edges = Vec::new();
    for code in candidates {
        let was_inside = edges.len() % 2 == 1;
        if keep(is_inside(a, code), is_inside(b, code)) != was_inside {
            edges.push(code);
        }
    }
    edges
}

/// Merges the sets from `first` on into `start`.
fn fold(
    args: Args<'_>,
    first: usize,
    start: &[u32],
    keep: fn(bool, bool) -> bool,
) -> Result<Value> {
    let mut edges = start.to_vec();
    for position in first..args.len() {
        edges = merge(&edges, &set(args, position)?.edges(), keep);
    }
    Ok(CharSet::wrap(edges))
}

fn of_characters(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut codes = Vec::new();
    for position in 0..args.len() {
        codes.push(u32::from(args.char(position)?));
    }
    codes.sort_unstable();
    codes.dedup();
    Ok(CharSet::wrap(edges_of(codes.into_iter())))
}

fn is_graphic(character: char) -> bool {
    !category(character).starts_with(['C', 'Z'])
}

fn standard(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let test: fn(char) -> bool = match args.symbol(0)?.name() {
        "letter" => is_letter,
        "digit" => is_digit,
        "letter+digit" => |c| is_letter(c) || is_digit(c),
        "lower-case" => char::is_lowercase,
        "upper-case" => char::is_uppercase,
        "title-case" => |c| category(c) == "Lt",
        "whitespace" => char::is_whitespace,
        "blank" => |c| c == '\t' || category(c) == "Zs",
        "punctuation" => |c| category(c).starts_with('P'),
        "symbol" => |c| category(c).starts_with('S'),
        "graphic" => is_graphic,
        "printing" => |c| is_graphic(c) || c.is_whitespace(),
        _ => return Err(args.wrong(0, "the name of a standard set")),
    };
    Ok(Value::foreign(CharSet {
        members: Members::Test(test).into(),
    }))
}
