//! Reads GraphML with a streaming XML parser. A node is named by its `id`. Each `data` element is a
//! value on its node or edge, with the name and type that its `key` declares.

use std::collections::BTreeSet;

use atomspace::{Atom, Result, Type, types};
use foldhash::HashMap;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::json;
use super::xml::{Events, with_line_feeds};
use crate::conventions::{GRAPHML_NAME, GRAPHML_TYPE};
use crate::error::{RecordResult, quoted};
use crate::import::batch::{Names, Shape};
use crate::import::cell::{Cell, Declared, Hint};
use crate::import::node_type;
use crate::import::sink::Sink;
use crate::source::Source;
use crate::{Fault, Place};

/// The data of an edge that names its predicate, in order of precedence.
const RELATION_KEYS: [&str; 2] = ["predicate", "relation"];

/// The declaration of one kind of `data`.
struct KeyDeclaration {
    name: String,
    /// `node`, `edge` or `all`.
    domain: String,
    declared: Declared,
    /// Whether the text is a JSON array, as Neo4j writes a list.
    is_list: bool,
    default: Option<String>,
}

/// A node or an edge whose end tag has not come yet.
struct Element {
    place: Place,
    is_edge: bool,
    attributes: HashMap<String, String>,
    /// The text of each `data`, with the position of its key in `Reader::attributes`.
    data: Vec<(usize, String)>,
}

struct Reader {
    events: Events,
    attributes: Vec<KeyDeclaration>,
    attribute_ids: HashMap<String, usize>,
    /// By id, the nodes that have a type or a name of their own, as an export gives them.
    renamed: HashMap<String, (Type, String)>,
    /// What the report says about the file.
    remarks: BTreeSet<&'static str>,
}

pub fn read(source: Source, sink: &mut Sink<'_>) -> Result<()> {
    if sink.import.has_edge_options() {
        let cause = "a node of GraphML is the same at either end of an edge";
        return Err(sink.error(Fault::mismatch(
            cause,
            "give --type in place of --source-type and --target-type",
        )));
    }
    let mut graph = Reader {
        events: Events::new(source),
        attributes: Vec::new(),
        attribute_ids: HashMap::default(),
        renamed: HashMap::default(),
        remarks: BTreeSet::new(),
    };
    let mut open = Vec::new();
    loop {
        match graph.events.next()? {
            Event::Start(tag) => graph.start(&tag, &mut open, sink)?,
            Event::End(tag) if matches!(tag.name().as_ref(), b"node" | b"edge") => {
                graph.finish(open.pop().expect("the tags are balanced"), sink)?;
            }
            Event::Eof => break,
            _ => {}
        }
    }
    sink.note("the nodes and edges of GraphML");
    for remark in graph.remarks {
        sink.note(remark);
    }
    Ok(())
}

impl Reader {
    /// Handles a start tag. `open` has the nodes and edges that it lies inside.
    fn start(
        &mut self,
        tag: &BytesStart<'_>,
        open: &mut Vec<Element>,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let place = self.events.place();
        let attributes = self.attributes_of(tag)?;
        let attribute = |name: &str| attributes.get(name).map_or("", String::as_str);
        match tag.name().as_ref() {
            b"key" => self.declare(&attributes)?,
            b"graph" => {
                if attribute("edgedefault") == "undirected" {
                    self.remarks
                        .insert("each undirected edge once, from its source to its target");
                }
                if !open.is_empty() {
                    self.remarks.insert("nested graphs flattened");
                }
            }
            name @ (b"node" | b"edge") => {
                open.push(Element {
                    place,
                    is_edge: name == b"edge",
                    attributes,
                    data: Vec::new(),
                });
            }
            b"data" => {
                let text = self.content()?;
                let Some(element) = open.last_mut() else {
                    self.remarks.insert("the data of the graph itself left out");
                    return Ok(());
                };
                // Neo4j writes data whose keys it has not declared.
                if !self.attribute_ids.contains_key(attribute("key")) {
                    self.add_attribute(attribute("key"), &HashMap::default(), None);
                }
                element
                    .data
                    .push((self.attribute_ids[attribute("key")], text));
            }
            b"hyperedge" => {
                self.content()?;
                sink.reject(place, "a hyperedge cannot be imported")?;
            }
            name if name.ends_with(b":node") || name.ends_with(b":edge") => {
                return Err(self
                    .events
                    .error("its elements have a prefix; GraphML must be the default namespace"));
            }
            _ => {}
        }
        Ok(())
    }

    fn attributes_of(&self, tag: &BytesStart<'_>) -> Result<HashMap<String, String>> {
        let mut attributes = HashMap::default();
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|error| self.events.error(error))?;
            let value = attribute
                .unescape_value()
                .map_err(|error| self.events.error(error))?;
            attributes.insert(
                String::from_utf8_lossy(attribute.key.as_ref()).into(),
                value.into(),
            );
        }
        Ok(attributes)
    }

    /// The text up to the end of the element that has just started. Of markup inside, as yEd puts
    /// around a label, only the text counts.
    fn content(&mut self) -> Result<String> {
        let mut content = String::new();
        let mut depth = 1;
        let mut has_markup = false;
        while depth > 0 {
            let event = self.events.next()?;
            let text = str::from_utf8(&event).map_err(|error| self.events.error(error))?;
            match event {
                Event::Start(_) => {
                    depth += 1;
                    has_markup = true;
                }
                Event::End(_) => depth -= 1,
                Event::CData(_) => content += &with_line_feeds(text),
                Event::Text(_) => {
                    content += &unescape(&with_line_feeds(text))
                        .map_err(|error| self.events.error(error))?;
                }
                _ => {}
            }
        }
        Ok(if has_markup {
            content.trim().into()
        } else {
            content
        })
    }

    /// Reads a `key` element, whose start tag has these attributes.
    fn declare(&mut self, attributes: &HashMap<String, String>) -> Result<()> {
        let mut default = None;
        loop {
            match self.events.next()? {
                Event::Start(tag) if tag.name().as_ref() == b"default" => {
                    default = Some(self.content()?)
                }
                Event::Start(_) => _ = self.content()?,
                Event::End(_) => break,
                _ => {}
            }
        }
        self.add_attribute(
            attributes.get("id").map_or("", |id| id),
            attributes,
            default,
        );
        Ok(())
    }

    fn add_attribute(
        &mut self,
        id: &str,
        attributes: &HashMap<String, String>,
        default: Option<String>,
    ) {
        let get = |name: &str| attributes.get(name).map(String::as_str);
        let of_yed = get("yfiles.type")
            .filter(|ty| ty.ends_with("graphics"))
            .map(|_| "label");
        self.attribute_ids.insert(id.into(), self.attributes.len());
        self.attributes.push(KeyDeclaration {
            name: get("attr.name").or(of_yed).unwrap_or(id).into(),
            domain: get("for").unwrap_or("all").into(),
            declared: match get("attr.type") {
                Some("int" | "integer" | "long" | "float" | "double") => Declared::Number,
                Some("boolean") => Declared::Bool,
                _ => Declared::Text,
            },
            is_list: get("attr.list").is_some(),
            default,
        });
    }

    /// Removes the data with this name, and gives its text.
    fn take(&self, element: &mut Element, name: &str) -> Option<String> {
        let position = element
            .data
            .iter()
            .position(|(index, _)| self.attributes[*index].name == name)?;
        Some(element.data.remove(position).1)
    }

    /// Writes the record of a node or an edge whose end tag has come.
    fn finish(&mut self, mut element: Element, sink: &mut Sink<'_>) -> Result<()> {
        let domain = if element.is_edge { "edge" } else { "node" };
        for (index, attribute) in self.attributes.iter().enumerate() {
            if let Some(default) = &attribute.default
                && [domain, "all"].contains(&&*attribute.domain)
                && element.data.iter().all(|(given, _)| *given != index)
            {
                element.data.push((index, default.clone()));
            }
        }
        let ends: &[&str] = if element.is_edge {
            &["source", "target"]
        } else {
            &["id"]
        };
        let lacks = |end: &&&str| element.attributes.get(**end).is_none_or(String::is_empty);
        if let Some(end) = ends.iter().find(lacks) {
            return sink.reject(element.place, format!("the {domain} has no {end}"));
        }
        let mut relation = None;
        if element.is_edge {
            relation = RELATION_KEYS
                .iter()
                .find_map(|name| self.take(&mut element, name));
        } else {
            self.rename(&mut element)?;
        }

        let mut cells = Vec::new();
        for (index, text) in &element.data {
            let attribute = &self.attributes[*index];
            let Some(key) = sink.named_key(&attribute.name) else {
                continue;
            };
            let is_repeated = cells.iter().any(|(earlier, _)| *earlier == key);
            if is_repeated && text.is_empty() {
                continue;
            }
            match attribute.cell(text, sink.hint(key)) {
                Ok(_) if is_repeated => {
                    return sink.reject(
                        element.place,
                        format!("it has {} twice", quoted(&attribute.name)),
                    );
                }
                Ok(Cell::Absent) => {}
                Ok(cell) => cells.push((key, cell)),
                Err(cause) => {
                    return sink.reject(
                        element.place,
                        format!("data {}: {cause}", quoted(&attribute.name)),
                    );
                }
            }
        }
        self.record(&element, relation.as_deref(), sink)?;
        for (key, cell) in cells {
            sink.cell(key, cell);
        }
        Ok(())
    }

    /// Notes the type and name that an export has given a node. A vertex that stood for a link or
    /// an object stays an ordinary node, with its id and its data.
    fn rename(&mut self, node: &mut Element) -> Result<()> {
        let is_type = |(index, _): &&(usize, String)| self.attributes[*index].name == GRAPHML_TYPE;
        let Some((_, type_name)) = node.data.iter().find(is_type) else {
            return Ok(());
        };
        let ty = match Type::named(type_name) {
            Some(known) => known,
            None => node_type(type_name).map_err(|error| self.events.error(error))?,
        };
        if ty.is_a(types::Node) && !ty.is_a(types::ObjectNode) {
            self.take(node, GRAPHML_TYPE);
            let name = self.take(node, GRAPHML_NAME).unwrap_or_default();
            Atom::node(ty, &name).map_err(|error| self.events.error(error))?;
            self.renamed
                .insert(node.attributes["id"].clone(), (ty, name));
        }
        Ok(())
    }

    fn record(&self, element: &Element, relation: Option<&str>, sink: &mut Sink<'_>) -> Result<()> {
        let import = sink.import;
        let node = |end: &str| {
            let id = &element.attributes[end];
            match self.renamed.get(id) {
                Some((ty, name)) => (*ty, name),
                None => (import.node_type, id),
            }
        };
        if !element.is_edge {
            let (ty, name) = node("id");
            return sink.record(element.place, Shape::Node(ty), Names::node(name));
        }
        let (source_type, source) = node("source");
        let (target_type, target) = node("target");
        // Neo4j writes the type of a relationship as an attribute.
        let label = element.attributes.get("label").map(String::as_str);
        let relation = relation
            .or(label)
            .filter(|name| !name.is_empty())
            .unwrap_or(&import.relation);
        let shape = Shape::Edge {
            source: source_type,
            target: target_type,
        };
        sink.record(
            element.place,
            shape,
            Names {
                source,
                relation,
                target,
            },
        )
    }
}

impl KeyDeclaration {
    fn cell<'a>(&self, text: &'a str, hint: Hint) -> RecordResult<Cell<'a>> {
        if self.is_list {
            json::cell_of_text(text, hint)
        } else {
            self.declared.cell(text, hint)
        }
    }
}
