//! Generates a fused kernel's source: a function for its steps, and a template for its sink.
//!
//! Each work-group takes one contiguous chunk of the positions, and its items step through that
//! side by side, so that loads coalesce. An item loads a *pack* of up to four elements at once. On
//! a CPU device a group is a single item, which then reads memory in order.

use kernels::builtin::source as template;
use tensor::backend::{ArgumentId, InputId, Instruction, Kernel, Sink, StepId};
use tensor::limits::MAX_ORDERED_SUM;
use tensor::{Element, Reduction};

use super::InputLayout;
use super::expressions::{function_body, helper_functions, is_costly, type_name};
use crate::tuning::{GROUP_SIZE, MAX_PACKED_COSTLY_STEPS, MAX_PACKED_STEPS};
use crate::{Device, DeviceKind};

pub(in crate::backend) const ENABLE_F64: &str = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";

/// The elements that one item of a scan sums in a row. An odd count avoids bank conflicts.
pub(super) const SCAN_RUN: usize = 7;
/// The bytes that a GPU loads with one instruction.
const MAX_LOAD_BYTES: usize = 16;
const MAX_PACK_LEN: usize = 4;

/// A parameter that the steps need. These follow the launch's length and the chunk's.
#[derive(Clone, Copy)]
pub(super) enum Parameter {
    Input(InputId),
    /// The elements of an input's buffer that come before the input.
    Offset(InputId),
    /// The length of an input that is padded, or gathered from.
    Length(InputId),
    Constant(ArgumentId, Element),
    /// A seed or an extent.
    Word(ArgumentId),
    /// The position in the whole tensor at which this launch starts.
    Origin,
    /// One of the kernel's side outputs.
    SideOutput(usize),
}

/// A kernel, with all else that its source depends on.
pub(super) struct Variant<'a> {
    kernel: &'a Kernel,
    layouts: &'a [InputLayout],
    pub max_group_size: usize,
    /// The elements in a pack.
    pub pack_len: usize,
    /// Whether a sum needs no second launch. That takes a fence between groups, which OpenCL C
    /// lacks and NVIDIA's assembly has.
    pub sums_in_one_pass: bool,
}

impl<'a> Variant<'a> {
    pub fn new(kernel: &'a Kernel, layouts: &'a [InputLayout], device: Device) -> Self {
        let is_cpu = device.info().kind == DeviceKind::Cpu;
        // A pack's windows are loaded one after another, so a GPU is better off with more work-items.
        let has_windows = kernel
            .steps
            .iter()
            .any(|step| matches!(step.instruction, Instruction::LoadWindow { .. }));
        let is_packed = matches!(kernel.sink, Sink::Store | Sink::Reduce(_))
            && (is_cpu || !has_windows)
            && kernel.steps.len() <= MAX_PACKED_STEPS
            && kernel.steps.iter().filter(|step| is_costly(step)).count()
                <= MAX_PACKED_COSTLY_STEPS;
        let pack_len = if !is_packed {
            1
        } else if is_cpu {
            MAX_PACK_LEN
        } else {
            (MAX_LOAD_BYTES / widest_streamed_element(kernel, layouts)).min(MAX_PACK_LEN)
        };
        Self {
            kernel,
            layouts,
            max_group_size: if is_cpu { 1 } else { GROUP_SIZE },
            pack_len,
            sums_in_one_pass: kernel.sink == Sink::Reduce(Reduction::Sum)
                && device.info().is_nvidia(),
        }
    }

    pub fn layout(&self, input: InputId) -> InputLayout {
        self.layouts[input.index()]
    }

    fn inputs(&self) -> impl Iterator<Item = InputId> + use<> {
        (0..self.layouts.len()).map(InputId::new)
    }

    /// Visits the parameters in their order. The source and each launch both go by this.
    pub fn for_each_parameter(&self, mut visit: impl FnMut(Parameter)) {
        for input in self.inputs() {
            visit(Parameter::Input(input));
            if self.layout(input).has_offset {
                visit(Parameter::Offset(input));
            }
        }

        // A bit for each input, since steps may share one. A kernel has fewer than 64.
        let mut has_length = 0_u64;
        let mut needs_origin = false;
        for step in &self.kernel.steps {
            match step.instruction {
                Instruction::LoadPadded { input, .. } | Instruction::Gather { input, .. }
                    if has_length & 1 << input.index() == 0 =>
                {
                    has_length |= 1 << input.index();
                    visit(Parameter::Length(input));
                }
                Instruction::Constant { bits } => visit(Parameter::Constant(bits, step.element)),
                Instruction::Random { seed } => visit(Parameter::Word(seed)),
                Instruction::LoadRepeated { inner, period, .. } => {
                    visit(Parameter::Word(inner));
                    visit(Parameter::Word(period));
                    needs_origin = true;
                }
                Instruction::LoadWindow {
                    pitch,
                    shift,
                    width,
                    ..
                } => {
                    visit(Parameter::Word(pitch));
                    visit(Parameter::Word(shift));
                    // An earlier window may have the same width.
                    if width.index() > pitch.index() {
                        visit(Parameter::Word(width));
                    }
                    needs_origin = true;
                }
                Instruction::Position => needs_origin = true,
                _ => {}
            }
        }
        if needs_origin {
            visit(Parameter::Origin);
        }
        for index in 0..self.kernel.side_outputs.len() {
            visit(Parameter::SideOutput(index));
        }
    }

    pub fn source(&self) -> String {
        let kernel = self.kernel;
        let mut text = self.preamble();
        text += &helper_functions(kernel);
        text += &self.function("compute", kernel.result, &kernel.side_outputs);
        if self.pack_len > 1 {
            text += &self.pack_function();
        }
        text + &self.sink()
    }

    fn sink(&self) -> String {
        match self.kernel.sink {
            Sink::Store => template("store.cl"),
            Sink::Reduce(Reduction::Sum) => {
                let kernels = if self.sums_in_one_pass {
                    "sum_single_pass.cl"
                } else {
                    "sum.cl"
                };
                let templates = ["group_sum.cl", "chunk_sum.cl", kernels]
                    .map(template)
                    .concat();
                format!(
                    "\n#define MAX_ORDERED {MAX_ORDERED_SUM}\ntypedef Element Total;\n{templates}"
                )
            }
            Sink::Reduce(extreme) => reduction_macros(extreme) + &template("extreme.cl"),
            Sink::ReduceAxis { reduction, .. } => axis_reduction(reduction),
            Sink::RunningSum => scan("Element", "compute", "out[i] = after"),
            Sink::Filter { mask } => {
                let emit = "if ((after) != (before)) out[before] = AT(compute, i)";
                self.function("is_selected", mask, &[]) + &scan("ulong", "is_selected", emit)
            }
        }
    }

    /// The macros that the templates use.
    fn preamble(&self) -> String {
        let mut declarations = String::new();
        let mut names = String::new();
        let mut offset_macros = String::new();
        self.for_each_parameter(|parameter| {
            let name = self.parameter_name(parameter);
            declarations += &format!(", \\\n    {} {name}", self.parameter_type(parameter));
            names += &format!(", {name}");
            if let Parameter::Offset(input) = parameter {
                offset_macros += &format!("#define {input} (parent{} + {name})\n", input.index());
            }
        });

        let pragma = if self.kernel.uses_f64() {
            ENABLE_F64
        } else {
            ""
        };
        let group_macros = match self.max_group_size {
            1 => "#define ITEMS 1U\n#define ITEM 0U\n#define BARRIER",
            _ => {
                "#define ITEMS (uint)get_local_size(0)\n#define ITEM (uint)get_local_id(0)\n\
                 #define BARRIER barrier(CLK_LOCAL_MEM_FENCE)"
            }
        };
        let loads = self.for_streamed_inputs(|input| format!(", {input}[i]"));
        let pack_len = self.pack_len;
        let max_items = self.max_group_size;
        let element = type_name(self.kernel[self.kernel.result].element);
        // The functions are inlined, so `restrict` on the kernel's own parameters is enough.
        format!(
            "#pragma OPENCL FP_CONTRACT OFF\n{pragma}\
             #define PARAMETERS_WITH(QUALIFIER) ulong len, ulong chunk{declarations}\n\
             #define KERNEL_PARAMETERS PARAMETERS_WITH(restrict)\n\
             #define PARAMETERS PARAMETERS_WITH()\n\
             #define ARGUMENTS len, chunk{names}\n{offset_macros}\
             #define AT(function, i) function(ARGUMENTS, i{loads})\n\
             #define WIDTH {pack_len}\n#define MAX_ITEMS {max_items}\n{group_macros}\n\
             typedef {element} Element;\n"
        )
    }

    fn parameter_name(&self, parameter: Parameter) -> String {
        match parameter {
            Parameter::Input(input) if self.layout(input).has_offset => {
                format!("parent{}", input.index())
            }
            Parameter::Input(input) => input.to_string(),
            Parameter::Offset(input) => format!("skip{}", input.index()),
            Parameter::Length(input) => format!("len{}", input.index()),
            Parameter::Constant(argument, _) | Parameter::Word(argument) => argument.to_string(),
            Parameter::Origin => "origin".into(),
            Parameter::SideOutput(index) => format!("output{index}"),
        }
    }

    fn parameter_type(&self, parameter: Parameter) -> String {
        match parameter {
            Parameter::Input(input) => {
                format!("global const {} *QUALIFIER", self.input_type(input))
            }
            Parameter::SideOutput(index) => {
                let step = self.kernel.side_outputs[index];
                format!("global {} *QUALIFIER", type_name(self.kernel[step].element))
            }
            Parameter::Constant(_, element) => type_name(element).into(),
            _ => "ulong".into(),
        }
    }

    /// A function of one position, and of the elements that the streamed inputs have there.
    fn function(&self, name: &str, result: StepId, side_outputs: &[StepId]) -> String {
        let ty = type_name(self.kernel[result].element);
        let elements = self.for_streamed_inputs(|input| {
            format!(", {} x{}", self.input_type(input), input.index())
        });
        let body = function_body(self.kernel, result, side_outputs);
        format!("\nstatic {ty} {name}(PARAMETERS, ulong i{elements})\n{{\n{body}}}\n")
    }

    /// A function that loads one pack of each streamed input, and computes each of its lanes.
    fn pack_function(&self) -> String {
        let pack_len = self.pack_len;
        let loads = self.for_streamed_inputs(|input| {
            let pack_type = format!("{}{pack_len}", self.input_type(input));
            let load = if self.layout(input).has_offset {
                format!("vload{pack_len}(pack, {input})")
            } else {
                format!("((global const {pack_type} *){input})[pack]")
            };
            format!("    const {pack_type} x{} = {load};\n", input.index())
        });
        let mut lanes = Vec::new();
        for lane in 0..pack_len {
            let elements =
                self.for_streamed_inputs(|input| format!(", x{}.s{lane}", input.index()));
            lanes.push(format!(
                "compute(ARGUMENTS, pack * WIDTH + {lane}{elements})"
            ));
        }

        let lanes = lanes.join(",\n                  ");
        let ty = type_name(self.kernel[self.kernel.result].element);
        format!(
            "\ntypedef {ty}{pack_len} Pack;\ntypedef union {{ Pack all; Element each[WIDTH]; }} Lanes;\n\n\
             static Pack compute_pack(PARAMETERS, ulong pack)\n{{\n{loads}    return (Pack)({lanes});\n}}\n"
        )
    }

    /// Joins a text for each input that is loaded at every position in turn.
    fn for_streamed_inputs(&self, text_for: impl Fn(InputId) -> String) -> String {
        let is_streamed = |&input: &InputId| {
            self.kernel
                .steps
                .iter()
                .any(|step| step.streamed_input() == Some(input))
        };
        self.inputs().filter(is_streamed).map(text_for).collect()
    }

    fn input_type(&self, input: InputId) -> &'static str {
        self.layout(input).element.opencl_name()
    }
}

/// The size in bytes of the widest element that is loaded or stored in packs.
fn widest_streamed_element(kernel: &Kernel, layouts: &[InputLayout]) -> usize {
    let mut widest = if kernel.sink == Sink::Store {
        kernel.output_element().size()
    } else {
        1
    };
    for step in &kernel.steps {
        if let Some(input) = step.streamed_input() {
            widest = widest.max(layouts[input.index()].element.size());
        }
    }
    widest
}

fn reduction_macros(reduction: Reduction) -> String {
    let comparison = match reduction {
        Reduction::Sum => "",
        Reduction::Min | Reduction::ArgMin => "#define BEATS <\n",
        Reduction::Max | Reduction::ArgMax => "#define BEATS >\n",
    };
    let position = if reduction.returns_position() {
        "double"
    } else {
        "ulong"
    };
    format!("\n{comparison}typedef {position} Position;\n")
}

/// Both launches use one template: the first over the steps, and the second over partial results.
fn axis_reduction(reduction: Reduction) -> String {
    let kernel = |name, inputs| {
        template("reduce_axis.cl")
            .replace("NAME", name)
            .replace("INPUTS", inputs)
    };
    let macros = reduction_macros(reduction);
    let candidates = template("candidates.cl");
    let first = kernel("formula", "KERNEL_PARAMETERS");
    let second = kernel(
        "combine",
        "ulong len, global const Element *found, global const Position *found_at",
    );
    format!(
        "{macros}{candidates}\n#define TERM(index, k) candidate(AT(compute, index), k)\n{first}\n\
         #undef TERM\n#define TERM(index, k) candidate(found[index], found_at[index])\n{second}"
    )
}

/// Sums the function `term` along the positions, and runs `emit` at each.
fn scan(total_type: &str, term: &str, emit: &str) -> String {
    let templates = ["group_sum.cl", "scan.cl"].map(template).concat();
    format!(
        "\n#define RUN {SCAN_RUN}\n#define TERM(i) AT({term}, i)\n\
         #define EMIT(i, before, after) {emit}\ntypedef {total_type} Total;\n{templates}"
    )
}
