//! The most used procedures that call back for each item of a list: `map`, `fold` and the like.
//!
//! A callback nests on the native stack. `map`, `for-each` and `fold` therefore hand over to
//! versions in Scheme when calls nest deeply, and also when they get several lists.

use crate::data::{Array, Layout};
use crate::vm::{Callback, ModuleId};
use crate::{Args, Native, Result, Symbol, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "map procedure list more ...",
        "The results of the procedure on each item, from left to right.",
        |vm, args| map(vm, args, "%map-evenly"),
    ),
    Native::new(
        "for-each procedure list more ...",
        "Calls the procedure on each item, from left to right.",
        |vm, args| for_each(vm, args, "%for-each-evenly"),
    ),
    Native::new(
        "filter test list",
        "The items that pass a test.",
        |vm, args| {
            let mut passed = Vec::new();
            walk(vm, args, 1, |test, item| {
                if test.holds([item])? {
                    passed.push(item.copy());
                }
                Ok(())
            })?;
            Ok(Value::list(passed))
        },
    ),
    Native::new(
        "sort items less?",
        "A sorted copy of a list or vector. Ties keep their order.",
        sort,
    ),
];

/// Part of `(srfi srfi-1)`.
pub(super) static SRFI_1: &[Native] = &[
    Native::new(
        "map procedure list more ...",
        "The results of the procedure on each item, up to the end of the shortest list.",
        |vm, args| map(vm, args, "%map"),
    ),
    Native::new(
        "for-each procedure list more ...",
        "Calls the procedure on each item, up to the end of the shortest list.",
        |vm, args| for_each(vm, args, "%for-each"),
    ),
    Native::new(
        "fold combine result list more ...",
        "Folds (combine item result) from the left.",
        |vm, args| {
            if args.len() > 3 || vm.is_deeply_nested() {
                return hand_over(vm, args, "%fold");
            }
            let mut result = args[1].clone();
            walk(vm, args, 2, |combine, item| {
                let next = combine.call([item, &result])?;
                result.assign_with(|| next.first_value());
                Ok(())
            })?;
            Ok(result)
        },
    ),
];

fn sort(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let array = Array::of(&args[0]).filter(|array| array.rank() == 1);
    let items = match &array {
        Some(array) => args[0].vector_items().unwrap_or_else(|| array.items()),
        None => args.expect(0, "a list or a vector", Value::list_items)?,
    };
    let sorted = vm.with_callback(args.procedure(1)?, 2, |less| {
        merge_sort(items.iter().collect(), less)
    })?;
    let Some(array) = array else {
        return Ok(Value::list(sorted));
    };
    let root = array
        .item_type()
        .root_of(sorted.into_iter().cloned().collect())?;
    Ok(Array {
        root,
        layout: Layout::row_major(&array.layout.shape),
    }
    .into_value())
}

/// Tail-calls the core's Scheme procedure `name` with the same arguments.
fn hand_over(vm: &mut Vm, args: Args<'_>, name: &str) -> Result<Value> {
    let procedure = vm.lookup_in(ModuleId::CORE, Symbol::new(name))?;
    vm.tail_call(&procedure, args.iter().cloned())
}

/// Visits each item of the list at `position`. The procedure is the first argument, and is called
/// with `position` arguments.
#[inline(always)]
fn walk(
    vm: &mut Vm,
    args: Args<'_>,
    position: usize,
    mut visit: impl FnMut(&mut Callback<'_>, &Value) -> Result<()>,
) -> Result<()> {
    let mut items = args[position].iter();
    vm.with_callback(&args[0], position, |callback| {
        items.try_for_each_ref(|item| visit(callback, item))
    })?;
    if items.rest().is_nil() {
        Ok(())
    } else {
        Err(args.wrong(position, "a list"))
    }
}

fn map(vm: &mut Vm, args: Args<'_>, for_several_lists: &str) -> Result<Value> {
    if args.len() > 2 {
        return hand_over(vm, args, for_several_lists);
    }
    if vm.is_deeply_nested() {
        return hand_over(vm, args, "%map-one");
    }
    let mut results = smallvec::SmallVec::<[Value; 8]>::new();
    walk(vm, args, 1, |procedure, item| {
        results.push(procedure.call([item])?.first_value());
        Ok(())
    })?;
    Ok(Value::list(results))
}

fn for_each(vm: &mut Vm, args: Args<'_>, for_several_lists: &str) -> Result<Value> {
    if args.len() > 2 {
        return hand_over(vm, args, for_several_lists);
    }
    if vm.is_deeply_nested() {
        return hand_over(vm, args, "%for-each-one");
    }
    walk(vm, args, 1, |procedure, item| {
        procedure.call([item])?.clear();
        Ok(())
    })?;
    Ok(Value::Unspecified)
}

/// A stable bottom-up merge sort. The standard library's sort cannot stop at an error, and may
/// panic if the comparison is not a total order.
fn merge_sort<'a>(mut items: Vec<&'a Value>, less: &mut Callback<'_>) -> Result<Vec<&'a Value>> {
    let mut merged = Vec::with_capacity(items.len());
    let mut width = 1;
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
