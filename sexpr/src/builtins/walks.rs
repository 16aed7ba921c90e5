//! The busiest procedures that call back for each item of a list.
//!
//! Those that recursions run through have twins in Scheme, which take over for several lists and
//! when calls nest deep.

use crate::vm::{Callback, ModuleId};
use crate::{Args, Native, Result, Symbol, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "map procedure list more ...",
        "The results of the procedure on each item, from left to right.",
        |vm, a| map(vm, a, "%map-evenly"),
    ),
    Native::new(
        "for-each procedure list more ...",
        "Calls the procedure on each item, from left to right.",
        |vm, a| for_each(vm, a, "%for-each-evenly"),
    ),
    Native::new(
        "filter test list",
        "The items that pass a test.",
        |vm, a| {
            let mut kept = Vec::new();
            walk(vm, a, 1, |test, item| {
                if test.holds([item])? {
                    kept.push(item.copy());
                }
                Ok(())
            })?;
            Ok(Value::list(kept))
        },
    ),
    Native::new(
        "sort items less?",
        "A sorted copy of a list or vector. Ties keep their order.",
        |vm, a| {
            let vector = a[0].vector_items();
            let is_vector = vector.is_some();
            let items =
                vector.map_or_else(|| a.expect(0, "a list or a vector", Value::list_items), Ok)?;
            let sorted = vm.with_callback(a.procedure(1)?, 2, |less| {
                merge_sort(items.iter().collect(), less)
            })?;
            Ok(if is_vector {
                Value::vector(sorted.into_iter().cloned().collect())
            } else {
                Value::list(sorted)
            })
        },
    ),
];

/// Part of `(srfi srfi-1)`.
pub(super) static SRFI_1: &[Native] = &[
    Native::new(
        "map procedure list more ...",
        "The results of the procedure on each item, up to the end of the shortest list.",
        |vm, a| map(vm, a, "%map"),
    ),
    Native::new(
        "for-each procedure list more ...",
        "Calls the procedure on each item, up to the end of the shortest list.",
        |vm, a| for_each(vm, a, "%for-each"),
    ),
    Native::new(
        "fold combine result list more ...",
        "Folds (combine item result) from the left.",
        |vm, a| {
            if a.len() > 3 || vm.is_deeply_nested() {
                return hand_over(vm, a, "%fold");
            }
            let mut result = a[1].clone();
            walk(vm, a, 2, |combine, item| {
                combine
                    .call([item, &result])
                    .map(|next| result.put(|| next.first_value()))
            })?;
            Ok(result)
        },
    ),
];

fn hand_over(vm: &mut Vm, args: Args<'_>, twin: &str) -> Result<Value> {
    let twin = vm.lookup_in(ModuleId::CORE, Symbol::new(twin))?;
    vm.tail_call(&twin, args.iter().cloned())
}

/// Visits each item of the list at `at`. The procedure comes first, and takes `at` arguments.
#[inline(always)]
fn walk(
    vm: &mut Vm,
    args: Args<'_>,
    at: usize,
    mut visit: impl FnMut(&mut Callback<'_>, &Value) -> Result<()>,
) -> Result<()> {
    let mut items = args[at].iter();
    vm.with_callback(&args[0], at, |callback| {
        items.visit(|item| visit(callback, item))
    })?;
    if items.rest().is_nil() {
        Ok(())
    } else {
        Err(args.wrong(at, "a list"))
    }
}

fn map(vm: &mut Vm, args: Args<'_>, twin: &str) -> Result<Value> {
    if args.len() > 2 || vm.is_deeply_nested() {
        return hand_over(vm, args, if args.len() > 2 { twin } else { "%map-one" });
    }
    let mut results = smallvec::SmallVec::<[Value; 8]>::new();
    walk(vm, args, 1, |procedure, item| {
        procedure
            .call([item])
            .map(|result| results.push(result.first_value()))
    })?;
    Ok(Value::list(results))
}

fn for_each(vm: &mut Vm, args: Args<'_>, twin: &str) -> Result<Value> {
    if args.len() > 2 || vm.is_deeply_nested() {
        return hand_over(
            vm,
            args,
            if args.len() > 2 {
                twin
            } else {
                "%for-each-one"
            },
        );
    }
    walk(vm, args, 1, |procedure, item| {
        procedure.call([item]).map(|mut result| result.clear())
    })
    .map(Value::from)
}

/// The standard sort may panic if the comparison is no order, and cannot stop at an error.
fn merge_sort<'a>(mut items: Vec<&'a Value>, less: &mut Callback<'_>) -> Result<Vec<&'a Value>> {
    let (mut merged, mut width) = (Vec::with_capacity(items.len()), 1);
    while width < items.len() {
        for run in items.chunks(2 * width) {
            let (mut left, mut right) = run.split_at(width.min(run.len()));
            while let ([a, ..], [b, ..]) = (left, right) {
                let source = if less.holds([*b, *a])? {
                    &mut right
                } else {
                    &mut left
                };
                merged.extend(source.split_off_first());
            }
            merged.extend(left.iter().chain(right));
        }
        std::mem::swap(&mut items, &mut merged);
        merged.clear();
        width *= 2;
    }
    Ok(items)
}
