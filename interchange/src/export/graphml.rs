//! Writes GraphML. A `Concept` has its name for its id, and each value is a `data`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use atomspace::{Value, types};
use foldhash::HashSet;
use quick_xml::escape::escape;

use super::fields::{Column, Element, element_text, label};
use super::graph::{Graph, Properties, Vertex};
use super::{Out, WriteError, text};
use crate::Fault;
use crate::conventions::{GRAPHML_NAME, GRAPHML_TYPE};
use crate::error::quoted;

/// The declarations of the data of nodes, or of edges.
struct Keys {
    /// `node` or `edge`.
    domain: &'static str,
    /// By name, each with its number.
    columns: BTreeMap<String, (usize, Column)>,
}

pub fn write(graph: &Graph, out: Out<'_>) -> Result<(), WriteError> {
    let nodes: Vec<Properties> = graph
        .vertices
        .iter()
        .map(node_data)
        .collect::<Result<_, _>>()?;
    let mut edges = Vec::new();
    for arc in &graph.arcs {
        // An import looks for `predicate` before `relation`.
        let name = if arc.properties.contains_key("relation") {
            "predicate"
        } else {
            "relation"
        };
        edges.push(with_reserved(arc.properties.clone(), name, &arc.relation)?);
    }
    let node_keys = Keys::survey("node", &nodes)?;
    let edge_keys = Keys::survey("edge", &edges)?;
    let ids = ids(&graph.vertices)?;

    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<graphml xmlns="http://graphml.graphdrawing.org/xmlns">"#
    )?;
    node_keys.declare(out)?;
    edge_keys.declare(out)?;
    writeln!(out, r#"  <graph edgedefault="directed">"#)?;
    for (id, data) in ids.iter().zip(&nodes) {
        write!(out, r#"    <node id="{id}">"#)?;
        node_keys.write(data, out)?;
        writeln!(out, "</node>")?;
    }
    for (arc, data) in graph.arcs.iter().zip(&edges) {
        write!(
            out,
            r#"    <edge source="{}" target="{}">"#,
            ids[arc.source], ids[arc.target]
        )?;
        edge_keys.write(data, out)?;
        writeln!(out, "</edge>")?;
    }
    Ok(writeln!(out, "  </graph>\n</graphml>")?)
}

fn is_named_by_id(vertex: &Vertex) -> bool {
    vertex.atom.atom_type() == types::ConceptNode && !vertex.atom.name().is_empty()
}

fn node_data(vertex: &Vertex) -> Result<Properties, WriteError> {
    let data = vertex.properties.clone();
    if is_named_by_id(vertex) {
        return Ok(data);
    }
    let data = with_reserved(data, GRAPHML_TYPE, vertex.atom.atom_type().name())?;
    with_reserved(data, GRAPHML_NAME, &label(&vertex.atom))
}

/// Adds data under a name that no value may have.
fn with_reserved(mut data: Properties, name: &str, text: &str) -> Result<Properties, WriteError> {
    match data.insert(name.into(), text.into()) {
        None => Ok(data),
        Some(_) => {
            let cause = format!(
                "a value has the key {}, which GraphML needs for itself",
                quoted(name)
            );
            Err(Fault::mismatch(cause, "choose the keys with --key").into())
        }
    }
}

/// The id of each vertex. That of a `Concept` is its name. Any other is like `User:1`, with primes
/// added while a `Concept` has that name.
fn ids(vertices: &[Vertex]) -> Result<Vec<String>, WriteError> {
    let concepts = vertices.iter().filter(|vertex| is_named_by_id(vertex));
    let mut taken: HashSet<String> = concepts.map(|vertex| vertex.atom.name().into()).collect();
    let mut ids = Vec::new();
    for vertex in vertices {
        let mut id = label(&vertex.atom).into_owned();
        if !is_named_by_id(vertex) {
            id = format!("{}:{id}", vertex.atom.atom_type().short_name());
            while !taken.insert(id.clone()) {
                id.push('\'');
            }
        }
        ids.push(escaped(&id)?);
    }
    Ok(ids)
}

/// Escapes text for XML. White space is escaped too, since a parser would normalise it.
fn escaped(text: &str) -> Result<String, WriteError> {
    let is_forbidden =
        |next: char| (next < ' ' && !"\t\n\r".contains(next)) || "\u{fffe}\u{ffff}".contains(next);
    if text.contains(is_forbidden) {
        let cause = format!("XML cannot hold the control character in {}", quoted(text));
        return Err(Fault::mismatch(cause, "write N-Triples or a table instead").into());
    }
    Ok(escape(text)
        .replace('\t', "&#9;")
        .replace('\n', "&#10;")
        .replace('\r', "&#13;"))
}

impl Keys {
    fn survey(domain: &'static str, all: &[Properties]) -> Result<Self, WriteError> {
        let mut columns = BTreeMap::new();
        for (name, value) in all.iter().flatten() {
            let number = columns.len();
            let (_, column) = columns
                .entry(name.clone())
                .or_insert_with(|| (number, Column::new(name)));
            column.add(value)?;
        }
        Ok(Self { domain, columns })
    }

    /// A vector is a JSON array in a string, with `attr.list` as Neo4j writes it.
    fn declare(&self, out: Out<'_>) -> Result<(), WriteError> {
        let domain = self.domain;
        for (name, (number, column)) in &self.columns {
            let item = match column.element {
                Element::Bool => "boolean",
                Element::F32 => "float",
                Element::F64 => "double",
                Element::Integer(_) => "long",
                Element::Text => "string",
            };
            let ty = if column.is_list {
                format!(r#"string" attr.list="{item}"#)
            } else {
                item.into()
            };
            let name = escaped(name)?;
            writeln!(
                out,
                r#"  <key id="{domain}{number}" for="{domain}" attr.name="{name}" attr.type="{ty}"/>"#
            )?;
        }
        Ok(())
    }

    fn write(&self, data: &Properties, out: Out<'_>) -> Result<(), WriteError> {
        for (name, value) in data {
            let (number, column) = &self.columns[name];
            let field = column.fit(value)?;
            let text = match &field.value {
                Value::Void => continue,
                _ if column.is_list => text::json(&field, true).into(),
                // Java's spellings, which Python reads too.
                _ => match element_text(&field.value, 0).unwrap_or_default() {
                    text if column.element == Element::Text => text,
                    text => Cow::from(text.replace("inf", "Infinity")),
                },
            };
            write!(
                out,
                r#"<data key="{}{number}">{}</data>"#,
                self.domain,
                escaped(&text)?
            )?;
        }
        Ok(())
    }
}
