//! The binary encoding of values and types. It is part of the stored format, and must not change. A
//! value is a tag byte and then its body. Counts and lengths are varints, and floats are
//! little-endian.
//!
//! | Tag | Body |
//! |---|---|
//! | `ALL_F64`, `ALL_F32` | Floats up to the end. Only a whole value has these tags. |
//! | `F64`, `F32` | The number of bytes, and the floats |
//! | `BITS` | The number of bits, and eight in each byte, lowest first |
//! | `STRINGS` | A count, and each string after its length |
//! | `VALUES`, `SECTION` | A count, and the members |
//! | `NODE`, `LINK` | The name, or a count and the members; then the type |
//! | `SAME_ATOM` | The number of an earlier atom of the same value |
//! | `MADE` | A count, the arguments of a constructor, and its type |
//! | `ARRAY` | The number of axes, the extents, the type, and the elements after their length |
//! | `NARROW` | The format's position in `NARROW_FORMATS`, the width, and the packed words after their length |

use atomspace::internal::recipe::{Enclosing, Recipe, holds_more_than, save};
use atomspace::internal::{NarrowValue, Packing, TypeExt, declare_stored_type, plain_vector};
use atomspace::matrix::Narrow;
use atomspace::{Atom, AtomSpace, Context, Error, Result, Session, Type, Value, types};

use crate::backend::with_stack;
use crate::error::Fault;
use crate::frames::stored_name;
use crate::limits::MAX_VALUE_BYTES;
use crate::recipe;
use crate::records::bytes::{Reader, damaged, put_bytes, put_varint};

/// The floats of a whole value run to the end, so that a script on a server can add to them.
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
const SAME_ATOM: u8 = 12;
const MADE: u8 = 13;
const ARRAY: u8 = 14;
/// Comes before an atom that its owner's space did not see. Loading adds it to no space.
const LOOSE: u8 = 15;
const NARROW: u8 = 16;
const NARROW_FORMATS: [Narrow; 3] = [Narrow::F16, Narrow::Bf16, Narrow::I8];

fn too_long() -> Error {
    Error::Limit {
        what: "bytes in one stored value",
        limit: MAX_VALUE_BYTES,
    }
}

/// The bytes of a value of the atom `owner`.
#[cfg(any(feature = "redb", fuzzing))]
pub fn encode(owner: &Atom, value: &Value) -> Result<Vec<u8>> {
    let (bytes, _) = encode_with_references(owner, value)?;
    Ok(bytes)
}

/// The bytes of a value of the atom `owner`, and the atoms in the value that the owner's space
/// sees.
pub fn encode_with_references(owner: &Atom, value: &Value) -> Result<(Vec<u8>, Vec<Atom>)> {
    if holds_more_than(value, MAX_VALUE_BYTES) {
        return Err(too_long());
    }
    let mut encoder = Encoder {
        owner: Some(owner),
        ..Encoder::default()
    };
    encoder.value(value, true)?;
    Ok((encoder.out, encoder.references))
}

/// A type's name, and if it was declared at run time, its parents.
pub fn encode_type(ty: Type) -> Vec<u8> {
    let mut encoder = Encoder::default();
    encoder.ty(ty);
    encoder.out
}

/// Reads a type, and declares it if need be.
pub fn decode_type(bytes: &[u8]) -> Result<Type> {
    read_type(&mut Reader::new(bytes), &mut Vec::new())
}

/// Gives the space that a stored name means.
pub type Spaces<'a> = &'a dyn Fn(&str, &AtomSpace) -> Result<AtomSpace>;

/// Says whether an atom in a value is still meant to be in the space.
pub type Presence<'a> = &'a mut dyn FnMut(&Atom) -> bool;

/// Whether an encoded value may contain atoms, by its tag alone.
pub fn may_hold_atoms(bytes: &[u8]) -> bool {
    bytes
        .first()
        .is_some_and(|tag| ![ALL_F64, ALL_F32, VOID, BITS, STRINGS, ARRAY, NARROW].contains(tag))
}

/// Decodes a value. Each atom in it that was in a space, and is still present, is added to the
/// context's space.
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
            bytes: Reader::new(bytes),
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
    let (chunks, _) = bytes.as_chunks();
    chunks.iter().copied().map(read)
}

/// Adds to an encoded vector, which is padded with zeros. One of any type becomes a plain one, as in a
/// space. An array that cannot is an error. A value without numbers is left alone, as in a space.
pub fn add(stored: &mut Vec<u8>, amounts: &[f64]) -> Result<()> {
    if stored.is_empty() {
        stored.push(ALL_F64);
    }
    if [NARROW, ARRAY, MADE].contains(&stored[0])
        && let Some(plain) = encoded_as_plain(stored)
    {
        *stored = plain;
    }
    match stored[0] {
        ALL_F64 => {
            for (total, amount) in padded(stored, amounts.len()).iter_mut().zip(amounts) {
                *total = (f64::from_le_bytes(*total) + amount).to_le_bytes();
            }
        }
        ALL_F32 => {
            for (total, amount) in padded(stored, amounts.len()).iter_mut().zip(amounts) {
                *total = ((f64::from(f32::from_le_bytes(*total)) + amount) as f32).to_le_bytes();
            }
        }
        NARROW | ARRAY => return Err(Fault::NotAddedTo.into()),
        _ => {}
    }
    Ok(())
}

fn encoded_as_plain(stored: &[u8]) -> Option<Vec<u8>> {
    let mut context = Context::new(&Session::new(), AtomSpace::new());
    // A value that names a space is no vector of numbers.
    let no_spaces = |_: &str, _: &AtomSpace| Err(damaged());
    let value = decode(&mut context, &no_spaces, &mut |_| true, stored).ok()?;
    let mut encoder = Encoder::default();
    encoder.value(&plain_vector(&value)?, true).ok()?;
    Some(encoder.out)
}

/// The floats after the tag, of which there are then at least `len`.
fn padded<const N: usize>(stored: &mut Vec<u8>, len: usize) -> &mut [[u8; N]] {
    stored.resize(stored.len().max(1 + N * len), 0);
    let (floats, _) = stored[1..].as_chunks_mut();
    floats
}

/// Makes a stored link, in a space or in none. A link that was stored once is loaded even if a
/// script could not make it today.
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

/// The name that an atom is stored with, or `None` if it is stored with its members.
pub fn name_of(atom: &Atom) -> Option<std::borrow::Cow<'_, str>> {
    match atom.atom_type() {
        types::AtomSpace => atom.to_space().map(|space| stored_name(&space).into()),
        ty => (!ty.is_a(types::Link) || atom.is_word()).then(|| atom.name().into()),
    }
}

#[derive(Default)]
struct Encoder<'a> {
    owner: Option<&'a Atom>,
    out: Vec<u8>,
    /// The types and the atoms that have been written, which later ones refer to by number.
    types: Vec<Type>,
    atoms: foldhash::HashMap<Atom, u64>,
    /// The atoms that the owner's space sees.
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
        put_varint(&mut self.out, number as u64);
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
                    .extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
            }
            Value::Float32(numbers) => {
                self.out.reserve(1 + 4 * numbers.len());
                if is_whole {
                    self.out.push(ALL_F32)
                } else {
                    self.start(F32, 4 * numbers.len())
                }
                self.out
                    .extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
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
                for text in texts {
                    put_bytes(&mut self.out, text.as_bytes());
                }
            }
            Value::Link(members) => self.members(VALUES, members)?,
            Value::Section(members) => self.members(SECTION, members)?,
            Value::Atom(atom) => self.atom(atom),
            Value::Foreign(foreign) => match value.downcast_ref() {
                Some(narrow) => self.narrow(narrow),
                None => save(self, foreign, recipe::recipe, |this, recipe| {
                    this.recipe(recipe, is_whole)
                })?,
            },
            _ => self.out.push(VOID),
        }
        if self.out.len() > MAX_VALUE_BYTES {
            return Err(too_long());
        }
        Ok(())
    }

    fn narrow(&mut self, value: &NarrowValue) {
        let Packing { format, width } = value.packing();
        let position = NARROW_FORMATS.iter().position(|&known| known == format);
        self.start(NARROW, position.expect("each format can be stored"));
        put_varint(&mut self.out, width as u64);
        put_bytes(&mut self.out, bytemuck::cast_slice(value.words()));
    }

    fn recipe(&mut self, recipe: Recipe, is_whole: bool) -> Result<()> {
        match recipe {
            Recipe::Plain(plain) => self.value(&plain, is_whole)?,
            Recipe::Made(ty, arguments) => {
                self.members(MADE, &arguments)?;
                self.ty(ty);
            }
            Recipe::Array(array) => {
                self.start(ARRAY, array.shape.len());
                for &extent in &array.shape {
                    put_varint(&mut self.out, extent as u64);
                }
                self.ty(array.ty);
                put_bytes(&mut self.out, &array.bytes);
            }
        }
        Ok(())
    }

    fn members(&mut self, tag: u8, members: &[Value]) -> Result<()> {
        self.start(tag, members.len());
        with_stack(|| {
            members
                .iter()
                .try_for_each(|member| self.value(member, false))
        })
    }

    fn atom(&mut self, atom: &Atom) {
        if let Some(&number) = self.atoms.get(atom) {
            return self.start(SAME_ATOM, number as usize);
        }
        let is_loose = match self.owner.and_then(Atom::space) {
            Some(home) => home.find(atom).is_none(),
            None => atom.is_stale(),
        };
        if is_loose {
            self.out.push(LOOSE);
        } else if atom.to_space().is_none() {
            self.references.push(atom.clone());
        }
        if let Some(name) = name_of(atom) {
            self.out.push(NODE);
            put_bytes(&mut self.out, name.as_bytes());
        } else {
            self.start(LINK, atom.members().len());
            with_stack(|| atom.members().iter().for_each(|member| self.atom(member)));
        }
        self.ty(atom.atom_type());
        // Reading the name of a type needs that type.
        let named = atom.named_type().filter(|ty| ty.needs_declaring());
        if atom.is_a(types::TypeNode) {
            self.ty(named.unwrap_or(atom.atom_type()));
        }
        self.atoms.insert(atom.clone(), self.atoms.len() as u64);
    }

    /// Writes a type: its number from 1 if it was written before, or else 0, its name and its
    /// parents.
    fn ty(&mut self, ty: Type) {
        if let Some(position) = self.types.iter().position(|&known| known == ty) {
            return put_varint(&mut self.out, position as u64 + 1);
        }
        put_varint(&mut self.out, 0);
        put_bytes(&mut self.out, ty.name().as_bytes());
        let parents = if ty.needs_declaring() {
            ty.parents()
        } else {
            &[]
        };
        put_varint(&mut self.out, parents.len() as u64);
        for &parent in parents {
            with_stack(|| self.ty(parent));
        }
        self.types.push(ty);
    }
}

fn read_type(bytes: &mut Reader<'_>, known: &mut Vec<Type>) -> Result<Type> {
    if let Some(position) = bytes.varint()?.checked_sub(1) {
        return known.get(position as usize).copied().ok_or_else(damaged);
    }
    let name = bytes.text()?;
    let mut parents = Vec::new();
    for _ in 0..bytes.count()? {
        parents.push(with_stack(|| read_type(bytes, known))?);
    }
    let ty = if parents.is_empty() {
        name.parse()?
    } else {
        declare_stored_type(name, &parents)?
    };
    known.push(ty);
    Ok(ty)
}

struct Decoder<'a> {
    bytes: Reader<'a>,
    context: &'a mut Context,
    spaces: Spaces<'a>,
    is_present: Presence<'a>,
    types: Vec<Type>,
    atoms: Vec<Atom>,
}

impl Decoder<'_> {
    fn value(&mut self) -> Result<Value> {
        let mut tag = self.bytes.take(1)?[0];
        let is_loose = tag == LOOSE;
        if is_loose {
            tag = self.bytes.take(1)?[0];
        }
        Ok(match tag {
            VOID => Value::Void,
            F64 => Value::Float(floats(self.bytes.bytes()?, f64::from_le_bytes).collect()),
            F32 => Value::Float32(floats(self.bytes.bytes()?, f32::from_le_bytes).collect()),
            BITS => {
                let count = self.bytes.varint()? as usize;
                let bytes = self.bytes.take(count.div_ceil(8))?;
                let bit = |index: usize| bytes[index / 8] >> (index % 8) & 1 == 1;
                Value::Bool((0..count).map(bit).collect())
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
                let arguments = self.members()?;
                let ty = self.ty()?;
                self.context.restore_value(ty, &arguments)?
            }
            ARRAY => self.array()?,
            NARROW => self.narrow()?,
            SAME_ATOM => {
                let number = self.bytes.varint()? as usize;
                self.atoms.get(number).ok_or_else(damaged)?.into()
            }
            NODE | LINK => {
                let atom = if tag == NODE {
                    self.node(is_loose)?
                } else {
                    self.link(is_loose)?
                };
                self.atoms.push(atom.clone());
                atom.into()
            }
            _ => return Err(damaged()),
        })
    }

    fn narrow(&mut self) -> Result<Value> {
        let format = NARROW_FORMATS.get(self.bytes.varint()? as usize);
        let packing = Packing {
            format: *format.ok_or_else(damaged)?,
            width: self.bytes.varint()? as usize,
        };
        let words = floats(self.bytes.bytes()?, u32::from_ne_bytes).collect();
        NarrowValue::of_words(packing, words).ok_or_else(damaged)
    }

    fn array(&mut self) -> Result<Value> {
        let mut shape = Vec::new();
        for _ in 0..self.bytes.count()? {
            shape.push(self.bytes.varint()? as usize);
        }
        let ty = self.ty()?;
        let bytes = self.bytes.bytes()?.to_vec().into();
        atomspace::ArrayBytes { ty, shape, bytes }.into_value()
    }

    fn node(&mut self, is_loose: bool) -> Result<Atom> {
        let name = self.bytes.text()?;
        let ty = self.ty()?;
        if ty.is_a(types::TypeNode) {
            // This declares the type that the node names.
            self.ty()?;
        }
        if ty == types::AtomSpace {
            let space = (self.spaces)(name, self.context.space())?;
            return Ok(space.as_atom().clone());
        }
        self.add_if_present(Atom::node(ty, name)?, is_loose)
    }

    fn link(&mut self, is_loose: bool) -> Result<Atom> {
        let members = self.members()?;
        let ty = self.ty()?;
        let members: Option<Vec<&Atom>> = members.iter().map(Value::as_atom).collect();
        let link = link(None, ty, &members.ok_or_else(damaged)?)?;
        self.add_if_present(link, is_loose)
    }

    fn add_if_present(&mut self, atom: Atom, is_loose: bool) -> Result<Atom> {
        if is_loose || !(self.is_present)(&atom) {
            return Ok(atom);
        }
        let space = self.context.space();
        match space.find(&atom) {
            Some(found) => Ok(found),
            None => space.add(&atom),
        }
    }

    fn members(&mut self) -> Result<Vec<Value>> {
        with_stack(|| (0..self.bytes.count()?).map(|_| self.value()).collect())
    }

    fn ty(&mut self) -> Result<Type> {
        read_type(&mut self.bytes, &mut self.types)
    }
}
