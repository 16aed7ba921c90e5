//! Puts a kernel's source together: its steps, inside the template for what becomes of them.
//!
//! Each work-group takes one contiguous share of the positions, and its items step through that
//! side by side. On a CPU device a group is a single item, which so reads memory in order.

use atomspace::backend::{Element, Finish, Instruction, Kernel, LONGEST_ORDERED_SUM, Reduction};

use super::passes::Stored;
use super::steps::{self, type_name};
use crate::{Device, DeviceKind};

/// The work-items in a group on a GPU.
const GROUP: usize = 256;
/// The bytes that a GPU loads with one instruction.
const WIDEST_LOAD: usize = 16;
/// The elements that one item of a scan sums in a row. An odd count avoids bank conflicts.
pub const RUN: usize = 7;
/// A pack repeats the steps' code for each of its elements. Past this many steps, or this many
/// long routines, memory is not the limit, and that would only slow the build.
const MOST_PACKED_STEPS: usize = 64;
const MOST_PACKED_ROUTINES: usize = 2;

/// One of the parameters that every kernel over the steps starts with.
#[derive(Clone, Copy)]
pub enum Parameter {
    Input(usize),
    /// The elements of its buffer that come before a shifted input.
    Skip(usize),
    /// The length of an input that is padded, or gathered from.
    Length(usize),
    Constant(usize, Element),
    /// An argument that is a seed or a count.
    Word(usize),
    /// The position at which this piece starts.
    Origin,
}

/// All that a generated source depends on.
pub struct Shape<'a> {
    kernel: &'a Kernel,
    pub storage: &'a [Stored],
    /// The most work-items in a group.
    pub group: usize,
    /// The elements that are loaded together, as one pack.
    pub width: usize,
    /// Whether a sum needs no second launch. That takes a fence between groups, which OpenCL C
    /// lacks and NVIDIA's assembly has.
    pub last_group_combines: bool,
}

impl<'a> Shape<'a> {
    pub fn new(kernel: &'a Kernel, storage: &'a [Stored], device: Device) -> Self {
        let is_cpu = device.info().kind == DeviceKind::Cpu;
        let is_packed = matches!(kernel.finish, Finish::Store | Finish::Reduce(_))
            && kernel.steps.len() <= MOST_PACKED_STEPS
            && kernel.steps.iter().filter(|it| steps::is_long(it)).count() <= MOST_PACKED_ROUTINES;
        let stored = (kernel.finish == Finish::Store).then(|| kernel.output().size());
        let streamed = kernel.steps.iter().filter_map(steps::streamed);
        let widest = streamed
            .map(|input| storage[input].element.size())
            .chain(stored)
            .max();
        let width = match (is_packed, is_cpu) {
            (false, _) => 1,
            (true, true) => 4,
            (true, false) => (WIDEST_LOAD / widest.unwrap_or(1)).min(4),
        };
        let last_group_combines =
            kernel.finish == Finish::Reduce(Reduction::Sum) && device.info().is_nvidia();
        Self {
            kernel,
            storage,
            group: if is_cpu { 1 } else { GROUP },
            width,
            last_group_combines,
        }
    }

    /// Those that follow the length and the share.
    pub fn parameters(&self) -> impl Iterator<Item = Parameter> {
        // Steps may share an input, and a kernel has at most 56.
        let mut measured = 0_u64;
        let others = self
            .kernel
            .steps
            .iter()
            .filter_map(move |step| match step.instruction {
                Instruction::LoadPadded { input, .. } | Instruction::Gather { input, .. } => {
                    let is_first = measured & 1 << input == 0;
                    measured |= 1 << input;
                    is_first.then_some(Parameter::Length(input))
                }
                Instruction::Constant { argument } => {
                    Some(Parameter::Constant(argument, step.element))
                }
                Instruction::Random { argument } => Some(Parameter::Word(argument)),
                _ => None,
            });
        let instructions = || self.kernel.steps.iter().map(|step| step.instruction);
        let counts = instructions().filter_map(|it| match it {
            Instruction::LoadRepeated { argument, .. } => {
                Some([argument, argument + 1].map(Parameter::Word))
            }
            _ => None,
        });
        let counts = counts.flatten();
        let is_placed = |it| matches!(it, Instruction::Position | Instruction::LoadRepeated { .. });
        let origin = instructions().any(is_placed).then_some(Parameter::Origin);
        let inputs = 0..self.storage.len();
        let skips = inputs
            .clone()
            .filter(|at| self.storage[*at].is_shifted)
            .map(Parameter::Skip);
        inputs
            .map(Parameter::Input)
            .chain(skips)
            .chain(others)
            .chain(counts)
            .chain(origin)
    }

    pub fn source(&self) -> String {
        let kernel = self.kernel;
        let mut text = self.preamble() + &steps::routines(kernel);
        text += &self.function("compute", kernel.result);
        if self.width > 1 {
            text += &self.pack_function();
        }
        text + &match kernel.finish {
            Finish::Store => include_str!("store.cl").into(),
            Finish::Reduce(Reduction::Sum) => format!(
                "\n#define LONGEST_ORDERED {LONGEST_ORDERED_SUM}\ntypedef Element Total;\n{}{}{}",
                include_str!("group_sum.cl"),
                include_str!("share_sum.cl"),
                if self.last_group_combines {
                    include_str!("sum_once.cl")
                } else {
                    include_str!("sum.cl")
                }
            ),
            Finish::Reduce(extreme) => format!(
                "\n#define BEATS {}\ntypedef {} Position;\n{}",
                if extreme.seeks_least() { "<" } else { ">" },
                if extreme.gives_position() {
                    "double"
                } else {
                    "ulong"
                },
                include_str!("extreme.cl")
            ),
            Finish::Along { reduction, .. } => super::along::source(reduction),
            Finish::RunningSum => scan("Element", "compute", "out[i] = after"),
            Finish::Keep { mask } => {
                let emit = "if ((after) != (before)) out[before] = AT(compute, i)";
                self.function("is_kept", mask) + &scan("ulong", "is_kept", emit)
            }
        }
    }

    fn preamble(&self) -> String {
        let [mut declared, mut passed, mut shifts] = [const { String::new() }; 3];
        for parameter in self.parameters() {
            let (ty, name) = match parameter {
                Parameter::Input(at) => {
                    let name = if self.storage[at].is_shifted {
                        "parent"
                    } else {
                        "input"
                    };
                    (
                        format!("global const {} *restrict", self.stored(at)),
                        format!("{name}{at}"),
                    )
                }
                Parameter::Skip(at) => {
                    shifts += &format!("#define input{at} (parent{at} + skip{at})\n");
                    ("ulong".into(), format!("skip{at}"))
                }
                Parameter::Length(at) => ("ulong".into(), format!("len{at}")),
                Parameter::Constant(at, ty) => (type_name(ty).into(), format!("argument{at}")),
                Parameter::Origin => ("ulong".into(), "origin".into()),
                Parameter::Word(at) => ("ulong".into(), format!("argument{at}")),
            };
            declared += &format!(", \\\n    {ty} {name}");
            passed += &format!(", {name}");
        }
        let doubles = if self.kernel.uses_doubles() {
            ENABLE_DOUBLES
        } else {
            ""
        };
        let (item, items, meet) = match self.group {
            1 => ("0U", "1U", ""),
            _ => (
                "(uint)get_local_id(0)",
                "(uint)get_local_size(0)",
                " barrier(CLK_LOCAL_MEM_FENCE)",
            ),
        };
        format!(
            "#pragma OPENCL FP_CONTRACT OFF\n{doubles}\
             #define PARAMETERS ulong len, ulong share{declared}\n\
             #define ARGUMENTS len, share{passed}\n{shifts}\
             #define AT(function, i) function(ARGUMENTS, i{})\n\
             #define WIDTH {}\n#define MOST_ITEMS {}\n\
             #define ITEMS {items}\n#define ITEM {item}\n#define MEET{meet}\n\
             typedef {} Element;\n",
            self.each_streamed(|input| format!(", input{input}[i]")),
            self.width,
            self.group,
            type_name(self.kernel.steps[self.kernel.result].element),
        )
    }

    /// A function of one position, and of the elements that the streamed inputs have there.
    fn function(&self, name: &str, result: usize) -> String {
        format!(
            "\nstatic {} {name}(PARAMETERS, ulong i{})\n{{\n{}}}\n",
            type_name(self.kernel.steps[result].element),
            self.each_streamed(|input| format!(", {} x{input}", self.stored(input))),
            steps::statements(self.kernel, result),
        )
    }

    fn pack_function(&self) -> String {
        let (width, ty) = (
            self.width,
            type_name(self.kernel.steps[self.kernel.result].element),
        );
        let loads = self.each_streamed(|input| {
            let pack = format!("{}{width}", self.stored(input));
            let load = match self.storage[input].is_shifted {
                true => format!("vload{width}(pack, input{input})"),
                false => format!("((global const {pack} *)input{input})[pack]"),
            };
            format!("    const {pack} x{input} = {load};\n")
        });
        let lane = |lane| {
            let elements = self.each_streamed(|input| format!(", x{input}.s{lane}"));
            format!("compute(ARGUMENTS, pack * WIDTH + {lane}{elements})")
        };
        format!(
            "\ntypedef {ty}{width} Pack;\ntypedef union {{ Pack all; Element each[WIDTH]; }} Lanes;\n\n\
             static Pack compute_pack(PARAMETERS, ulong pack)\n{{\n{loads}    return (Pack)({});\n}}\n",
            (0..width)
                .map(lane)
                .collect::<Vec<_>>()
                .join(",\n                  "),
        )
    }

    fn each_streamed(&self, text: impl Fn(usize) -> String) -> String {
        let is_streamed = |&input: &usize| {
            self.kernel
                .steps
                .iter()
                .any(|it| steps::streamed(it) == Some(input))
        };
        (0..self.storage.len())
            .filter(is_streamed)
            .map(text)
            .collect()
    }

    fn stored(&self, input: usize) -> &'static str {
        self.storage[input].element.opencl_name()
    }
}

pub const ENABLE_DOUBLES: &str = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";

/// Sums the function `term` along the positions, and hands each one's sums to `emit`.
fn scan(total: &str, term: &str, emit: &str) -> String {
    format!(
        "\n#define RUN {RUN}\n#define TERM(i) AT({term}, i)\n\
         #define EMIT(i, before, after) {emit}\ntypedef {total} Total;\n{}{}",
        include_str!("group_sum.cl"),
        include_str!("scan.cl")
    )
}
