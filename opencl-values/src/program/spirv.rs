//! Reads the signatures of a SPIR-V module's kernels. A driver describes only those of source.

use std::collections::{HashMap, HashSet};

use super::signature::{NumberType, Parameter};
use crate::driver::ParameterInfo;
use crate::limits::MAX_SPIRV_MEMBERS;
use crate::structs::{Layout, Member};
use crate::{AddressSpace, ElementType, ProgramFileError};

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

/// The numbers of SPIR-V's specification.
mod code {
    pub const NAME: u32 = 5;
    pub const STRING: u32 = 7;
    pub const ENTRY_POINT: u32 = 15;
    pub const TYPE_INT: u32 = 21;
    pub const TYPE_FLOAT: u32 = 22;
    pub const TYPE_VECTOR: u32 = 23;
    pub const TYPE_ARRAY: u32 = 28;
    pub const TYPE_STRUCT: u32 = 30;
    pub const TYPE_POINTER: u32 = 32;
    pub const CONSTANT: u32 = 43;
    pub const FUNCTION: u32 = 54;
    pub const FUNCTION_PARAMETER: u32 = 55;
    pub const DECORATE: u32 = 71;
    pub const GROUP_DECORATE: u32 = 74;

    pub const KERNEL_MODEL: u32 = 6;

    pub const CONSTANT_STORAGE: u32 = 0;
    pub const LOCAL_STORAGE: u32 = 4;
    pub const PRIVATE_STORAGE: u32 = 7;

    pub const PACKED: u32 = 10;
    pub const PARAMETER_ATTRIBUTE: u32 = 38;
    pub const ZERO_EXTENDED: u32 = 0;
    pub const NEVER_WRITTEN: u32 = 6;
}

type Id = u32;

/// A type whose values lie in memory.
#[derive(Clone)]
struct Data {
    number: Option<NumberType>,
    size: usize,
    alignment: usize,
    members: Option<Vec<Member>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Decoration {
    Packed,
    Unsigned,
    ReadOnly,
}

struct Pointer {
    storage: u32,
    target: Id,
}

struct FunctionParameter {
    id: Id,
    ty: Id,
}

/// What a module says of its kernels' parameters.
#[derive(Default)]
pub struct Module {
    words: Vec<u32>,
    names: HashMap<Id, String>,
    strings: Vec<String>,
    kernels: HashMap<String, Id>,
    functions: HashMap<Id, Vec<FunctionParameter>>,
    current_function: Id,
    decorations: HashSet<(Id, Decoration)>,
    constants: HashMap<Id, u32>,
    data: HashMap<Id, Data>,
    pointers: HashMap<Id, Pointer>,
    member_count: usize,
}

/// Whether `bytes` start as a module does, in either byte order.
pub fn is_module(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC.to_le_bytes()) || bytes.starts_with(&MAGIC.to_be_bytes())
}

impl Module {
    pub fn read(bytes: &[u8]) -> Result<Self, ProgramFileError> {
        if !is_module(bytes) || !bytes.len().is_multiple_of(4) || bytes.len() < 4 * HEADER_WORDS {
            return Err(ProgramFileError::NotSpirv);
        }
        let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(bytes);
        if words[0] != MAGIC {
            for word in &mut words {
                *word = word.swap_bytes();
            }
        }
        let mut module = Self::default();
        let mut at = HEADER_WORDS;
        while let Some(first) = words.get(at) {
            let end = at + (first >> 16) as usize;
            let Some(operands) = words.get(at + 1..end) else {
                return Err(ProgramFileError::DamagedSpirv { offset: 4 * at });
            };
            module.read_instruction(first & 0xffff, operands);
            at = end;
        }
        if module.kernels.is_empty() {
            return Err(ProgramFileError::NoKernel);
        }
        Ok(Self { words, ..module })
    }

    /// The module in the host's byte order.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// Records what one instruction says.
    fn read_instruction(&mut self, opcode: u32, operands: &[u32]) {
        use code::*;
        match (opcode, operands) {
            (NAME, [id, name @ ..]) => _ = self.names.insert(*id, text(name)),
            (STRING, [_, string @ ..]) => self.strings.push(text(string)),
            (ENTRY_POINT, [KERNEL_MODEL, id, name @ ..]) => {
                _ = self.kernels.insert(text(name), *id)
            }
            (CONSTANT, [_, id, value] | [_, id, value, 0]) => {
                _ = self.constants.insert(*id, *value)
            }
            (FUNCTION, [_, id, ..]) => self.current_function = *id,
            (FUNCTION_PARAMETER, &[ty, id]) => {
                let parameters = self.functions.entry(self.current_function).or_default();
                parameters.push(FunctionParameter { id, ty });
            }
            (DECORATE, [id, decoration @ ..]) => {
                let decoration = match decoration {
                    [PACKED] => Decoration::Packed,
                    [PARAMETER_ATTRIBUTE, ZERO_EXTENDED] => Decoration::Unsigned,
                    [PARAMETER_ATTRIBUTE, NEVER_WRITTEN] => Decoration::ReadOnly,
                    _ => return,
                };
                self.decorations.insert((*id, decoration));
            }
            (GROUP_DECORATE, [group, targets @ ..]) => {
                for decoration in [
                    Decoration::Packed,
                    Decoration::Unsigned,
                    Decoration::ReadOnly,
                ] {
                    if self.has(*group, decoration) {
                        self.decorations
                            .extend(targets.iter().map(|id| (*id, decoration)));
                    }
                }
            }
            (TYPE_POINTER, &[id, storage, target]) => {
                self.pointers.insert(id, Pointer { storage, target });
            }
            (_, [id, rest @ ..]) => {
                if let Some(data) = self.data_type(opcode, *id, rest) {
                    self.member_count += data.members.as_ref().map_or(0, Vec::len);
                    self.data.insert(*id, data);
                }
            }
            _ => {}
        }
    }

    fn has(&self, id: Id, decoration: Decoration) -> bool {
        self.decorations.contains(&(id, decoration))
    }

    fn data_type(&self, opcode: u32, id: Id, operands: &[u32]) -> Option<Data> {
        use ElementType::{F16, F32, F64, I8, I16, I32, I64};
        let of_width = |choices: &[ElementType], bits: u32| {
            choices
                .iter()
                .copied()
                .find(|element| 8 * element.size() == bits as usize)
        };
        let number = match (opcode, operands) {
            (code::TYPE_INT, &[bits, _]) => NumberType {
                element: of_width(&[I8, I16, I32, I64], bits)?,
                lanes: 1,
            },
            (code::TYPE_FLOAT, &[bits]) => NumberType {
                element: of_width(&[F16, F32, F64], bits)?,
                lanes: 1,
            },
            (code::TYPE_VECTOR, &[lane, lanes @ 2..=16]) => NumberType {
                lanes: lanes as usize,
                ..self.data.get(&lane)?.number?
            },
            (code::TYPE_ARRAY, [element, length]) => {
                let element = self.data.get(element)?;
                let array = self.aggregate(&[element], *self.constants.get(length)?, false)?;
                return Some(Data {
                    number: element.number,
                    ..array
                });
            }
            (code::TYPE_STRUCT, fields) => {
                let fields = fields
                    .iter()
                    .map(|id| self.data.get(id))
                    .collect::<Option<Vec<_>>>()?;
                return self.aggregate(&fields, 1, self.has(id, Decoration::Packed));
            }
            _ => return None,
        };
        let NumberType { element, lanes } = number;
        let members = (0..lanes).map(|lane| Member {
            offset: lane * element.size(),
            element,
        });
        let size = number.size();
        Some(Data {
            number: Some(number),
            size,
            alignment: size,
            members: Some(members.collect()),
        })
    }

    /// Lays `fields` out one after another, so many times over.
    fn aggregate(&self, fields: &[&Data], times: u32, is_packed: bool) -> Option<Data> {
        let mut size = 0_usize;
        let mut alignment = 1;
        let mut starts = Vec::new();
        for field in fields {
            let own = if is_packed { 1 } else { field.alignment };
            let start = size.checked_next_multiple_of(own)?;
            starts.push(start);
            size = start.checked_add(field.size)?;
            alignment = alignment.max(own);
        }
        let stride = size.checked_next_multiple_of(alignment)?;
        let size = stride
            .checked_mul(times as usize)
            .filter(|size| *size > 0)?;
        let mut count = Some(0_usize);
        for field in fields {
            count = count
                .zip(field.members.as_ref())
                .map(|(count, own)| count + own.len());
        }
        let mut members = None;
        if let Some(count) = count
            && count.saturating_mul(times as usize)
                <= MAX_SPIRV_MEMBERS.saturating_sub(self.member_count)
        {
            let members = members.insert(Vec::new());
            for base in (0..size).step_by(stride) {
                for (field, start) in fields.iter().zip(&starts) {
                    for member in field.members.iter().flatten() {
                        members.push(member.shifted(base + start));
                    }
                }
            }
        }
        Some(Data {
            number: None,
            size,
            alignment,
            members,
        })
    }

    /// Each parameter of a kernel, with the layout of its struct.
    pub fn parameters(
        &self,
        kernel: &str,
    ) -> Result<Vec<(Parameter, Option<Layout>)>, ProgramFileError> {
        let Some(function) = self.kernels.get(kernel) else {
            return Err(ProgramFileError::Undeclared {
                kernel: kernel.into(),
            });
        };
        let declared = self.functions.get(function).into_iter().flatten();
        let mut parameters = Vec::new();
        for (index, declared) in declared.enumerate() {
            let qualifiers = self.spelling("kernel_arg_type_qual", kernel, index);
            let is_const = qualifiers.unwrap_or_default().contains("const");
            let spelling = self.spelling("kernel_arg_type", kernel, index);
            parameters.push(self.parameter(index, declared, spelling, is_const));
        }
        Ok(parameters)
    }

    /// What the source said of a parameter. A compiler may keep that, in strings.
    fn spelling(&self, key: &str, kernel: &str, index: usize) -> Option<&str> {
        let prefix = format!("{key}.{kernel}.");
        let list = self
            .strings
            .iter()
            .find_map(|string| string.strip_prefix(&prefix))?;
        list.split(',').nth(index)
    }

    fn parameter(
        &self,
        at: usize,
        declared: &FunctionParameter,
        spelling: Option<&str>,
        is_const: bool,
    ) -> (Parameter, Option<Layout>) {
        let pointer = self.pointers.get(&declared.ty);
        let space = match pointer.map(|pointer| pointer.storage) {
            // A struct is passed by value as a pointer to a private copy.
            None | Some(code::PRIVATE_STORAGE) => AddressSpace::Private,
            Some(code::CONSTANT_STORAGE) => AddressSpace::Constant,
            Some(code::LOCAL_STORAGE) => AddressSpace::Local,
            Some(_) => AddressSpace::Global,
        };
        let ty = pointer.map_or(declared.ty, |pointer| pointer.target);
        let data = self.data.get(&ty);
        let mut number = data.and_then(|data| data.number);
        if let Some(number) = &mut number
            && self.has(declared.id, Decoration::Unsigned)
        {
            number.element = number.element.with_other_sign();
        }
        let spelled = spelling.and_then(|name| NumberType::parse(name.trim_end_matches('*')));
        let number = spelled.or(number);
        let type_name = match (number, self.names.get(&ty)) {
            (Some(number), _) => number.to_string(),
            (None, Some(name)) => name.replacen('.', " ", 1),
            (None, None) if data.is_some() => "struct".into(),
            (None, None) => "void".into(),
        };
        let name = self.names.get(&declared.id).cloned();
        let mut parameter = Parameter::new(ParameterInfo {
            name: name.unwrap_or_else(|| format!("argument_{}", at + 1)),
            type_name,
            space,
            is_const: is_const || self.has(declared.id, Decoration::ReadOnly),
        });
        if spelled.is_none() {
            parameter.size = data.map(|data| data.size);
            parameter.is_erased = true;
        }
        let mut layout = None;
        if number.is_none()
            && let Some(data) = data
            && let Some(members) = &data.members
        {
            layout = Some(Layout {
                members: members.clone(),
                size: data.size,
            });
        }
        (parameter, layout)
    }
}

/// The string that starts at `words`.
fn text(words: &[u32]) -> String {
    let bytes = words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .take_while(|byte| *byte != 0);
    String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &[u8] = include_bytes!("../../tests/device/kernels.spv");

    fn declaration(bytes: &[u8], kernel: &str) -> String {
        let parameters = Module::read(bytes).unwrap().parameters(kernel).unwrap();
        Vec::from_iter(
            parameters
                .iter()
                .map(|(parameter, _)| parameter.to_string()),
        )
        .join(", ")
    }

    #[test]
    fn signatures_are_read_in_either_byte_order() {
        let swapped = Vec::from_iter(MODULE.chunks(4).flat_map(|word| word.iter().rev().copied()));
        for bytes in [MODULE, &swapped] {
            assert_eq!(
                declaration(bytes, "scale"),
                "global float *out, global const float *x, float factor"
            );
            assert_eq!(
                declaration(bytes, "unpack"),
                "global int *out, struct Ball ball, constant char4 *table, local int *room, ushort last"
            );
        }
    }

    #[test]
    fn a_struct_has_opencls_layout() {
        let mut parameters = Module::read(MODULE).unwrap().parameters("unpack").unwrap();
        let layout = parameters.remove(1).1.unwrap();
        let offsets = Vec::from_iter(layout.members.iter().map(|member| member.offset));
        assert_eq!((offsets, layout.size), (vec![0, 8, 12, 16], 24));
    }

    #[test]
    fn no_damage_makes_the_reader_panic() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut refused = 0;
        for _ in 0..2000 {
            let mut bytes = MODULE.to_vec();
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            match Module::read(&bytes) {
                Ok(module) => _ = module.parameters("unpack"),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 0);
    }
}
