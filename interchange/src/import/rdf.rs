//! Reads N-Triples, N-Quads, Turtle, TriG and RDF/XML. Each triple becomes an `Edge`.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::{self, Read};
use std::path::Path;

use atomspace::{Atom, AtomSpace, Error, Result, Type, types};
use foldhash::HashMap;
use oxrdf::vocab::xsd;
use oxrdf::{BlankNode, GraphName, Literal, NamedNode, NamedOrBlankNode, Quad, Term};
use oxrdfxml::{RdfXmlParseError, RdfXmlParser};
use oxttl::{NQuadsParser, TriGParser, TurtleSyntaxError};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use sha2::{Digest, Sha256};

use super::batch::{Names, Shape};
use super::intake::{Cell, Hint, Intake};
use super::numbers::exact_decimal;
use super::xml::Events;
use crate::lines::{Line, Lines};
use crate::source::Source;
use crate::{BadRecord, DEFAULT_BASE_IRI, Fault, Format, Place, is_standard};

const XSD: &str = "http://www.w3.org/2001/XMLSchema#";
const FLOATS: &[&str] = &["double", "float"];
const DECIMALS: &[&str] = &[
    "decimal",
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
/// In a batch, a literal is this character, its tag, this character again, and its text. No IRI has it.
const LITERAL: char = '\0';
const NUMBER_TAG: &str = "#";

pub fn read(mut source: Source, format: Format, intake: &mut Intake<'_>) -> Result<()> {
    intake.schema.reading.push("RDF triples".into());
    intake.schema.has_sets = true;
    let [source_type, target_type] = intake.end_types();
    let shape = Shape::Statement {
        source: source_type,
        target: target_type,
    };
    let mut writer = Writer {
        shape,
        digest: None,
        blanks: HashMap::default(),
    };
    if is_standard(&source.path) || !source.path.is_file() {
        // A pipe cannot be read again when its first blank node comes.
        let mut copy = source.spool()?;
        writer.digest = Some(digest(&mut copy).map_err(|error| source.error(error))?);
        io::Seek::rewind(&mut copy).map_err(|error| source.error(error))?;
        source.reader = Box::new(copy);
    }
    match format {
        Format::Turtle => read_turtle(Lines::new(source), &mut writer, intake),
        Format::RdfXml => read_xml(Events::new(source), &mut writer, intake),
        _ => read_lines(Lines::new(source), &mut writer, intake),
    }
}

/// Whether a line is a statement of N-Quads that has a graph.
pub fn is_quad(line: &str) -> bool {
    let first = NQuadsParser::new().for_slice(line).next();
    matches!(first, Some(Ok(quad)) if !quad.graph_name.is_default_graph())
}

/// N-Triples is N-Quads without graphs.
fn read_lines(mut lines: Lines, writer: &mut Writer, intake: &mut Intake<'_>) -> Result<()> {
    let mut line = Line::default();
    while lines.read(&mut line)? {
        let parse = |text| {
            NQuadsParser::new()
                .for_slice(text)
                .collect::<Result<Vec<_>, _>>()
                .map_err(cause)
        };
        match line.checked().map_err(String::from).and_then(parse) {
            Ok(quads) => {
                for quad in quads {
                    writer.write(quad, line.place(), intake)?;
                }
            }
            Err(cause) => intake.reject(line.place(), cause)?,
        }
    }
    Ok(())
}

/// Turtle is TriG without graphs. A statement can span lines and hold many triples, so after a fault
/// there is no telling what would be left out: it is never skipped.
fn read_turtle(mut lines: Lines, writer: &mut Writer, intake: &mut Intake<'_>) -> Result<()> {
    let path = &intake.import.path;
    let parser = TriGParser::new().with_base_iri(file_url(path));
    let mut parser = parser
        .map_err(|error| intake.error(Fault::malformed(error)))?
        .low_level();
    let mut line = Line::default();
    let mut has_more = true;
    let mut waiting_lines = 0_u64;
    while has_more {
        has_more = lines.read(&mut line)?;
        if has_more {
            let text = line
                .checked()
                .map_err(|cause| BadRecord::new(path, line.place(), cause))?;
            parser.extend_from_slice(text.as_bytes());
            parser.extend_from_slice(line.ending.as_bytes());
        } else {
            parser.end();
        }
        // The parser reads an unfinished token from its start each time, so a long one is let grow.
        waiting_lines += 1;
        if has_more && waiting_lines > 64 && !waiting_lines.is_power_of_two() {
            continue;
        }
        while let Some(quad) = parser.parse_next() {
            let quad = quad.map_err(|error| {
                BadRecord::new(
                    path,
                    Place::Line(error.location().start.line + 1),
                    cause(error),
                )
            })?;
            writer.write(quad, line.place(), intake)?;
            waiting_lines = 0;
        }
        if waiting_lines > 1 << 20 {
            return Err(BadRecord::new(
                path,
                line.place(),
                "no triple has ended for a million lines",
            )
            .into());
        }
    }
    Ok(())
}

/// Gives the RDF parser one XML event at a time. That parser knows no lines, and takes a file that
/// is cut off for a whole one.
struct CheckedXml<'a> {
    events: &'a RefCell<Events>,
    pending: io::Cursor<Vec<u8>>,
}

impl Read for CheckedXml<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.pending.position() == self.pending.get_ref().len() as u64 {
            self.pending.set_position(0);
            self.pending.get_mut().clear();
            if !self
                .events
                .borrow_mut()
                .copy_next(self.pending.get_mut())
                .map_err(io::Error::other)?
            {
                break;
            }
        }
        self.pending.read(out)
    }
}

fn read_xml(events: Events, writer: &mut Writer, intake: &mut Intake<'_>) -> Result<()> {
    let events = RefCell::new(events);
    let parser = RdfXmlParser::new().with_base_iri(file_url(&intake.import.path));
    let parser = parser.map_err(|error| intake.error(Fault::malformed(error)))?;
    for triple in parser.for_reader(CheckedXml {
        events: &events,
        pending: Default::default(),
    }) {
        let triple = triple.map_err(|error| match error {
            RdfXmlParseError::Io(error) => error
                .downcast::<Error>()
                .unwrap_or_else(|other| intake.error(other)),
            RdfXmlParseError::Syntax(error) => events.borrow().error(error),
        })?;
        writer.write(
            triple.in_graph(GraphName::DefaultGraph),
            events.borrow().place(),
            intake,
        )?;
    }
    Ok(())
}

fn cause(error: TurtleSyntaxError) -> String {
    format!(
        "{} at character {}",
        error.message(),
        error.location().start.column + 1
    )
}

/// What relative IRIs start from.
fn file_url(path: &Path) -> String {
    const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    let path = std::path::absolute(path).unwrap_or_default();
    format!(
        "file://{}",
        percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED)
    )
}

fn digest(text: &mut dyn Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    while let len @ 1.. = text.read(&mut buffer)? {
        hasher.update(&buffer[..len]);
    }
    Ok(format!("{:.16x}", hasher.finalize()))
}

struct Writer {
    shape: Shape,
    /// Blank nodes are numbered as they come, and marked with a digest of their file's text: the
    /// same text gives the same nodes again, and another text gives others.
    digest: Option<String>,
    blanks: HashMap<BlankNode, usize>,
}

impl Writer {
    fn write(&mut self, quad: Quad, place: Place, intake: &mut Intake<'_>) -> Result<()> {
        let source = self.name(quad.subject, intake)?;
        let target = match quad.object {
            Term::NamedNode(node) => name_of_iri(node),
            Term::BlankNode(node) => self.name(node.into(), intake)?,
            Term::Literal(literal) => literal_name(&literal),
        };
        let relation = name_of_iri(quad.predicate);
        intake.record(
            place,
            self.shape,
            Names {
                source: &source,
                relation: &relation,
                target: &target,
            },
        )?;
        let graph = match quad.graph_name {
            GraphName::DefaultGraph => return Ok(()),
            GraphName::NamedNode(node) => name_of_iri(node),
            GraphName::BlankNode(node) => self.name(node.into(), intake)?,
        };
        if let Some(key) = intake.key("graph", Hint::Text) {
            intake.cell(key, Cell::Value(graph.into()));
        }
        Ok(())
    }

    fn name(&mut self, node: NamedOrBlankNode, intake: &Intake<'_>) -> Result<String> {
        let blank = match node {
            NamedOrBlankNode::NamedNode(node) => return Ok(name_of_iri(node)),
            NamedOrBlankNode::BlankNode(blank) => blank,
        };
        let digest = match &self.digest {
            Some(known) => known,
            None => {
                let import = intake.import;
                let mut text =
                    Source::open(&import.path, false)?.decoded(import.encoding.as_deref())?;
                self.digest
                    .insert(digest(&mut text.reader).map_err(|error| intake.error(error))?)
            }
        };
        let next = self.blanks.len() + 1;
        Ok(format!(
            "_:{digest}-{}",
            self.blanks.entry(blank).or_insert(next)
        ))
    }
}

/// The whole IRI; or the name that an export has made it from.
fn name_of_iri(node: NamedNode) -> String {
    let escaped = node
        .as_str()
        .strip_prefix(DEFAULT_BASE_IRI)
        .filter(|rest| !rest.contains('/'));
    let name = escaped
        .and_then(|rest| percent_decode_str(rest).decode_utf8().ok())
        .map(Cow::into_owned);
    name.filter(|name| !name.starts_with(LITERAL))
        .unwrap_or_else(|| node.into_string())
}

fn literal_name(literal: &Literal) -> String {
    let text = literal.value();
    let datatype = literal.datatype();
    let number = match datatype.as_str().strip_prefix(XSD) {
        Some(name) if FLOATS.contains(&name) => text.parse().ok(),
        Some(name) if DECIMALS.contains(&name) => exact_decimal(text),
        _ => None,
    };
    match (number, literal.language()) {
        (Some(number), _) => format!("{LITERAL}{NUMBER_TAG}{LITERAL}{number:e}"),
        (_, Some(language)) => format!("{LITERAL}@{language}{LITERAL}{text}"),
        _ if datatype == xsd::STRING => format!("{LITERAL}{LITERAL}{text}"),
        _ => format!("{LITERAL}{}{LITERAL}{text}", datatype.as_str()),
    }
}

/// A node of the type; or for a literal a `Number`, an `Item`, or a `List` of that and its language
/// or its datatype.
pub fn add_object(space: &AtomSpace, ty: Type, name: &str) -> Result<Atom> {
    let Some((tag, text)) = name
        .strip_prefix(LITERAL)
        .and_then(|rest| rest.split_once(LITERAL))
    else {
        return space.node(ty, name);
    };
    let item = |text: &str| space.node(types::ItemNode, text);
    match tag {
        "" => item(text),
        NUMBER_TAG => space.add(&Atom::number([text
            .parse::<f64>()
            .expect("`literal_name` wrote it")])?),
        _ => space.link(types::ListLink, &[item(text)?, item(tag)?]),
    }
}
