//! Reads N-Triples, N-Quads, Turtle, TriG and RDF/XML with Oxigraph's parsers. Each triple becomes
//! an `Edge`. An IRI is a node's name. A literal becomes a `Number`, an `Item`, or a `List` of an
//! `Item` and its language or datatype. The graphs of a triple are a value under the key `graph`.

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

use super::xml::Events;
use crate::conventions::{DEFAULT_BASE_IRI, is_stdio};
use crate::error::RecordResult;
use crate::import::batch::{Names, Shape};
use crate::import::cell::{Cell, Hint};
use crate::import::numbers::exact_decimal;
use crate::import::sink::Sink;
use crate::limits::MAX_TRIPLE_LINES;
use crate::lines::{Line, Lines};
use crate::source::Source;
use crate::{BadRecord, Fault, Format, Place};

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
/// In a batch, a literal is this character, its tag, this character again, and its text. No IRI has
/// it.
const LITERAL: char = '\0';
const NUMBER_TAG: &str = "#";

pub fn read(mut source: Source, format: Format, sink: &mut Sink<'_>) -> Result<()> {
    sink.note("RDF triples");
    sink.schema.has_sets = true;
    let [source_type, target_type] = sink.end_types();
    let shape = Shape::Statement {
        source: source_type,
        target: target_type,
    };
    let mut writer = Writer {
        shape,
        digest: None,
        blanks: HashMap::default(),
    };
    if is_stdio(&source.path) || !source.path.is_file() {
        // A pipe cannot be read again when its first blank node comes.
        let mut copy = source.spool()?;
        writer.digest = Some(digest(&mut copy).map_err(|error| source.error(error))?);
        io::Seek::rewind(&mut copy).map_err(|error| source.error(error))?;
        source.reader = Box::new(copy);
    }
    match format {
        Format::Turtle => read_turtle(Lines::new(source), &mut writer, sink),
        Format::RdfXml => read_xml(Events::new(source), &mut writer, sink),
        _ => read_lines(Lines::new(source), &mut writer, sink),
    }
}

/// Whether a line is a statement of N-Quads that has a graph.
pub fn is_quad(line: &str) -> bool {
    let first = NQuadsParser::new().for_slice(line).next();
    matches!(first, Some(Ok(quad)) if !quad.graph_name.is_default_graph())
}

/// N-Triples is N-Quads without graphs.
fn read_lines(mut lines: Lines, writer: &mut Writer, sink: &mut Sink<'_>) -> Result<()> {
    let mut line = Line::default();
    while lines.read(&mut line)? {
        match parse_line(&line) {
            Ok(quads) => {
                for quad in quads {
                    writer.write(quad, line.place(), sink)?;
                }
            }
            Err(cause) => sink.reject(line.place(), cause)?,
        }
    }
    Ok(())
}

fn parse_line(line: &Line) -> RecordResult<Vec<Quad>> {
    let quads = NQuadsParser::new().for_slice(line.checked()?);
    quads.collect::<Result<_, _>>().map_err(cause)
}

/// Turtle is TriG without graphs. A statement can span lines and hold many triples, so after a
/// fault there is no telling what would be left out: it is never skipped.
fn read_turtle(mut lines: Lines, writer: &mut Writer, sink: &mut Sink<'_>) -> Result<()> {
    let path = &sink.import.path;
    let parser = TriGParser::new().with_base_iri(file_url(path));
    let mut parser = parser
        .map_err(|error| sink.error(Fault::malformed(error)))?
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
        // The parser rereads an unfinished token from its start. Asking it only when a long token
        // has doubled keeps the time linear.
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
            writer.write(quad, line.place(), sink)?;
            waiting_lines = 0;
        }
        if waiting_lines > MAX_TRIPLE_LINES {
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
            let has_more = self.events.borrow_mut().copy_next(self.pending.get_mut());
            if !has_more.map_err(io::Error::other)? {
                break;
            }
        }
        self.pending.read(out)
    }
}

fn read_xml(events: Events, writer: &mut Writer, sink: &mut Sink<'_>) -> Result<()> {
    let events = RefCell::new(events);
    let parser = RdfXmlParser::new().with_base_iri(file_url(&sink.import.path));
    let parser = parser.map_err(|error| sink.error(Fault::malformed(error)))?;
    let xml = CheckedXml {
        events: &events,
        pending: Default::default(),
    };
    for triple in parser.for_reader(xml) {
        let triple = triple.map_err(|error| match error {
            RdfXmlParseError::Io(error) => error
                .downcast::<Error>()
                .unwrap_or_else(|other| sink.error(other)),
            RdfXmlParseError::Syntax(error) => events.borrow().error(error),
        })?;
        writer.write(
            triple.in_graph(GraphName::DefaultGraph),
            events.borrow().place(),
            sink,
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

/// The base IRI of a file, which its relative IRIs are resolved against.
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
    io::copy(text, &mut hasher)?;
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
    fn write(&mut self, quad: Quad, place: Place, sink: &mut Sink<'_>) -> Result<()> {
        let source = self.name(quad.subject, sink)?;
        let target = match quad.object {
            Term::NamedNode(node) => name_of_iri(node),
            Term::BlankNode(node) => self.name(node.into(), sink)?,
            Term::Literal(literal) => literal_name(&literal),
        };
        let relation = name_of_iri(quad.predicate);
        sink.record(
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
            GraphName::BlankNode(node) => self.name(node.into(), sink)?,
        };
        if let Some(key) = sink.key("graph", Hint::Text) {
            sink.cell(key, Cell::Value(graph.into()));
        }
        Ok(())
    }

    fn name(&mut self, node: NamedOrBlankNode, sink: &Sink<'_>) -> Result<String> {
        let blank = match node {
            NamedOrBlankNode::NamedNode(node) => return Ok(name_of_iri(node)),
            NamedOrBlankNode::BlankNode(blank) => blank,
        };
        let digest = match &self.digest {
            Some(known) => known,
            None => {
                let import = sink.import;
                let mut text =
                    Source::open(&import.path, None)?.decoded(import.encoding.as_deref())?;
                self.digest
                    .insert(digest(&mut text.reader).map_err(|error| sink.error(error))?)
            }
        };
        let next = self.blanks.len() + 1;
        Ok(format!(
            "_:{digest}-{}",
            self.blanks.entry(blank).or_insert(next)
        ))
    }
}

/// The name of an IRI's node. That is the whole IRI, unless an export has made it from a name.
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

/// Encodes a literal as a name that [`add_object`] decodes.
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

/// Adds the object of a triple: a node of type `ty`, or the atom of a literal.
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
        NUMBER_TAG => {
            let number: f64 = text.parse().expect("`literal_name` wrote it");
            space.add(&Atom::number([number])?)
        }
        _ => space.link(types::ListLink, &[item(text)?, item(tag)?]),
    }
}
