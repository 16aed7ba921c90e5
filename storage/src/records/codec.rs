//! The bytes of stored values and types. They are part of the stored format.

use atomspace::internal::TypeExt;
use atomspace::internal::recipe::{Enclosing, Recipe, holds_more_than, save};
use atomspace::{Atom, AtomSpace, Context, Error, Result, Type, Value, types};

use crate::backend::deep;
use crate::frames::stored_name;
use crate::recipe;

/// The largest value that is stored.
const LONGEST: usize = 1 << 31;

/// Only a whole value is tagged as these. Its numbers run to the end, so that a script on a
/// server can add to them.
const ALL_F64: u8 = 1;
const ALL_F32: u8 = 2;
const VOID: u8 = 3;
const F64: u8 = 4;
const F32: u8 = 5;
const BITS: u8 = 6;
const STRINGS: u8 = 7;
const VALUES: u8 = 8;
const SECTION: u8 = 9;
const NODE: u8 = 10;
const LINK: u8 = 11;
/// An atom that the same value has held before, by its number.
const SAME_ATOM: u8 = 12;
const MADE: u8 = 13;
const ARRAY: u8 = 14;
/// Before an atom that its holder's space did not see, and that is not to be added to one.
const LOOSE: u8 = 15;

#[inline]
pub fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_number(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

const DAMAGE: &str = "a stored record is damaged";

#[cold]
pub fn damaged() -> Error {
    Error::foreign(DAMAGE)
}

/// Whether this is [`damaged`], with or without its place.
#[cfg(feature = "redb")]
pub fn is_damage(error: &Error) -> bool {
    error.to_string().ends_with(DAMAGE)
}

fn too_long() -> Error {
    Error::Limit {
        what: "bytes in one stored value",
        limit: LONGEST,
    }
}

/// What is left of some stored bytes.
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let mut number = 0;
        for (at, &byte) in self.0.iter().take(10).enumerate() {
            number |= u64::from(byte & 0x7f) << (7 * at);
            if byte < 0x80 {
                self.0 = &self.0[at + 1..];
                return Ok(number);
            }
        }
        Err(damaged())
    }

    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.count()?;
        self.0.split_off(..length).ok_or_else(damaged)
    }

    pub fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| damaged())
    }

    /// A number of things that each take a byte or more.
    #[inline]
    fn count(&mut self) -> Result<usize> {
        let count = self.number()?;
        if count <= self.0.len() as u64 {
            Ok(count as usize)
        } else {
            Err(damaged())
        }
    }
}

/// The bytes of a value that `holder` has.
pub fn encode(holder: &Atom, value: &Value) -> Result<Vec<u8>> {
    encode_with_references(holder, value).map(|(bytes, _)| bytes)
}

/// Like `encode`, and also gives the atoms in the value that the holder's space sees.
pub fn encode_with_references(holder: &Atom, value: &Value) -> Result<(Vec<u8>, Vec<Atom>)> {
    if holds_more_than(value, LONGEST) {
        return Err(too_long());
    }
    let mut encoder = Encoder {
        holder: Some(holder),
        ..Encoder::default()
    };
    encoder
        .value(value, true)
        .map(|()| (encoder.out, encoder.references))
}

/// A type's name, and if it was declared at run time, its parents.
pub fn encode_type(ty: Type) -> Vec<u8> {
    let mut encoder = Encoder::default();
    encoder.ty(ty);
    encoder.out
}

/// Reads a type, and declares it if need be.
pub fn decode_type(bytes: &[u8]) -> Result<Type> {
    read_type(&mut Bytes(bytes), &mut Vec::new())
}

/// Gives the space that a stored name means.
pub type Spaces<'a> = &'a dyn Fn(&str, &AtomSpace) -> Result<AtomSpace>;

/// Says whether an atom in a value is still meant to be in the space.
pub type Presence<'a> = &'a mut dyn FnMut(&Atom) -> bool;

pub fn may_hold_atoms(bytes: &[u8]) -> bool {
    bytes
        .first()
        .is_some_and(|tag| ![ALL_F64, ALL_F32, VOID, BITS, STRINGS, ARRAY].contains(tag))
}

/// Reads a value. The atoms in it that were in a space, and are still present, are added to the context's.
pub fn decode(
    context: &mut Context,
    spaces: Spaces<'_>,
    is_present: Presence<'_>,
    bytes: &[u8],
) -> Result<Value> {
    match bytes {
        [ALL_F64, numbers @ ..] => Ok(Value::Float(floats(numbers, f64::from_le_bytes).collect())),
        [ALL_F32, numbers @ ..] => Ok(Value::Float32(
            floats(numbers, f32::from_le_bytes).collect(),
        )),
        _ => Decoder {
            bytes: Bytes(bytes),
            context,
            spaces,
            is_present,
            types: Vec::new(),
            atoms: Vec::new(),
        }
        .value(),
    }
}

fn floats<const N: usize, T>(bytes: &[u8], read: impl Fn([u8; N]) -> T) -> impl Iterator<Item = T> {
    bytes.as_chunks().0.iter().copied().map(read)
}

/// Adds to a stored vector, which is padded with zeros. A value of another type is left alone.
pub fn add(stored: &mut Vec<u8>, amounts: &[f64]) {
    fn add_each<const N: usize>(
        stored: &mut Vec<u8>,
        amounts: &[f64],
        sum: fn([u8; N], f64) -> [u8; N],
    ) {
        stored.resize(stored.len().max(1 + N * amounts.len()), 0);
        let totals = stored[1..].as_chunks_mut().0.iter_mut();
        totals
            .zip(amounts)
            .for_each(|(total, &amount)| *total = sum(*total, amount));
    }
    if stored.is_empty() {
        stored.push(ALL_F64);
    }
    match stored[0] {
        ALL_F64 => add_each(stored, amounts, |it, more| {
            (f64::from_le_bytes(it) + more).to_le_bytes()
        }),
        ALL_F32 => add_each(stored, amounts, |it, more| {
            ((f64::from(f32::from_le_bytes(it)) + more) as f32).to_le_bytes()
        }),
        _ => {}
    }
}

/// A link that was stored once is loaded, even if a script could not make it.
pub fn link(space: Option<&AtomSpace>, ty: Type, members: &[&Atom]) -> Result<Atom> {
    let Some(space) = space else {
        return atomspace::internal::unchecked_link(ty, members);
    };
    match space.link(ty, members) {
        Err(Error::Malformed { .. }) => {
            space.add(&atomspace::internal::unchecked_link(ty, members)?)
        }
        link => link,
    }
}

/// What names an atom that has no members.
pub fn name_of(atom: &Atom) -> Option<std::borrow::Cow<'_, str>> {
    match atom.atom_type() {
        types::AtomSpace => atom.to_space().map(|space| stored_name(&space).into()),
        ty => (!ty.is_a(types::Link) || atom.is_word()).then(|| atom.name().into()),
    }
}

#[derive(Default)]
struct Encoder<'a> {
    holder: Option<&'a Atom>,
    out: Vec<u8>,
    types: Vec<Type>,
    atoms: foldhash::HashMap<Atom, u64>,
    references: Vec<Atom>,
    enclosing: Enclosing,
}

impl AsMut<Enclosing> for Encoder<'_> {
    fn as_mut(&mut self) -> &mut Enclosing {
        &mut self.enclosing
    }
}

impl Encoder<'_> {
    fn start(&mut self, tag: u8, number: usize) {
        self.out.push(tag);
        put_number(&mut self.out, number as u64);
    }

    fn value(&mut self, value: &Value, is_whole: bool) -> Result<()> {
        match value {
            Value::Float(numbers) => {
                self.out.reserve(1 + 8 * numbers.len());
                if is_whole {
                    self.out.push(ALL_F64)
                } else {
                    self.start(F64, 8 * numbers.len())
                }
                self.out
                    .extend(numbers.iter().flat_map(|it| it.to_le_bytes()));
            }
            Value::Float32(numbers) => {
                self.out.reserve(1 + 4 * numbers.len());
                if is_whole {
                    self.out.push(ALL_F32)
                } else {
                    self.start(F32, 4 * numbers.len())
                }
                self.out
                    .extend(numbers.iter().flat_map(|it| it.to_le_bytes()));
            }
            Value::Bool(bits) => {
                self.start(BITS, bits.len());
                let byte = |bits: &[bool]| {
                    bits.iter()
                        .rev()
                        .fold(0, |sum, &bit| sum << 1 | u8::from(bit))
                };
                self.out.extend(bits.chunks(8).map(byte));
            }
            Value::String(texts) => {
                self.start(STRINGS, texts.len());
                texts
                    .iter()
                    .for_each(|text| put_bytes(&mut self.out, text.as_bytes()));
            }
            Value::Link(members) => self.members(VALUES, members)?,
            Value::Section(members) => self.members(SECTION, members)?,
            Value::Atom(atom) => self.atom(atom),
            Value::Foreign(foreign) => {
                save(self, foreign, recipe::recipe, |this, recipe| match recipe {
                    Recipe::Plain(plain) => this.value(&plain, is_whole),
                    Recipe::Made(ty, arguments) => {
                        this.members(MADE, &arguments).map(|()| this.ty(ty))
                    }
                    Recipe::Array(array) => {
                        this.start(ARRAY, array.shape.len());
                        for &extent in &array.shape {
                            put_number(&mut this.out, extent as u64);
                        }
                        this.ty(array.ty);
                        put_bytes(&mut this.out, &array.bytes);
                        Ok(())
                    }
                })?
            }
            _ => self.out.push(VOID),
        }
        if self.out.len() > LONGEST {
            return Err(too_long());
        }
        Ok(())
    }

    fn members(&mut self, tag: u8, members: &[Value]) -> Result<()> {
        self.start(tag, members.len());
        deep(|| {
            members
                .iter()
                .try_for_each(|member| self.value(member, false))
        })
    }

    fn atom(&mut self, atom: &Atom) {
        if let Some(&number) = self.atoms.get(atom) {
            return self.start(SAME_ATOM, number as usize);
        }
        let home = self.holder.and_then(Atom::space);
        if home.map_or(atom.is_stale(), |home| home.find(atom).is_none()) {
            self.out.push(LOOSE);
        } else if atom.to_space().is_none() {
            self.references.push(atom.clone());
        }
        if let Some(name) = name_of(atom) {
            self.out.push(NODE);
            put_bytes(&mut self.out, name.as_bytes());
        } else {
            self.start(LINK, atom.members().len());
            deep(|| atom.members().iter().for_each(|member| self.atom(member)));
        }
        self.ty(atom.atom_type());
        // Reading the name of a type needs that type.
        let named = atom.named_type().filter(|ty| ty.needs_declaring());
        if atom.is_a(types::TypeNode) {
            self.ty(named.unwrap_or(atom.atom_type()));
        }
        self.atoms.insert(atom.clone(), self.atoms.len() as u64);
    }

    /// A number from 1 for a type that was written before; or 0, the name and the parents.
    fn ty(&mut self, ty: Type) {
        let known = self.types.iter().position(|&known| known == ty);
        put_number(&mut self.out, known.map_or(0, |at| at as u64 + 1));
        if known.is_none() {
            put_bytes(&mut self.out, ty.name().as_bytes());
            let parents = if ty.needs_declaring() {
                ty.parents()
            } else {
                &[]
            };
            put_number(&mut self.out, parents.len() as u64);
            deep(|| parents.iter().for_each(|&parent| self.ty(parent)));
            self.types.push(ty);
        }
    }
}

fn read_type(bytes: &mut Bytes<'_>, known: &mut Vec<Type>) -> Result<Type> {
    if let Some(at) = bytes.number()?.checked_sub(1) {
        return known.get(at as usize).copied().ok_or_else(damaged);
    }
    let (name, count) = (bytes.text()?, bytes.count()?);
    let parents: Vec<Type> = deep(|| {
        (0..count)
            .map(|_| read_type(bytes, known))
            .collect::<Result<_>>()
    })?;
    let ty = if parents.is_empty() {
        name.parse()?
    } else {
        Type::declare(name, &parents)?
    };
    known.push(ty);
    Ok(ty)
}

struct Decoder<'a> {
    bytes: Bytes<'a>,
    context: &'a mut Context,
    spaces: Spaces<'a>,
    is_present: Presence<'a>,
    types: Vec<Type>,
    atoms: Vec<Atom>,
}

impl Decoder<'_> {
    fn value(&mut self) -> Result<Value> {
        let is_loose = self
            .bytes
            .0
            .strip_prefix(&[LOOSE])
            .map(|rest| self.bytes.0 = rest)
            .is_some();
        Ok(match *self.bytes.0.split_off_first().ok_or_else(damaged)? {
            VOID => Value::Void,
            F64 => Value::Float(floats(self.bytes.bytes()?, f64::from_le_bytes).collect()),
            F32 => Value::Float32(floats(self.bytes.bytes()?, f32::from_le_bytes).collect()),
            BITS => {
                let count = self.bytes.number()? as usize;
                let bytes = self
                    .bytes
                    .0
                    .split_off(..count.div_ceil(8))
                    .ok_or_else(damaged)?;
                Value::Bool(
                    (0..count)
                        .map(|at| bytes[at / 8] >> (at % 8) & 1 == 1)
                        .collect(),
                )
            }
            STRINGS => {
                let texts = (0..self.bytes.count()?).map(|_| self.bytes.text().map(String::from));
                Value::String(texts.collect::<Result<_>>()?)
            }
            VALUES => self.members()?.into(),
            SECTION => {
                let members = self.members()?;
                self.context.make_value(types::SectionValue, &members)?
            }
            MADE => {
                let (arguments, ty) = (self.members()?, self.ty()?);
                self.context.restore_value(ty, &arguments)?
            }
            ARRAY => {
                let shape = (0..self.bytes.count()?).map(|_| Ok(self.bytes.number()? as usize));
                let shape: Vec<usize> = shape.collect::<Result<_>>()?;
                recipe::array(self.ty()?, &shape, self.bytes.bytes()?.into())?
            }
            SAME_ATOM => self
                .atoms
                .get(self.bytes.number()? as usize)
                .ok_or_else(damaged)?
                .into(),
            NODE => {
                let (name, ty) = (self.bytes.text()?, self.ty()?);
                if ty.is_a(types::TypeNode) {
                    self.ty()?;
                }
                let node = match ty {
                    types::AtomSpace => {
                        (self.spaces)(name, self.context.space())?.as_atom().clone()
                    }
                    _ => self.settle(Atom::node(ty, name)?, is_loose)?,
                };
                self.atoms.push(node.clone());
                node.into()
            }
            LINK => {
                let (members, ty) = (self.members()?, self.ty()?);
                let members: Vec<&Atom> = members
                    .iter()
                    .map(Value::as_atom)
                    .collect::<Option<_>>()
                    .ok_or_else(damaged)?;
                let link = self.settle(link(None, ty, &members)?, is_loose)?;
                self.atoms.push(link.clone());
                link.into()
            }
            _ => return Err(damaged()),
        })
    }

    fn settle(&mut self, atom: Atom, is_loose: bool) -> Result<Atom> {
        if is_loose || !(self.is_present)(&atom) {
            return Ok(atom);
        }
        let space = self.context.space();
        space.find(&atom).map_or_else(|| space.add(&atom), Ok)
    }

    fn members(&mut self) -> Result<Vec<Value>> {
        deep(|| (0..self.bytes.count()?).map(|_| self.value()).collect())
    }

    fn ty(&mut self) -> Result<Type> {
        read_type(&mut self.bytes, &mut self.types)
    }
}
