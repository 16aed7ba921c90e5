//! Opens nodes from Rust and Scheme. Each distinct build of a file gets a node of its own.

use atomspace::types::{self, PredicateNode};
use atomspace::{Atom, AtomSpace, Context, Result, Value};

use super::OpenclNode;
use super::url::Url;
use crate::{BuildOptions, Error, Program};

/// An ordinary key. Text stored under it takes the place of the file.
const SOURCE: &str = "*-source-*";
/// Another. Its strings are the compiler's options; one that starts with `-I` names a single folder.
const OPTIONS: &str = "*-options-*";

/// What a program is built from, besides its URL.
#[derive(Clone, PartialEq)]
pub struct BuildInputs {
    source: Option<String>,
    options: Vec<String>,
}

impl BuildInputs {
    /// The one that is stored on `node`.
    pub fn of(space: &AtomSpace, node: &Atom) -> Result<Self> {
        Ok(Self {
            source: strings_under(space, node, SOURCE)?.map(|lines| lines.join("\n")),
            options: strings_under(space, node, OPTIONS)?.unwrap_or_default(),
        })
    }

    /// Returns the node that has it now, which in a frame may be a copy.
    fn store(&self, space: &AtomSpace, mut node: Atom) -> Result<Atom> {
        for (name, texts) in [(SOURCE, self.source.as_slice()), (OPTIONS, &self.options)] {
            if !texts.is_empty() {
                let texts = Value::String(texts.iter().cloned().collect());
                node = space.set_value(&node, &space.node(PredicateNode, name)?, texts)?;
            } else if let Some(key) = space.find_node(PredicateNode, name) {
                node = space.remove_value(&node, &key)?;
            }
        }
        Ok(node)
    }

    pub fn build(&self, url: &Url) -> crate::Result<Program> {
        let mut options = BuildOptions::default();
        for text in &self.options {
            options = match text.strip_prefix("-I") {
                Some(folder) => options.include(folder.trim()),
                None => options.flags(text),
            };
        }
        url.build(self.source.as_deref(), &options)
    }
}

fn strings_under(space: &AtomSpace, node: &Atom, key: &'static str) -> Result<Option<Vec<String>>> {
    let Some(key_atom) = space.find_node(PredicateNode, key) else {
        return Ok(None);
    };
    match node.value(&key_atom) {
        None => Ok(None),
        Some(Value::String(texts)) => Ok(Some(texts.to_vec())),
        Some(other) => Err(atomspace::Error::wrong_operand(
            key,
            "a StringValue",
            &other,
        )),
    }
}

impl OpenclNode {
    /// An open node in the current space, for the file that `url` names, as that is now.
    /// With a `source`, that is compiled and the URL's path only names it.
    ///
    /// A node keeps the build that it was opened with. If the one that `url` names has another,
    /// the result is a node of its own, whose name ends in `#build=` and a number.
    pub fn open(context: &mut Context, url: &str, source: Option<&str>) -> Result<Atom> {
        Self::open_with(context, url, source, &[])
    }

    /// Like [`Self::open`], with options for the compiler. One that starts with `-I` is a single
    /// folder, whose name may hold spaces.
    pub fn open_with(
        context: &mut Context,
        url: &str,
        source: Option<&str>,
        options: &[&str],
    ) -> Result<Atom> {
        super::register();
        let url = Url::parse(url)?;
        let options = options.iter().map(|&option| option.into()).collect();
        let inputs = BuildInputs {
            source: source.map(Into::into),
            options,
        };
        let program = inputs.build(&url)?;
        let space = context.space();
        let mut name = url.text.clone();
        let mut number = build_number(&program);
        loop {
            let node = space.node(types::OpenclNode, &name)?;
            if let Some(node) = claim(space, &node, &inputs, &program)? {
                return Ok(node);
            }
            name = url.of_build(number);
            number = number.wrapping_add(1);
        }
    }
}

/// The same for equal builds, so that opening one again finds its node.
fn build_number(program: &Program) -> u64 {
    match program.digest() {
        Some(digest) => bytemuck::pod_read_unaligned(&digest[..8]),
        None => program.device().next_id(),
    }
}

/// Opens `node` with `program`, or finds it open with its equal. `None` if it belongs to another.
fn claim(
    space: &AtomSpace,
    node: &Atom,
    inputs: &BuildInputs,
    program: &Program,
) -> Result<Option<Atom>> {
    let object = state_of(node)?;
    let state = object.state();
    let _opening = state.opening.lock();
    if let Ok(open) = object.program() {
        let is_equal = open.digest().is_some() && open.digest() == program.digest();
        return Ok(is_equal.then(|| node.clone()));
    }
    // Whoever closed it may open it again.
    if let Some(last) = &*state.last_inputs.lock()
        && last != inputs
    {
        return Ok(None);
    }
    let node = inputs.store(space, node.clone())?;
    state_of(&node)?.connect(space, &node, inputs.clone(), program.clone())?;
    Ok(Some(node))
}

fn state_of(node: &Atom) -> Result<&OpenclNode> {
    Ok(OpenclNode::of(node).ok_or(Error::NotRegistered)?)
}
