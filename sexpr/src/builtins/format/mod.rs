//! `format`: runs a template's directives over its arguments.

mod numbers;
mod template;

use template::{Directive, Parameter, Piece};

use crate::port::Port;
use crate::text::printer::Style;
use crate::vm::Stream;
use crate::{Args, Error, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "format destination template argument ...",
        "Fills ~A, ~S, ~D, ~F and the like. #f gives a string, and #t prints.",
        |vm, a| format(vm, a, false),
    ),
    Native::new(
        "simple-format destination template argument ...",
        "As format, and refuses spare arguments.",
        |vm, a| format(vm, a, true),
    ),
];

/// The widest padding, and the most repeats, that a directive may ask for.
const MAX_WIDTH: usize = 1 << 20;

fn refuse(why: impl Into<String>) -> Error {
    Error::new("misc-error", why)
}

fn format(vm: &mut Vm, args: Args<'_>, is_strict: bool) -> Result<Value> {
    let write_to = |vm: &mut Vm, port: Option<&Port>| {
        let mut formatter = Formatter {
            vm,
            out: String::new(),
            port,
        };
        let mut arguments = Arguments {
            all: &args[2..],
            next: 0,
        };
        formatter.run(&template::parse(&args.string(1)?)?, &mut arguments)?;
        if is_strict && arguments.left() > 0 {
            return Err(refuse(format!(
                "the template leaves {} of its arguments unused",
                arguments.left()
            )));
        }
        port.map_or_else(
            || Ok(formatter.out.as_str().into()),
            |port| port.write(&formatter.out).map(Value::from),
        )
    };
    let destination = match &args[0] {
        Value::Bool(false) => return write_to(vm, None),
        Value::Bool(true) => vm.parameter(&vm.runtime.streams[Stream::Output as usize]),
        port => port.clone(),
    };
    write_to(
        vm,
        Some(
            destination
                .downcast()
                .ok_or_else(|| args.wrong(0, "#t, #f or a port"))?,
        ),
    )
}

struct Arguments<'a> {
    all: &'a [Value],
    next: usize,
}

impl<'a> Arguments<'a> {
    fn take(&mut self) -> Result<&'a Value> {
        self.next += 1;
        self.all
            .get(self.next - 1)
            .ok_or_else(|| refuse("the template needs more arguments"))
    }

    fn take_list(&mut self) -> Result<Vec<Value>> {
        let list = self.take()?;
        list.list_items().ok_or_else(|| {
            refuse(format!(
                "the template needs a list, but got {}",
                list.brief()
            ))
        })
    }

    fn left(&self) -> usize {
        self.all.len() - self.next
    }

    fn go_to(&mut self, at: Option<usize>) -> Result<()> {
        self.next = at
            .filter(|&at| at <= self.all.len())
            .ok_or_else(|| refuse("the template jumps outside its arguments"))?;
        Ok(())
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
    /// Says whether it came to the end, and was not stopped by `~^`.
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

    fn directive(
        &mut self,
        directive: &Directive<'_>,
        arguments: &mut Arguments<'_>,
    ) -> Result<bool> {
        let options = options_of(directive, arguments)?;
        let count = options.size(0).unwrap_or(1);
        let text = match directive.letter {
            'a' | 's' | 'y' => {
                let text = self.vm.render(
                    arguments.take()?,
                    if directive.letter == 'a' {
                        Style::DISPLAY
                    } else {
                        Style::WRITE
                    },
                )?;
                let (length, least) = (text.chars().count(), options.size(2).unwrap_or(0));
                let wanted = options
                    .size(0)
                    .unwrap_or(0)
                    .saturating_sub(length + least)
                    .next_multiple_of(options.size(1).unwrap_or(1).max(1));
                let fill = padding("", least + wanted, options.char(3));
                if options.at_sign {
                    fill + &text
                } else {
                    text + &fill
                }
            }
            'd' => numbers::integer(arguments.take()?, 10, &options, 0),
            'x' => numbers::integer(arguments.take()?, 16, &options, 0),
            'o' => numbers::integer(arguments.take()?, 8, &options, 0),
            'b' => numbers::integer(arguments.take()?, 2, &options, 0),
            'r' if (2..=36).contains(&count) => {
                numbers::integer(arguments.take()?, count as u32, &options, 1)
            }
            'f' => numbers::fixed(arguments.take()?, &options)?,
            'e' => numbers::exponential(arguments.take()?, &options)?,
            '$' => numbers::money(arguments.take()?, &options)?,
            'c' => match options
                .char(0)
                .map_or_else(|| arguments.take().cloned(), |c| Ok(c.into()))?
            {
                c @ Value::Char(_) => {
                    if options.at_sign {
                        format!("{c:?}")
                    } else {
                        c.to_string()
                    }
                }
                other => {
                    return Err(refuse(format!(
                        "~C needs a character, but got {}",
                        other.brief()
                    )));
                }
            },
            'p' => {
                arguments.go_to(arguments.next.checked_sub(options.colon.into()))?;
                let endings = if options.at_sign {
                    ["ies", "y"]
                } else {
                    ["s", ""]
                };
                endings[usize::from(matches!(arguments.take()?, Value::Int(1)))].into()
            }
            '%' => "\n".repeat(count),
            '&' => "\n".repeat(count.saturating_sub((self.column() == 0).into())),
            '~' => "~".repeat(count),
            '_' => " ".repeat(count),
            '/' => "\t".repeat(count),
            '|' => "\x0c".repeat(count),
            't' => {
                let (column, target, step) = (
                    self.column(),
                    options.size(0).unwrap_or(0),
                    options.size(1).unwrap_or(1).max(1),
                );
                let end = if options.at_sign {
                    (column + target).next_multiple_of(step)
                } else {
                    target + column.saturating_sub(target).next_multiple_of(step)
                };
                padding("", end - column, options.char(2))
            }
            '!' => {
                if let Some(port) = self.port {
                    port.write(&std::mem::take(&mut self.out))
                        .and_then(|()| port.flush())?;
                }
                String::new()
            }
            '^' => {
                return Ok(options
                    .int(0)
                    .map_or(arguments.left() > 0, |n| n != options.int(1).unwrap_or(0)));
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
        let clauses = &directive.clauses;
        match directive.letter {
            '*' if options.at_sign => arguments.go_to(options.size(0).or(Some(0)))?,
            '*' if options.colon => {
                arguments.go_to(arguments.next.checked_sub(options.size(0).unwrap_or(1)))?
            }
            '*' => arguments.go_to(Some(arguments.next + options.size(0).unwrap_or(1)))?,
            '?' | 'k' => {
                let text = arguments.take()?.to_string();
                let (pieces, port) = (template::parse(&text)?, self.port);
                let all = if options.at_sign {
                    Vec::new()
                } else {
                    arguments.take_list()?
                };
                let out = &mut self.out;
                self.vm.with_machine_stack(|vm| {
                    let mut inner = Formatter {
                        vm,
                        out: std::mem::take(out),
                        port,
                    };
                    if options.at_sign {
                        inner.run(&pieces, arguments)
                    } else {
                        inner.run(&pieces, &mut Arguments { all: &all, next: 0 })
                    }?;
                    *out = inner.out;
                    Ok(())
                })?;
            }
            '[' => {
                let chosen = match options
                    .int(0)
                    .map_or_else(|| arguments.take().cloned(), |n| Ok(n.into()))?
                {
                    test if options.colon => clauses.get(usize::from(test.is_true())),
                    Value::Bool(false) if options.at_sign => None,
                    _ if options.at_sign => arguments
                        .go_to(arguments.next.checked_sub(1))
                        .map(|()| clauses.first())?,
                    Value::Int(n) => clauses
                        .get(n as usize)
                        .or(clauses.last().filter(|_| directive.has_default)),
                    other => {
                        return Err(refuse(format!(
                            "~[ needs an integer, but got {}",
                            other.brief()
                        )));
                    }
                };
                return chosen.map_or(Ok(true), |clause| self.run(clause, arguments));
            }
            '{' if options.at_sign => self.repeat(&clauses[0], options, arguments)?,
            '{' => self.repeat(
                &clauses[0],
                options,
                &mut Arguments {
                    all: &arguments.take_list()?,
                    next: 0,
                },
            )?,
            '(' => {
                let start = self.out.len();
                let finished = self.run(&clauses[0], arguments)?;
                let (mut in_word, mut is_first) = (false, true);
                for c in self.out.split_off(start.min(self.out.len())).chars() {
                    let starts_word = c.is_alphabetic() && !std::mem::replace(&mut in_word, true);
                    in_word &= c.is_alphabetic();
                    let is_capital = (options.colon && options.at_sign)
                        || (starts_word
                            && (options.colon
                                || (options.at_sign && std::mem::take(&mut is_first))));
                    self.out.push(if is_capital {
                        super::characters::upcase(c)
                    } else {
                        super::characters::downcase(c)
                    });
                }
                return Ok(finished);
            }
            other => {
                return Err(refuse(format!(
                    "the template has the unknown directive ~{other}"
                )));
            }
        }
        Ok(true)
    }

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
                self.run(
                    body,
                    &mut Arguments {
                        all: &items.take_list()?,
                        next: 0,
                    },
                )?;
            } else if !self.run(body, items)? {
                break;
            }
            self.vm.check_interrupt()?;
        }
        Ok(())
    }
}

fn options_of(directive: &Directive<'_>, arguments: &mut Arguments<'_>) -> Result<Options> {
    let fill = |parameter: &Parameter| match *parameter {
        Parameter::Absent => Ok(None),
        Parameter::Char(c) => Ok(Some(c as i64)),
        Parameter::Count => Ok(Some(arguments.left() as i64)),
        Parameter::Number(n) => checked(&n.into()),
        Parameter::Argument => checked(arguments.take()?),
    };
    let parameters = directive
        .parameters
        .iter()
        .map(fill)
        .collect::<Result<_>>()?;
    Ok(Options {
        colon: directive.colon,
        at_sign: directive.at_sign,
        parameters,
    })
}

fn checked(parameter: &Value) -> Result<Option<i64>> {
    match *parameter {
        Value::Int(n) if n.unsigned_abs() <= MAX_WIDTH as u64 => Ok(Some(n)),
        Value::Char(c) => Ok(Some(c as i64)),
        Value::Bool(false) => Ok(None),
        _ => Err(refuse(format!(
            "a directive takes a character or an integer up to {MAX_WIDTH}, but got {}",
            parameter.brief()
        ))),
    }
}
