//! `format`, with the directives of Guile's `(ice-9 format)`, which come from Common Lisp.
//!
//! `template` parses a template, and this module runs its directives over the arguments. `numbers`
//! has the directives that print numbers in digits, and `words` the one that spells them.

mod numbers;
mod template;
mod words;

use template::{Directive, Parameter, Piece};

use super::characters::{downcase, upcase};
use crate::limits::MAX_FORMAT_WIDTH;
use crate::port::Port;
use crate::text::printer::Style;
use crate::vm::Stream;
use crate::{Args, Error, Native, Result, Symbol, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "format destination template argument ...",
        "Fills ~A, ~S, ~D, ~F and the like. #f gives a string, and #t prints.",
        |vm, args| format(vm, args, false),
    ),
    Native::new(
        "simple-format destination template argument ...",
        "As format, and refuses spare arguments.",
        |vm, args| format(vm, args, true),
    ),
];

/// What is wrong with a template, or with the arguments for it. Values are held as brief text.
#[derive(Debug, thiserror::Error)]
enum FormatError {
    #[error("the template ends inside a directive")]
    Unfinished,
    #[error("the template has the unknown directive ~{0}")]
    UnknownDirective(char),
    #[error("the template has a stray ~{0}")]
    StrayDirective(char),
    #[error("the template's ~{open} lacks its ~{close}")]
    Unclosed { open: char, close: char },
    #[error("the template nests too deep")]
    TooDeep,
    #[error("the template needs more arguments")]
    MissingArgument,
    #[error("the template leaves {0} of its arguments unused")]
    UnusedArguments(usize),
    #[error("the template jumps outside its arguments")]
    JumpOutside,
    #[error("{directive} needs {expected}, but got {got}")]
    WrongArgument {
        directive: &'static str,
        expected: &'static str,
        got: String,
    },
    #[error("a directive takes a character or an integer up to {MAX_FORMAT_WIDTH}, but got {0}")]
    WrongParameter(String),
}

impl From<FormatError> for Error {
    fn from(error: FormatError) -> Error {
        Error::new("misc-error", error.to_string())
    }
}

fn wrong_argument(directive: &'static str, expected: &'static str, got: &Value) -> Error {
    let got = got.brief();
    FormatError::WrongArgument {
        directive,
        expected,
        got,
    }
    .into()
}

fn format(vm: &mut Vm, args: Args<'_>, is_strict: bool) -> Result<Value> {
    let destination = match &args[0] {
        Value::Bool(true) => vm.parameter(&vm.runtime.streams[Stream::Output as usize]),
        other => other.clone(),
    };
    let port = destination.downcast::<Port>();
    if port.is_none() && args[0].is_true() {
        return Err(args.wrong(0, "#t, #f or a port"));
    }

    let mut formatter = Formatter {
        vm,
        out: String::new(),
        port,
    };
    let mut arguments = Arguments::new(&args[2..]);
    formatter.run(&template::parse(&args.string(1)?)?, &mut arguments)?;
    if is_strict && arguments.left() > 0 {
        return Err(FormatError::UnusedArguments(arguments.left()).into());
    }

    match port {
        Some(port) => port.write(&formatter.out).map(Value::from),
        None => Ok(formatter.out.as_str().into()),
    }
}

/// A cursor over the arguments, which directives may move back and forth.
struct Arguments<'a> {
    all: &'a [Value],
    next: usize,
}

impl<'a> Arguments<'a> {
    fn new(all: &'a [Value]) -> Self {
        Arguments { all, next: 0 }
    }

    fn take(&mut self) -> Result<&'a Value> {
        let argument = self
            .all
            .get(self.next)
            .ok_or(FormatError::MissingArgument)?;
        self.next += 1;
        Ok(argument)
    }

    fn take_list(&mut self) -> Result<Vec<Value>> {
        let list = self.take()?;
        list.list_items()
            .ok_or_else(|| wrong_argument("the template", "a list", list))
    }

    fn left(&self) -> usize {
        self.all.len() - self.next
    }

    fn go_to(&mut self, position: usize) -> Result<()> {
        if position > self.all.len() {
            return Err(FormatError::JumpOutside.into());
        }
        self.next = position;
        Ok(())
    }

    fn go_back(&mut self, count: usize) -> Result<()> {
        self.go_to(
            self.next
                .checked_sub(count)
                .ok_or(FormatError::JumpOutside)?,
        )
    }
}

/// A directive's flags and parameters, with those that come from arguments filled in.
struct Options {
    colon: bool,
    at_sign: bool,
    parameters: Vec<Option<i64>>,
}

impl Options {
    fn int(&self, index: usize) -> Option<i64> {
        self.parameters.get(index).copied().flatten()
    }

    fn size(&self, index: usize) -> Option<usize> {
        self.int(index).map(|n| n.max(0) as usize)
    }

    fn char(&self, index: usize) -> Option<char> {
        char::from_u32(self.int(index)? as u32)
    }
}

/// The characters that bring `text` up to `width`.
fn padding(text: &str, width: usize, fill: Option<char>) -> String {
    fill.unwrap_or(' ')
        .to_string()
        .repeat(width.saturating_sub(text.chars().count()))
}

struct Formatter<'a> {
    vm: &'a mut Vm,
    out: String,
    port: Option<&'a Port>,
}

impl Formatter<'_> {
    /// Formats the pieces. Returns `false` if `~^` stopped it early.
    fn run(&mut self, pieces: &[Piece<'_>], arguments: &mut Arguments<'_>) -> Result<bool> {
        for piece in pieces {
            match piece {
                Piece::Text(text) => self.out.push_str(text),
                Piece::Directive(directive) if !self.directive(directive, arguments)? => {
                    return Ok(false);
                }
                Piece::Directive(_) => {}
            }
        }
        Ok(true)
    }

    fn column(&self) -> usize {
        match self.out.rsplit_once('\n') {
            Some((_, line)) => line.chars().count(),
            None => self.out.chars().count() + self.port.map_or(0, Port::column),
        }
    }

    /// Runs one directive. Returns `false` if the enclosing pieces should stop.
    fn directive(
        &mut self,
        directive: &Directive<'_>,
        arguments: &mut Arguments<'_>,
    ) -> Result<bool> {
        let options = options_of(directive, arguments)?;
        let count = options.size(0).unwrap_or(1);
        let text = match directive.letter {
            'a' => self.object(arguments.take()?, Style::DISPLAY, &options)?,
            's' => self.object(arguments.take()?, Style::WRITE, &options)?,
            'y' => self.pretty(arguments.take()?, &options)?,
            'd' => numbers::integer(arguments.take()?, 10, &options, 0),
            'x' => numbers::integer(arguments.take()?, 16, &options, 0),
            'o' => numbers::integer(arguments.take()?, 8, &options, 0),
            'b' => numbers::integer(arguments.take()?, 2, &options, 0),
            'r' if (2..=36).contains(&count) => {
                numbers::integer(arguments.take()?, count as u32, &options, 1)
            }
            'r' if options.size(0).is_some() => {
                return Err(wrong_argument("~R", "a radix from 2 to 36", &count.into()));
            }
            'r' => words::spell(arguments.take()?, &options)?,
            'g' => numbers::general(arguments.take()?, &options)?,
            'i' => numbers::complex(arguments.take()?, &options)?,
            'h' => {
                let number = arguments.take()?;
                // Every locale that can be made writes numbers alike.
                if options.colon {
                    arguments.take()?;
                }
                numbers::localized(number, &options)?
            }
            'q' => format!("format of Atomese {}\n", env!("CARGO_PKG_VERSION")),
            'f' => numbers::fixed(arguments.take()?, &options)?,
            'e' => numbers::exponential(arguments.take()?, &options)?,
            '$' => numbers::money(arguments.take()?, &options)?,
            'c' => character(&options, arguments)?,
            'p' => plural(&options, arguments)?.into(),
            '%' => "\n".repeat(count),
            '&' => "\n".repeat(count.saturating_sub((self.column() == 0).into())),
            '~' => "~".repeat(count),
            '_' => " ".repeat(count),
            '/' => "\t".repeat(count),
            '|' => "\x0c".repeat(count),
            't' => tabulate(self.column(), &options),
            '!' => {
                if let Some(port) = self.port {
                    port.write(&std::mem::take(&mut self.out))?;
                    port.flush()?;
                }
                String::new()
            }
            '^' => {
                let goes_on = match (options.int(0), options.int(1), options.int(2)) {
                    (Some(low), Some(middle), Some(high)) => !(low..=high).contains(&middle),
                    (Some(first), second, _) => first != second.unwrap_or(0),
                    _ => arguments.left() > 0,
                };
                return Ok(goes_on);
            }
            _ => return self.control(directive, &options, arguments),
        };
        self.out.push_str(&text);
        Ok(true)
    }

    /// The directives that choose, repeat or skip.
    fn control(
        &mut self,
        directive: &Directive<'_>,
        options: &Options,
        arguments: &mut Arguments<'_>,
    ) -> Result<bool> {
        let count = options.size(0);
        match directive.letter {
            '*' if options.at_sign => arguments.go_to(count.unwrap_or(0))?,
            '*' if options.colon => arguments.go_back(count.unwrap_or(1))?,
            '*' => arguments.go_to(arguments.next + count.unwrap_or(1))?,
            '?' | 'k' => self.indirect(options, arguments)?,
            '[' => {
                if let Some(clause) = choose_clause(directive, options, arguments)? {
                    return self.run(clause, arguments);
                }
            }
            // An empty body is taken from the arguments.
            '{' if matches!(directive.clauses[0][..], [Piece::Text("")]) => {
                let body = arguments.take()?.to_string();
                let body = template::parse(&body)?;
                self.nested(|inner| inner.iterate(&body, options, arguments))?;
            }
            '{' => self.iterate(&directive.clauses[0], options, arguments)?,
            '(' => {
                let start = self.out.len();
                let finished = self.run(&directive.clauses[0], arguments)?;
                // `~!` may have written out some of the text.
                let text = self.out.split_off(start.min(self.out.len()));
                self.out += &convert_case(&text, options);
                return Ok(finished);
            }
            other => return Err(FormatError::UnknownDirective(other).into()),
        }
        Ok(true)
    }

    /// `~?` takes a template from the arguments, and then a list of arguments for it. `~@?` lets it
    /// go on with the current ones.
    fn indirect(&mut self, options: &Options, arguments: &mut Arguments<'_>) -> Result<()> {
        let text = arguments.take()?.to_string();
        let pieces = template::parse(&text)?;
        if options.at_sign {
            return self.nested(|inner| inner.run(&pieces, arguments).map(drop));
        }
        let items = arguments.take_list()?;
        self.nested(|inner| inner.run(&pieces, &mut Arguments::new(&items)).map(drop))
    }

    /// Runs a template that came from the arguments, and so may nest to any depth.
    fn nested(&mut self, work: impl FnOnce(&mut Formatter<'_>) -> Result<()>) -> Result<()> {
        self.vm.with_machine_stack(|vm| {
            let mut inner = Formatter {
                vm,
                out: std::mem::take(&mut self.out),
                port: self.port,
            };
            work(&mut inner)?;
            self.out = inner.out;
            Ok(())
        })
    }

    /// `~A` and `~S`. With a colon, what cannot be read back is put in quotes.
    fn object(&mut self, value: &Value, style: Style<'_>, options: &Options) -> Result<String> {
        let mut text = self.vm.render(value, style)?;
        if options.colon && text.starts_with("#<") {
            text = format!("{:?}", Value::from(text));
        }
        Ok(pad_object(text, options))
    }

    /// `~widthY` prints over several lines, and with `@` cuts one line short.
    fn pretty(&mut self, value: &Value, options: &Options) -> Result<String> {
        let name = if options.at_sign {
            "truncated-print"
        } else {
            "pretty-print"
        };
        let printer = self.vm.lookup_in_module("ice-9 pretty-print", name)?;
        let mut arguments = vec![value.clone()];
        if let Some(width) = options.size(0) {
            arguments.extend([Value::Keyword(Symbol::new("width")), width.into()]);
        }
        let (result, text) = self.vm.capture_output(|vm| vm.call(&printer, &arguments));
        result.map(|_| text)
    }

    /// `~{` takes its items from a list, and `~@{` from the arguments that are left.
    fn iterate(
        &mut self,
        body: &[Piece<'_>],
        options: &Options,
        arguments: &mut Arguments<'_>,
    ) -> Result<()> {
        if options.at_sign {
            return self.repeat(body, options, arguments);
        }
        self.repeat(body, options, &mut Arguments::new(&arguments.take_list()?))
    }

    /// `~{` runs its body until the items are used up. `~:{` takes one list for each round.
    fn repeat(
        &mut self,
        body: &[Piece<'_>],
        options: &Options,
        items: &mut Arguments<'_>,
    ) -> Result<()> {
        for _ in 0..options.size(0).unwrap_or(items.left()) {
            if items.left() == 0 {
                break;
            } else if options.colon {
                self.run(body, &mut Arguments::new(&items.take_list()?))?;
            } else if !self.run(body, items)? {
                break;
            }
            self.vm.check_interrupt()?;
        }
        Ok(())
    }
}

/// `~width,step,minimum,fillA` pads on the right, and with `@` on the left.
fn pad_object(text: String, options: &Options) -> String {
    let width = options.size(0).unwrap_or(0);
    let step = options.size(1).unwrap_or(1).max(1);
    let minimum = options.size(2).unwrap_or(0);
    let missing = width.saturating_sub(text.chars().count() + minimum);
    let fill = padding(
        "",
        minimum + missing.next_multiple_of(step),
        options.char(3),
    );
    if options.at_sign {
        fill + &text
    } else {
        text + &fill
    }
}

/// `~C` displays a character, and `~@C` writes it. `~:C` shows a control character as `^J`.
fn character(options: &Options, arguments: &mut Arguments<'_>) -> Result<String> {
    let value = match options.char(0) {
        Some(character) => character.into(),
        None => arguments.take()?.clone(),
    };
    match value {
        Value::Char(_) if options.at_sign => Ok(format!("{value:?}")),
        Value::Char(c @ ..' ') if options.colon => Ok(format!("^{}", char::from(c as u8 + b'@'))),
        Value::Char(c @ '\x7f'..) if options.colon => Ok(format!("#\\{:o}", u32::from(c))),
        Value::Char(_) => Ok(value.to_string()),
        _ => Err(wrong_argument("~C", "a character", &value)),
    }
}

/// `~P` gives a plural ending. With a colon, it looks at the previous argument again.
fn plural(options: &Options, arguments: &mut Arguments<'_>) -> Result<&'static str> {
    if options.colon {
        arguments.go_back(1)?;
    }
    Ok(match arguments.take()? {
        Value::Int(1) if options.at_sign => "y",
        Value::Int(1) => "",
        _ if options.at_sign => "ies",
        _ => "s",
    })
}

/// `~target,step,fillT` pads up to a column, and with `@` by a number of columns.
fn tabulate(column: usize, options: &Options) -> String {
    let target = options.size(0).unwrap_or(0);
    let step = options.size(1).unwrap_or(1).max(1);
    let end = if options.at_sign {
        (column + target).next_multiple_of(step)
    } else {
        target + column.saturating_sub(target).next_multiple_of(step)
    };
    padding("", end - column, options.char(2))
}

/// `~[` chooses a clause by its index, and `~:[` by truth. `~@[` runs its one clause on an argument
/// that is true.
fn choose_clause<'d, 't>(
    directive: &'d Directive<'t>,
    options: &Options,
    arguments: &mut Arguments<'_>,
) -> Result<Option<&'d Vec<Piece<'t>>>> {
    let clauses = &directive.clauses;
    let selector = match options.int(0) {
        Some(index) => index.into(),
        None => arguments.take()?.clone(),
    };
    Ok(match selector {
        _ if options.colon => clauses.get(usize::from(selector.is_true())),
        Value::Bool(false) if options.at_sign => None,
        _ if options.at_sign => {
            arguments.go_back(1)?;
            clauses.first()
        }
        Value::Int(index) if directive.has_default => {
            clauses.get(index as usize).or(clauses.last())
        }
        Value::Int(index) => clauses.get(index as usize),
        _ => return Err(wrong_argument("~[", "an integer", &selector)),
    })
}

/// `~(` gives lower case. `~:(` capitalises each word, `~@(` the first, and `~:@(` every letter.
fn convert_case(text: &str, options: &Options) -> String {
    let mut converted = String::new();
    let mut in_word = false;
    let mut is_first_word = true;
    for c in text.chars() {
        let starts_word = c.is_alphabetic() && !in_word;
        let is_capital = match (options.colon, options.at_sign) {
            (true, true) => true,
            (true, false) => starts_word,
            (false, true) => starts_word && is_first_word,
            (false, false) => false,
        };
        converted.push(if is_capital { upcase(c) } else { downcase(c) });
        in_word = c.is_alphabetic();
        is_first_word &= !starts_word;
    }
    converted
}

fn options_of(directive: &Directive<'_>, arguments: &mut Arguments<'_>) -> Result<Options> {
    let mut parameters = Vec::new();
    for parameter in &directive.parameters {
        parameters.push(match *parameter {
            Parameter::Absent => None,
            Parameter::Char(c) => Some(c as i64),
            Parameter::Count => Some(arguments.left() as i64),
            Parameter::Number(n) => checked(&n.into())?,
            Parameter::Argument => checked(arguments.take()?)?,
        });
    }
    Ok(Options {
        colon: directive.colon,
        at_sign: directive.at_sign,
        parameters,
    })
}

fn checked(parameter: &Value) -> Result<Option<i64>> {
    match *parameter {
        Value::Int(n) if n.unsigned_abs() <= MAX_FORMAT_WIDTH as u64 => Ok(Some(n)),
        Value::Char(c) => Ok(Some(c as i64)),
        Value::Bool(false) => Ok(None),
        _ => Err(FormatError::WrongParameter(parameter.brief()).into()),
    }
}
