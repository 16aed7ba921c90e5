//! Loads files of Atomese without running Scheme: streaming, and on all cores.
//!
//! The text is read a window at a time, and cut where a record seems to start. The pieces are
//! parsed side by side. A piece that ends inside a record shows that the cut was wrong, and the next
//! window starts at that record. Atoms are added side by side too, but whatever depends on order,
//! and whatever could fail, is done in the order of the file.

mod build;
mod parse;
mod plain;
mod scan;
mod window;

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use atomspace::internal::SpaceExt;
use atomspace::{Atom, AtomSpace, Context, Session};
use rayon::prelude::*;

use self::parse::{Ending, Fault, Piece};
use self::window::Window;
use crate::{Error, Native, Result, Value};

pub(crate) static NATIVES: &[Native] = &[Native::new(
    "load-file path option ...",
    "Loads a file of atoms and values, on all cores. It may be packed with gzip, and hold no other Scheme. With #:declare-types #t, an unknown type whose name ends in Node or Link is declared on sight. With #:allow-truncated #t, a last record that is cut off is only a warning.",
    |vm, args| {
        let (path, mut loader) = (args.string(0)?, Loader::default());
        for (option, at) in args[1..].chunks(2).zip((1..).step_by(2)) {
            match option {
                [Value::Keyword(name), value] if name.name() == "declare-types" => {
                    loader.declares_types = value.is_true();
                }
                [Value::Keyword(name), value] if name.name() == "allow-truncated" => {
                    loader.allows_truncated = value.is_true();
                }
                _ => {
                    return Err(
                        args.wrong(at, "#:declare-types or #:allow-truncated, and a boolean")
                    );
                }
            }
        }
        let warning = vm.with_callbacks(|context| loader.load(context, Path::new(&*path)))?;
        warning
            .map_or(Ok(()), |warning| vm.warn(&warning))
            .map(Into::into)
    },
)];

/// How to load files.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Loader {
    /// Whether an unknown type whose name ends in `Node` or `Link` is declared on sight.
    pub declares_types: bool,
    /// Whether a last record that is cut off is left out, with a warning in place of an error.
    pub allows_truncated: bool,
}

/// Reads one atom, which belongs to no space.
///
/// ```
/// let meet = atomese_sexpr::read_atom(r#"(Meet (Inheritance (Variable "$x") (Concept "pet")))"#)?;
/// assert!(atomspace::Query::new(&meet).is_ok());
/// # Ok::<(), atomese_sexpr::Error>(())
/// ```
pub fn read_atom(text: &str) -> Result<Atom> {
    let piece = parse::piece(text.as_bytes(), 0, true, false);
    let atom = if let Ending::Fault(fault) = piece.ending {
        Err(fault)
    } else {
        build::detached(&piece)
    };
    atom.map_err(|fault| Window::over(Path::new("<text>"), text).error(fault))
}

/// Reads one value. The atoms in it are added to the context's space.
pub fn read_value(context: &mut Context, text: &str) -> Result<atomspace::Value> {
    let piece = parse::value(text.as_bytes());
    let value = match piece.ending {
        Ending::Fault(fault) => Err(fault),
        _ => build::value(context, &piece),
    };
    value.map_err(|fault| Window::over(Path::new("<text>"), text).error(fault))
}

/// Adds the atoms and values of a file to a space. After an error, the records before the faulty
/// one have been added, and no others.
pub fn load_file(space: &AtomSpace, path: impl AsRef<Path>) -> Result<()> {
    let mut context = Context::new(&Session::new(), space.clone());
    Loader::default()
        .load(&mut context, path.as_ref())
        .map(drop)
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
    let mut context = Context::new(&Session::new(), space.clone());
    load(
        &mut context,
        Window::new(Path::new(name), text),
        Loader::default(),
    )
    .map(drop)
}

impl Loader {
    /// Like [`load_file`], into the context's space. Returns the warning, if there is one.
    pub fn load(self, context: &mut Context, path: &Path) -> Result<Option<String>> {
        let failed = |error| Error::system(&error, path);
        let mut file = BufReader::new(File::open(path).map_err(failed)?);
        let text: Box<dyn Read> = match file.fill_buf().map_err(failed)? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            _ => Box::new(file),
        };
        load(context, Window::new(path, text), self)
    }
}

fn load(
    context: &mut Context,
    mut window: Window<'_, impl Read>,
    Loader {
        declares_types,
        allows_truncated,
    }: Loader,
) -> Result<Option<String>> {
    let cut_off = |error: Error| match allows_truncated {
        true => Ok(Some(
            error.report(false).replacen("error", "warning", 1) + "\n",
        )),
        false => Err(error.with_help(
            "the records before it were loaded; #:allow-truncated #t makes this a warning",
        )),
    };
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
        let last_sound = pieces
            .iter()
            .position(|piece| !matches!(piece.ending, Ending::Complete));
        // An earlier piece may declare a type that a faulty one lacked, so that one is read again.
        let doubted =
            last_sound.filter(|&at| at > 0 && matches!(pieces[at].ending, Ending::Fault(_)));
        if let Some(at) = doubted {
            pieces[at].instructions.clear();
            pieces[at].ending = Ending::Unfinished {
                record: cuts[at].start,
            };
        }
        pieces.truncate(last_sound.map_or(pieces.len(), |last| last + 1));
        let step = context.space().begin_write()?;
        add(context, &pieces, &step.for_workers()).map_err(|fault| window.error(fault))?;
        drop(step);
        let used = match pieces.pop().map(|piece| piece.ending) {
            Some(Ending::Fault(fault)) if is_in_last_record(&fault, text) => {
                return cut_off(window.error(fault));
            }
            Some(Ending::Fault(fault)) => return Err(window.error(fault)),
            Some(Ending::Unfinished { record }) => record,
            _ => text.len(),
        };
        match pieces.len() {
            0 => drop(pieces),
            _ => pieces.into_par_iter().for_each(drop),
        }
        window.advance(used)?;
    }
    window.early_end().map_or(Ok(None), cut_off)
}

/// A record with others after it lacks a bracket, and was not cut off.
fn is_in_last_record(fault: &Fault, text: &[u8]) -> bool {
    fault.message == parse::CUT_OFF
        && memchr::memmem::find(&text[fault.span.start..], b"\n(").is_none()
}

fn add(
    context: &mut Context,
    pieces: &[Piece<'_>],
    delegation: &atomspace::internal::WorkerAccess,
) -> Result<(), Fault> {
    for alike in pieces.chunk_by(|a, b| !a.needs_order && !b.needs_order) {
        if let [alone] = alike {
            build::run(context, alone, None)?;
            continue;
        }
        let side_by_side = alike.par_iter().map(|piece| {
            let mut changes = Vec::new();
            delegation
                .run(|| build::run(&mut context.fork(), piece, Some(&mut changes)))
                .map(|()| changes)
        });
        for changes in side_by_side.collect::<Vec<_>>() {
            changes?
                .into_iter()
                .try_for_each(|change| change.apply(context.space()))?;
        }
    }
    Ok(())
}
