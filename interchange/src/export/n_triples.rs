//! Writes N-Triples. An arc is a triple, and a value is a literal on its node, or on the
//! `rdf:Statement` that describes its arc.

use atomspace::{Atom, types};
use oxrdf::vocab::{rdf, xsd};
use oxrdf::{BlankNode, Literal, NamedNode, NamedNodeRef, NamedOrBlankNode, Term};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::fields::{Element, Field, element_text, label, measure};
use super::graph::{Graph, Properties};
use super::{Export, Out, WriteError, text};
use crate::Fault;
use crate::conventions::DEFAULT_BASE_IRI;
use crate::error::quoted;
use crate::limits::MAX_EXACT_INTEGER;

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

pub fn write(export: &Export, graph: &Graph, out: Out<'_>) -> Result<(), WriteError> {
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
        let object = match literal(target) {
            // A literal cannot be the subject of another triple.
            Some(literal) if !is_subject[arc.target] => Term::from(literal),
            _ => Term::from(writer.resource(target)),
        };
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
    ) -> Result<(), WriteError> {
        Ok(writeln!(self.out, "{subject} {predicate} {object} .")?)
    }

    fn properties(
        &mut self,
        subject: &NamedOrBlankNode,
        properties: &Properties,
    ) -> Result<(), WriteError> {
        for (name, value) in properties {
            if let Some(literal) = value_literal(&Field::new(value, name)?) {
                self.triple(subject, self.iri(name).as_ref(), &literal.into())?;
            }
        }
        Ok(())
    }

    /// The name itself if it is an IRI, and otherwise the base with the name after it.
    fn iri(&self, name: &str) -> NamedNode {
        if let Ok(iri) = NamedNode::new(name) {
            return iri;
        }
        let escaped = utf8_percent_encode(name, ESCAPED);
        NamedNode::new_unchecked(format!("{}{escaped}", self.base))
    }

    /// The IRI or blank node of an atom. An IRI that is made from a name includes the atom's type,
    /// unless that is `Concept`.
    fn resource(&self, atom: &Atom) -> NamedOrBlankNode {
        let name = label(atom);
        // Blank nodes such as `_:statement1` describe arcs.
        if let Some(id) = name.strip_prefix("_:")
            && !id.starts_with("statement")
            && let Ok(blank) = BlankNode::new(id)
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

/// The literal of a value. A vector is a JSON array.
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
