//! Prints values on a machine, so that records can run their own printers.

use std::cell::RefCell;
use std::fmt;

use crate::data::{Kind, field};
use crate::limits::MAX_PRINTED_BYTES;
use crate::port::Port;
use crate::text::printer::{BoundedText, Style, print};
use crate::tuning::BYTES_BEFORE_SIZE_CHECK;
use crate::{Error, Result, Value, Vm};

impl Vm {
    /// A value as `write` prints it, with at most `max_items` of any list or vector, and in little
    /// more than `max_bytes`.
    pub fn abbreviate(
        &mut self,
        value: &Value,
        max_items: usize,
        max_bytes: usize,
    ) -> Result<String> {
        let style = Style {
            max_items,
            max_bytes,
            ..Style::WRITE
        };
        self.render(value, style)
    }

    /// The text of a value, in which records use their own printers.
    pub(crate) fn render(&mut self, value: &Value, style: Style<'_>) -> Result<String> {
        let records = RefCell::new(RecordPrinter {
            vm: self,
            error: None,
        });
        let style = Style {
            custom: Some(&|record| records.borrow_mut().text_of(record)),
            ..style
        };
        let mut out = SizeCheckedText {
            bounded: BoundedText::new(MAX_PRINTED_BYTES),
            unchecked: (style.max_items == usize::MAX).then_some(value),
        };
        let printed = print(value, style, &mut out);

        if let Some(error) = records.borrow_mut().error.take() {
            return Err(error);
        }
        if printed.is_err() {
            let message =
                format!("a value may print as {MAX_PRINTED_BYTES} bytes, and this one cannot");
            return Err(Error::new("misc-error", message));
        }
        Ok(out.bounded.text)
    }
}

/// Calls the printers that scripts have set for their record types.
struct RecordPrinter<'a> {
    vm: &'a mut Vm,
    /// The first error of a printer. No printer is called after it.
    error: Option<Error>,
}

impl RecordPrinter<'_> {
    fn text_of(&mut self, record: &Value) -> Option<String> {
        let record_type = record.of_kind(Kind::Record)?.field(field::RECORD_TYPE);
        let printer = record_type
            .of_kind(Kind::RecordType)?
            .get(field::TYPE_PRINTER)?;
        if !printer.is_true() {
            return None;
        }

        let port = Value::foreign(Port::to_text());
        if self.error.is_none() {
            self.error = self
                .vm
                .call(&printer, &[record.clone(), port.clone()])
                .err();
        }
        port.downcast::<Port>()?.written().ok()
    }
}

/// Output that fails early, once it is long, if the whole value cannot fit.
struct SizeCheckedText<'a> {
    bounded: BoundedText,
    /// The value being printed, until its size has been checked.
    unchecked: Option<&'a Value>,
}

impl fmt::Write for SizeCheckedText<'_> {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        if self.bounded.text.len() > BYTES_BEFORE_SIZE_CHECK
            && let Some(value) = self.unchecked.take()
            && value.tree_size_with_atoms() > MAX_PRINTED_BYTES
        {
            return Err(fmt::Error);
        }
        self.bounded.write_str(part)
    }
}
