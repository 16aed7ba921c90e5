//! Writes N-Triples. An arc is a triple, and a value is a literal on its node, or on the
//! `rdf:Statement` that describes its arc.

use atomspace::{Atom, types};
use oxrdf::vocab::{rdf, xsd};
use oxrdf::{BlankNode, Literal, NamedNode, NamedNodeRef, NamedOrBlankNode, Term};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::fields::{Element, Field, element_text, label, measure};
use super::graph::{Graph, Properties};
use super::{Export, Out, Stop, text};
use crate::import::MAX_EXACT_INTEGER;
use crate::{DEFAULT_BASE_IRI, Fault, quoted};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const JSON: NamedNodeRef<'_> =
    NamedNodeRef::new_unchecked("http://www.w3.org/1999/02/22-rdf-syntax-ns#JSON");

struct Writer<'a> {
    base: &'a str,
    out: Out<'a>,
}

pub fn write(export: &Export, graph: &Graph, out: Out<'_>) -> Result<(), Stop> {
    let base = export.base_iri.as_deref().unwrap_or(DEFAULT_BASE_IRI);
    if NamedNode::new(format!("{base}a")).is_err() {
        let cause = format!("{} does not start an IRI", quoted(base));
        return Err(Fault::mismatch(cause, "give a --base such as http://example.org/").into());
    }
    let mut writer = Writer { base, out };
    let mut is_subject: Vec<bool> = graph
        .vertices
        .iter()
        .map(|vertex| !vertex.properties.is_empty())
        .collect();
    let mut is_object = vec![false; graph.vertices.len()];
    for arc in &graph.arcs {
        is_subject[arc.source] = true;
        is_object[arc.target] = true;
    }

    for (number, arc) in graph.arcs.iter().enumerate() {
        let subject = writer.resource(&graph.vertices[arc.source].atom);
        let predicate = writer.iri(&arc.relation);
        let target = &graph.vertices[arc.target].atom;
        let object = literal(target).filter(|_| !is_subject[arc.target]);
        let object = object.map_or_else(|| Term::from(writer.resource(target)), Term::from);
        writer.triple(&subject, predicate.as_ref(), &object)?;
        if !arc.properties.is_empty() {
            let statement = BlankNode::new_unchecked(format!("statement{number}")).into();
            writer.triple(&statement, rdf::TYPE, &rdf::STATEMENT.into())?;
            writer.triple(&statement, rdf::SUBJECT, &subject.into())?;
            writer.triple(&statement, rdf::PREDICATE, &predicate.into())?;
            writer.triple(&statement, rdf::OBJECT, &object)?;
            writer.properties(&statement, &arc.properties)?;
        }
    }
    for (position, vertex) in graph.vertices.iter().enumerate() {
        let subject = writer.resource(&vertex.atom);
        writer.properties(&subject, &vertex.properties)?;
        // RDF has no node outside a triple.
        if !is_subject[position] && !is_object[position] {
            let class = writer.iri(vertex.atom.atom_type().short_name());
            writer.triple(&subject, rdf::TYPE, &class.into())?;
        }
    }
    Ok(())
}

impl Writer<'_> {
    fn triple(
        &mut self,
        subject: &NamedOrBlankNode,
        predicate: NamedNodeRef<'_>,
        object: &Term,
    ) -> Result<(), Stop> {
        Ok(writeln!(self.out, "{subject} {predicate} {object} .")?)
    }

    fn properties(
        &mut self,
        subject: &NamedOrBlankNode,
        properties: &Properties,
    ) -> Result<(), Stop> {
        for (name, value) in properties {
            if let Some(literal) = value_literal(&Field::new(value, name)?) {
                self.triple(subject, self.iri(name).as_ref(), &literal.into())?;
            }
        }
        Ok(())
    }

    fn iri(&self, name: &str) -> NamedNode {
        let made = || {
            NamedNode::new_unchecked(format!(
                "{}{}",
                self.base,
                utf8_percent_encode(name, ESCAPED)
            ))
        };
        NamedNode::new(name).unwrap_or_else(|_| made())
    }

    /// Where the name is no IRI, any type but `Concept` is a part of the one that is made.
    fn resource(&self, atom: &Atom) -> NamedOrBlankNode {
        let name = label(atom);
        let is_ours = |blank: &BlankNode| blank.as_str().starts_with("statement");
        if let Some(blank) = name
            .strip_prefix("_:")
            .and_then(|id| BlankNode::new(id).ok())
            .filter(|blank| !is_ours(blank))
        {
            return blank.into();
        }
        if atom.atom_type() == types::ConceptNode
            || (name.contains("://") && NamedNode::new(&*name).is_ok())
        {
            return self.iri(&name).into();
        }
        let [ty, name] =
            [atom.atom_type().short_name(), &name].map(|part| utf8_percent_encode(part, ESCAPED));
        NamedNode::new_unchecked(format!("{}{ty}/{name}", self.base)).into()
    }
}

/// The literal that an import turns into this atom.
fn literal(atom: &Atom) -> Option<Literal> {
    let is_item = |member: &Atom| member.atom_type() == types::ItemNode;
    match (atom.numbers().map(|numbers| &numbers[..]), atom.members()) {
        (Some(&[number]), _)
            if number.fract() == 0.0 && number.abs() <= MAX_EXACT_INTEGER as f64 =>
        {
            Some((number as i64).into())
        }
        (Some(&[number]), _) => Some(number.into()),
        (_, [text, tag])
            if atom.atom_type() == types::ListLink && is_item(text) && is_item(tag) =>
        {
            match tag.name().strip_prefix('@') {
                Some(language) => Literal::new_language_tagged_literal(text.name(), language).ok(),
                None => Some(Literal::new_typed_literal(
                    text.name(),
                    NamedNode::new(tag.name()).ok()?,
                )),
            }
        }
        _ => is_item(atom).then(|| atom.name().into()),
    }
}

/// A vector is a JSON array.
fn value_literal(field: &Field) -> Option<Literal> {
    let (element, _) = measure(&field.value)?;
    if field.shape != [1] {
        return Some(Literal::new_typed_literal(text::json(field, true), JSON));
    }
    let text = element_text(&field.value, 0)?;
    Some(match element {
        Element::Text => text.into(),
        Element::Bool => Literal::new_typed_literal(text, xsd::BOOLEAN),
        Element::Integer(_) => Literal::new_typed_literal(text, xsd::INTEGER),
        Element::F32 => Literal::new_typed_literal(text.replace("inf", "INF"), xsd::FLOAT),
        Element::F64 => Literal::new_typed_literal(text.replace("inf", "INF"), xsd::DOUBLE),
    })
}
