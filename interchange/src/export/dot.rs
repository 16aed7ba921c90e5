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
        let style = match vertex.is_centre {
            true => ", penwidth=3",
            false if vertex.atom.is_a(Node) => "",
            false => ", shape=box",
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

/// Graphviz reads backslashes and entities in a label, and takes no very long one.
fn escaped(text: &str) -> String {
    const MAX_CHARACTERS: usize = 1000;
    let mut label = String::new();
    for character in text.chars().take(MAX_CHARACTERS) {
        match character {
            '"' | '\\' => label.extend(['\\', character]),
            '&' => label += "&amp;",
            '\n' => label += "\\n",
            _ => label.push(if character.is_control() {
                ' '
            } else {
                character
            }),
        }
    }
    label
        + if text.chars().nth(MAX_CHARACTERS).is_some() {
            "..."
        } else {
            ""
        }
}
