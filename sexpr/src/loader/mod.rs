//! Loads files of Atomese without running Scheme: streaming, and on all cores.
//!
//! The text is read a window at a time, and cut where a record seems to start. The pieces are
//! parsed side by side. A piece that ends inside a record shows that the cut was wrong, and the next
//! window starts at that record. Atoms are added side by side too, but whatever depends on order,
//! and whatever could fail, is done in the order of the file.

mod build;
mod parse;
mod scan;
mod window;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use atomspace::{Atom, AtomSpace, Context, Session};
use rayon::prelude::*;

use self::parse::{Ending, Fault, Piece};
use self::window::Window;
use crate::{Error, Native, Result, Value};

pub(crate) static NATIVES: &[Native] = &[Native::new(
    "load-file path [option] [value]",
    "Loads a file of atoms and values, on all cores. It may hold no other Scheme. With #:declare-types #t, an unknown type whose name ends in Node or Link is declared on sight.",
    |vm, args| {
        let path = args.string(0)?;
        let declares_types = match &args[1..] {
            [] => false,
            [Value::Keyword(option), value] if option.name() == "declare-types" => value.is_true(),
            _ => return Err(args.wrong(1, "#:declare-types and a boolean")),
        };
        vm.with_callbacks(|context| load_from(context, Path::new(&*path), declares_types))
            .map(Into::into)
    },
)];

/// Reads one atom, which belongs to no space.
///
/// ```
/// let meet = atomese_sexpr::read_atom(r#"(Meet (Inheritance (Variable "$x") (Concept "pet")))"#)?;
/// assert!(atomspace::Query::new(&meet).is_ok());
/// # Ok::<(), atomese_sexpr::Error>(())
/// ```
pub fn read_atom(text: &str) -> Result<Atom> {
    let piece = parse::piece(text.as_bytes(), 0, true, false);
    let atom =
        if let Ending::Fault(fault) = piece.ending { Err(fault) } else { build::detached(&piece) };
    atom.map_err(|fault| Window::over(Path::new("<text>"), text).error(fault))
}

/// Adds the atoms and values of a file to a space. After an error, the records before the faulty
/// one have been added, and no others.
pub fn load_file(space: &AtomSpace, path: impl AsRef<Path>) -> Result<()> {
    load_from(&mut Context::new(&Session::new(), space.clone()), path.as_ref(), false)
}

/// Like [`load_file`], for text from anywhere. Errors call it `name`.
///
/// ```
/// let space = atomspace::AtomSpace::new();
/// let text = r#"(Inheritance (Concept "cat") (Concept "pet"))"#;
/// atomese_sexpr::load_text(&space, "pets", text.as_bytes())?;
/// assert_eq!(space.len(), 3);
/// # Ok::<(), atomese_sexpr::Error>(())
/// ```
pub fn load_text(space: &AtomSpace, name: &str, text: impl Read) -> Result<()> {
    load(
        &mut Context::new(&Session::new(), space.clone()),
        Window::new(Path::new(name), text),
        false,
    )
}

fn load_from(context: &mut Context, path: &Path, declares_types: bool) -> Result<()> {
    let file = File::open(path).map_err(|error| Error::system(&error, path))?;
    load(context, Window::new(path, file), declares_types)
}

fn load(
    context: &mut Context,
    mut window: Window<'_, impl Read>,
    declares_types: bool,
) -> Result<()> {
    while window.fill()? {
        if context.session().is_interrupted() {
            return Err(Error::interrupted());
        }
        let (text, cuts, is_last) = (window.text(), window.cuts(), window.is_last());
        let parse = |cut: &std::ops::Range<usize>| {
            parse::piece(
                &text[..cut.end],
                cut.start,
                is_last && cut.end == text.len(),
                declares_types,
            )
        };
        let mut pieces: Vec<Piece<'_>> = if cuts.len() == 1 {
            vec![parse(&cuts[0])]
        } else {
            cuts.par_iter().map(parse).collect()
        };
        let last_sound = pieces.iter().position(|piece| !matches!(piece.ending, Ending::Complete));
        pieces.truncate(last_sound.map_or(pieces.len(), |last| last + 1));
        add(context, &pieces).map_err(|fault| window.error(fault))?;
        let used = match pieces.pop().map(|piece| piece.ending) {
            Some(Ending::Fault(fault)) => return Err(window.error(fault)),
            Some(Ending::Unfinished { record }) => record,
            _ => text.len(),
        };
        drop(pieces);
        window.advance(used)?;
    }
    Ok(())
}

fn add(context: &mut Context, pieces: &[Piece<'_>]) -> Result<(), Fault> {
    for alike in pieces.chunk_by(|a, b| !a.needs_order && !b.needs_order) {
        if let [alone] = alike {
            build::run(context, alone, None)?;
            continue;
        }
        let side_by_side = alike.par_iter().map(|piece| {
            let mut changes = Vec::new();
            build::run(&mut context.fork(), piece, Some(&mut changes)).map(|()| changes)
        });
        for changes in side_by_side.collect::<Vec<_>>() {
            changes?.into_iter().try_for_each(|change| change.apply(context.space()))?;
        }
    }
    Ok(())
}
