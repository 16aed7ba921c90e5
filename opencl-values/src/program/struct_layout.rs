//! Finds where a struct has its members, whatever macros, attributes and nesting have shaped it.
//!
//! The compiler is asked. A constant of the struct's type is initialised with one mark over and
//! over, which brace elision hands to each number in turn, and a kernel copies its bytes out. The
//! mark looks different in each type, and padding stays zero.

use super::signature::NumberType;
use super::{Compiled, Kernel, Parameter, compile};
use crate::driver::ParameterInfo;
use crate::limits::MAX_STRUCT_BYTES;
use crate::structs::{Layout, Member};
use crate::{AddressSpace, Arg, ElementType, Result};

/// Up to this size each byte is read by a statement of its own, which the compiler folds. NVIDIA's
/// compiler lays a constant out in memory without the padding of three-lane vectors.
const MAX_FOLDED_BYTES: usize = 1 << 13;
const MARK: i64 = 0x0807_0605_0403_0201;

impl Kernel {
    /// The layout of the struct that the parameter at `index` takes, if it can be found.
    /// The first call builds and runs a kernel.
    pub(crate) fn layout(&self, index: usize) -> Result<Option<&Layout>> {
        let known = &self.compiled.layouts[index];
        if known.get().is_none() {
            let _ = known.set(self.probe(&self.parameters()[index])?);
        }
        Ok(known.get().and_then(Option::as_ref))
    }

    /// Whether a member may be a union, of which the layout shows only the first alternative.
    pub(crate) fn may_take_unions(&self) -> bool {
        self.has_word(|word| word == "union")
    }

    fn has_word(&self, is_sought: impl Fn(&str) -> bool) -> bool {
        let is_edge = |letter: char| !letter.is_alphanumeric() && letter != '_';
        self.compiled
            .source
            .as_ref()
            .is_some_and(|source| source.text.split(is_edge).any(is_sought))
    }

    fn probe(&self, parameter: &Parameter) -> Result<Option<Layout>> {
        let Some(source) = &self.compiled.source else {
            return Ok(None);
        };
        let Some(size @ ..=MAX_STRUCT_BYTES) = parameter.struct_size() else {
            return Ok(None);
        };
        if size > MAX_FOLDED_BYTES
            && self.device().info().is_nvidia()
            && self.has_word(is_three_lane_type)
        {
            return Ok(None);
        }

        let appendix = probe_source(&parameter.type_name, size);
        let Some(program) = compile::with_appendix(self.device(), source, &appendix)? else {
            return Ok(None);
        };
        let name = String::from("atomese_members");
        let kernel = program.kernel(&name)?;
        let output = Parameter::new(ParameterInfo {
            name: "bytes".into(),
            type_name: "uchar*".into(),
            space: AddressSpace::Global,
            is_const: false,
        });
        let copier = Kernel::new(Compiled::new(
            self.device(),
            name,
            kernel,
            vec![output],
            None,
        ));
        let job = copier.call([Arg::Output(size)])?;
        let bytes = job
            .array(0)
            .expect("the kernel's argument is an array")
            .bytes()?;
        Ok(decode(&bytes).map(|members| Layout { members, size }))
    }
}

fn is_three_lane_type(word: &str) -> bool {
    word.ends_with('3') && NumberType::parse(word).is_some_and(|ty| ty.lanes == 3)
}

/// A marked constant of the type, and the kernel `atomese_members`, which copies its bytes out.
fn probe_source(type_name: &str, size: usize) -> String {
    let copy = |index: &str| {
        format!("atomese_bytes[{index}] = ((constant uchar *)&atomese_marked)[{index}];\n")
    };
    let mut copies = String::new();
    if size <= MAX_FOLDED_BYTES {
        copies += "if (get_global_id(0)) return;\n";
        for index in 0..size {
            copies += &copy(&index.to_string());
        }
    } else {
        copies += &copy("get_global_id(0)");
    }

    // NVIDIA's compiler refuses `constant __typeof__(name)`.
    let (element, axes) = type_name.split_at(type_name.find('[').unwrap_or(type_name.len()));
    let marks = "ATOMESE_MARK\n".repeat(size);
    format!(
        "#pragma clang diagnostic ignored \"-Wint-conversion\"
         #define ATOMESE_MARK {MARK}L,
         constant {element} atomese_marked{axes} = {{ {marks} }};
         kernel void atomese_members(global uchar *atomese_bytes) {{ {copies} }}\n",
    )
}

/// The members that hold the mark. An integer's sign does not show, nor does it matter.
fn decode(bytes: &[u8]) -> Option<Vec<Member>> {
    let whole = MARK.to_le_bytes();
    let patterns: [(ElementType, &[u8]); 7] = [
        (ElementType::F64, &(MARK as f64).to_le_bytes()),
        (ElementType::F32, &(MARK as f32).to_le_bytes()),
        (ElementType::F16, &half::f16::INFINITY.to_le_bytes()),
        (ElementType::I64, &whole),
        (ElementType::I32, &whole[..4]),
        (ElementType::I16, &whole[..2]),
        (ElementType::I8, &whole[..1]),
    ];
    let mut members = Vec::new();
    let mut offset = 0;
    while offset < bytes.len() {
        match patterns
            .iter()
            .find(|(_, pattern)| bytes[offset..].starts_with(pattern))
        {
            Some(&(element, _)) => {
                members.push(Member { offset, element });
                offset += element.size();
            }
            None if bytes[offset] == 0 => offset += 1,
            None => return None,
        }
    }
    (!members.is_empty()).then_some(members)
}
