//! Reads N-Triples and Turtle. Each triple becomes an `Edge`.

use std::path::Path;
use std::time::SystemTime;

use atomspace::{Atom, Result, types};
use foldhash::HashMap;
use oxrdf::vocab::xsd;
use oxrdf::{BlankNode, Literal, Term, Triple};
use oxttl::{NTriplesParser, TurtleParser, TurtleSyntaxError};

use super::Place;
use super::batch::Batch;
use super::intake::Intake;
use super::numbers::fits_a_double;
use super::source::{Line, Lines};
use crate::interchange::is_standard;

const SCHEMA: &str = "http://www.w3.org/2001/XMLSchema#";
const FRACTIONAL: &[&str] = &["decimal", "double", "float"];
const WHOLE: &[&str] = &[
    "integer",
    "long",
    "int",
    "short",
    "byte",
    "nonNegativeInteger",
    "positiveInteger",
    "nonPositiveInteger",
    "negativeInteger",
    "unsignedLong",
    "unsignedInt",
    "unsignedShort",
    "unsignedByte",
];

pub fn read_n_triples(mut lines: Lines, intake: &mut Intake<'_>) -> Result<()> {
    let (mut names, mut line) = (Names::new(intake), Line::default());
    while lines.read(&mut line)? {
        intake.record(line.place(), |batch| {
            NTriplesParser::new()
                .for_slice(line.checked()?)
                .try_for_each(|triple| names.write(triple.map_err(cause)?, batch))
        })?;
    }
    Ok(())
}

/// A statement can span lines and hold many triples, so after a fault there is no telling what
/// would be left out: it is never skipped.
pub fn read_turtle(mut lines: Lines, intake: &mut Intake<'_>) -> Result<()> {
    let (path, mut names) = (&intake.import.path, Names::new(intake));
    let parser = TurtleParser::new().with_base_iri(file_url(path));
    let mut parser = parser.map_err(|cause| intake.failure(cause))?.low_level();
    let (mut line, mut has_more, mut waiting) = (Line::default(), true, 0);
    while has_more {
        has_more = lines.read(&mut line)?;
        let fault = |place, cause| super::BadRecord::at(path, place, cause);
        if has_more {
            parser.extend_from_slice(
                line.checked().map_err(|it| fault(line.place(), it))?.as_bytes(),
            );
            parser.extend_from_slice(&[line.ending as u8]);
        } else {
            parser.end();
        }
        // The parser reads an unfinished token from its start each time, so a long one is let grow.
        waiting += 1_u64;
        if has_more && waiting > 64 && !waiting.is_power_of_two() {
            continue;
        }
        while let Some(triple) = parser.parse_next() {
            let triple =
                triple.map_err(|it| fault(Place::Line(it.location().start.line + 1), cause(it)))?;
            intake.record(line.place(), |batch| names.write(triple, batch))?;
            waiting = 0;
        }
        if waiting > 1 << 20 {
            return Err(
                fault(line.place(), "no triple has ended for a million lines".into()).into()
            );
        }
    }
    Ok(())
}

fn cause(error: TurtleSyntaxError) -> String {
    format!("{} at character {}", error.message(), error.location().start.column + 1)
}

/// What relative IRIs start from.
fn file_url(path: &Path) -> String {
    let path = std::path::absolute(path).unwrap_or_default();
    let escape = |byte: &u8| match byte {
        b'/' | b'.' | b'-' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
            char::from(*byte).into()
        }
        _ => format!("%{byte:02X}"),
    };
    format!("file://{}", String::from_iter(path.as_os_str().as_encoded_bytes().iter().map(escape)))
}

/// Blank nodes are numbered as they come, and marked with their file: importing it again gives
/// the same nodes, and another file gives others.
struct Names {
    file: u64,
    blanks: HashMap<BlankNode, usize>,
}

impl Names {
    fn new(intake: &mut Intake<'_>) -> Self {
        intake.report.reading = "RDF triples".into();
        let path = &intake.import.path;
        let origin = match is_standard(path) {
            true => format!("{:?}", SystemTime::now()),
            false => file_url(path),
        };
        // FNV-1a, since the names are stored, and Rust's own hash may change with its version.
        let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = origin.bytes().fold(0xcbf2_9ce4_8422_2325, mix);
        Self { file: (hash ^ hash >> 48) & ((1 << 48) - 1), blanks: HashMap::default() }
    }

    fn write(&mut self, triple: Triple, batch: &mut Batch) -> Result<(), String> {
        for term in [triple.subject.into(), triple.object] {
            match term {
                Term::NamedNode(node) => batch.push_name(node.as_str()),
                Term::BlankNode(node) => {
                    let next = self.blanks.len() + 1;
                    batch.push_name(&format!(
                        "_:{:012x}-{}",
                        self.file,
                        self.blanks.entry(node).or_insert(next)
                    ));
                }
                Term::Literal(literal) => {
                    batch.push_atom(literal_atom(&literal).map_err(|it| it.to_string())?)
                }
            }
        }
        batch.join(triple.predicate.as_str());
        Ok(())
    }
}

/// A `Number`; an `Item`; or a `List` of that and the language or the datatype.
fn literal_atom(literal: &Literal) -> Result<Atom> {
    let (text, datatype) = (literal.value(), literal.datatype());
    let number = match datatype.as_str().strip_prefix(SCHEMA) {
        Some(name) if FRACTIONAL.contains(&name) => text.parse().ok(),
        Some(name) if WHOLE.contains(&name) => text
            .parse::<i128>()
            .ok()
            .filter(|it| fits_a_double(it.unsigned_abs()))
            .map(|it| it as f64),
        _ => None,
    };
    let item = |text: &str| Atom::node(types::ItemNode, text);
    match (number, literal.language()) {
        (Some(number), _) => Atom::number([number]),
        (_, Some(language)) => {
            Atom::link(types::ListLink, &[item(text)?, item(&format!("@{language}"))?])
        }
        _ if datatype == xsd::STRING => item(text),
        _ => Atom::link(types::ListLink, &[item(text)?, item(datatype.as_str())?]),
    }
}
