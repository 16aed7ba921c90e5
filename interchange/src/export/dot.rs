//! Writes a graph for Graphviz to draw.

use std::io;

use atomspace::types::Node;

use super::Out;
use super::fields::label;
use super::graph::Graph;

pub fn write(graph: &Graph, out: Out<'_>) -> io::Result<()> {
    writeln!(out, "digraph atoms {{")?;
    for (number, vertex) in graph.vertices.iter().enumerate() {
        let kind = escaped(vertex.atom.atom_type().short_name());
        let text = if vertex.is_hub {
            kind.clone()
        } else {
            escaped(&label(&vertex.atom))
        };
        let style = if vertex.is_centre {
            ", penwidth=3"
        } else if vertex.atom.is_a(Node) {
            ""
        } else {
            ", shape=box"
        };
        writeln!(
            out,
            "  n{number} [label=\"{text}\", tooltip=\"{kind}\"{style}];"
        )?;
    }
    for arc in &graph.arcs {
        writeln!(
            out,
            "  n{} -> n{} [label=\"{}\"];",
            arc.source,
            arc.target,
            escaped(&arc.relation)
        )?;
    }
    writeln!(out, "}}")
}

/// Escapes a label. Graphviz interprets backslashes and entities, and refuses a very long label.
fn escaped(text: &str) -> String {
    const MAX_CHARACTERS: usize = 1000;
    let mut label = String::new();
    for character in text.chars().take(MAX_CHARACTERS) {
        match character {
            '"' | '\\' => label.extend(['\\', character]),
            '&' => label += "&amp;",
            '\n' => label += "\\n",
            _ if character.is_control() => label.push(' '),
            _ => label.push(character),
        }
    }
    if text.chars().nth(MAX_CHARACTERS).is_some() {
        label += "...";
    }
    label
}
