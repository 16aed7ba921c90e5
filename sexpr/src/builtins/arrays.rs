//! Guile's arrays, of any rank. Vectors, strings and bytevectors are arrays of rank 1.

use smallvec::SmallVec;

use crate::data::{Array, Bounds, ItemType, Layout};
use crate::limits::MAX_ARRAY_RANK;
use crate::{Args, Error, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "array? x",
        "Whether x is an array. Vectors, strings and bytevectors are.",
        |_, args| Ok(Array::of(&args[0]).is_some().into()),
    ),
    Native::new(
        "make-typed-array type item bounds ...",
        "An array of a type such as f64, or #t for any. Each bound is a length or (lowest highest).",
        |_, args| Ok(Array::filled(item_type(args)?, &shape(args, 2)?, &args[1])?.into_value()),
    ),
    Native::new(
        "list->typed-array type dimensions lists",
        "An array of nested lists. The dimensions are the rank, or a list of lowest indexes or of bounds.",
        from_lists,
    ),
    Native::new(
        "array->list array",
        "The items, in lists that nest once for each dimension.",
        |_, args| Ok(array(args, 0)?.to_lists()),
    ),
    Native::new(
        "array-type array",
        "The type of its items, or #t for any.",
        |_, args| match array(args, 0)?.item_type() {
            ItemType::Any => Ok(true.into()),
            other => Ok(Value::symbol(other.tag())),
        },
    ),
    Native::new(
        "array-rank array",
        "The number of dimensions.",
        |_, args| Ok(array(args, 0)?.rank().into()),
    ),
    Native::new(
        "array-shape array",
        "The (lowest highest) index of each dimension.",
        |_, args| Ok(shape_of(&array(args, 0)?)),
    ),
    Native::new(
        "array-in-bounds? array index ...",
        "Whether the array has an item there.",
        |_, args| {
            let array = array(args, 0)?;
            check_index_count(&array, args.len() - 1)?;
            let mut is_inside = true;
            for (axis, bounds) in array.layout.shape.iter().enumerate() {
                is_inside &= bounds.contains(args.int(axis + 1)?);
            }
            Ok(is_inside.into())
        },
    ),
    Native::new(
        "array-ref array index ...",
        "The item at the indexes.",
        |_, args| {
            let array = array(args, 0)?;
            check_index_count(&array, args.len() - 1)?;
            Ok(array.get(&indexes(&array, args, 1)?))
        },
    ),
    Native::new(
        "array-set! array item index ...",
        "Changes the item at the indexes.",
        |_, args| {
            let array = array(args, 0)?;
            check_index_count(&array, args.len() - 2)?;
            array
                .set(&indexes(&array, args, 2)?, &args[1])
                .map(Value::from)
        },
    ),
    Native::new("array-fill! array item", "Sets every item.", |_, args| {
        let array = array(args, 0)?;
        array
            .layout
            .try_for_each_index(|indexes| array.set(indexes, &args[1]))
            .map(Value::from)
    }),
    Native::new(
        "array-copy! from to",
        "Copies each item to the same indexes of another array.",
        |_, args| {
            let from = array(args, 0)?;
            let to = covering(&from, args, 1)?;
            // The two may share a root, so all items are read first.
            let mut items = from.items().into_iter();
            from.layout
                .try_for_each_index(|indexes| to.set(indexes, &items.next().unwrap_or_default()))
                .map(Value::from)
        },
    ),
    Native::new(
        "array-map! to procedure array ...",
        "Sets each item to the procedure's result on the arrays' items there.",
        map,
    ),
    Native::new(
        "array-for-each procedure array more ...",
        "Calls the procedure on the arrays' items at each place.",
        |vm, args| {
            let first = array(args, 1)?;
            let sources = all_covering(&first, args, 1)?;
            first
                .layout
                .try_for_each_index(|indexes| {
                    vm.call(&args[0], &items_at(&sources, indexes)).map(drop)
                })
                .map(Value::from)
        },
    ),
    Native::new(
        "array-index-map! array procedure",
        "Sets each item to the procedure's result on its indexes.",
        |vm, args| {
            let array = array(args, 0)?;
            array
                .layout
                .try_for_each_index(|indexes| {
                    array.set(indexes, &call_on_indexes(vm, &args[1], indexes)?)
                })
                .map(Value::from)
        },
    ),
    Native::new(
        "make-shared-array array mapping bounds ...",
        "A view of an array. The mapping is affine, and gives the list of old indexes for the new ones.",
        shared,
    ),
    Native::new(
        "transpose-array array dimension ...",
        "A view in which each dimension has this new place. Those that share one give a diagonal.",
        transpose,
    ),
    Native::new(
        "array-slice array index ...",
        "A view of the items with these first indexes.",
        |_, args| {
            let mut array = array(args, 0)?;
            let count = args.len() - 1;
            check_index_count(&array, count.max(array.rank()))?;
            array.layout.offset = array.layout.position(&indexes(&array, args, 1)?);
            array.layout.shape.drain(..count);
            array.layout.strides.drain(..count);
            Ok(array.into_value())
        },
    ),
    Native::new(
        "array-contents array [strict?]",
        "A view of rank 1 of all items, or #f if they are not evenly spaced. If strict, they must be adjacent.",
        contents,
    ),
    Native::new(
        "shared-array-root array",
        "The vector that holds its items.",
        |_, args| Ok(array(args, 0)?.root),
    ),
    Native::new(
        "shared-array-offset array",
        "The index of its first item in the root.",
        |_, args| Ok(array(args, 0)?.layout.offset.into()),
    ),
    Native::new(
        "shared-array-increments array",
        "How far a step in each dimension moves in the root.",
        |_, args| Ok(Value::list(array(args, 0)?.layout.strides)),
    ),
];

fn array(args: Args<'_>, position: usize) -> Result<Array> {
    args.expect(position, "an array", Array::of)
}

fn item_type(args: Args<'_>) -> Result<ItemType> {
    args.expect(0, "#t or a type such as u8 or f64", |value| match value {
        Value::Bool(true) => Some(ItemType::Any),
        Value::Symbol(tag) => ItemType::tagged(tag.name()),
        _ => None,
    })
}

fn small_integer(value: &Value) -> Option<i64> {
    match value {
        Value::Int(n) => i32::try_from(*n).ok().map(i64::from),
        _ => None,
    }
}

/// Reads a length, or `(lowest highest)`.
fn bounds(value: &Value) -> Option<Bounds> {
    let (lower, length) = match value.list_items().as_deref() {
        Some([lower, upper]) => {
            let lower = small_integer(lower)?;
            (lower, small_integer(upper)? - lower + 1)
        }
        _ => (0, small_integer(value)?),
    };
    Some(Bounds {
        lower,
        length: length.try_into().ok()?,
    })
}

/// The arguments from `first` on, as bounds.
fn shape(args: Args<'_>, first: usize) -> Result<Vec<Bounds>> {
    (first..args.len())
        .map(|position| args.expect(position, "a length or (lowest highest), of 32 bits", bounds))
        .collect()
}

fn shape_of(array: &Array) -> Value {
    Value::list(
        array
            .layout
            .shape
            .iter()
            .map(|bounds| Value::list([bounds.lower, bounds.upper()])),
    )
}

fn check_index_count(array: &Array, count: usize) -> Result<()> {
    if count == array.rank() {
        return Ok(());
    }
    let message = format!(
        "wrong number of indexes: the array has {} dimensions, but got {count}",
        array.rank()
    );
    Err(Error::new("misc-error", message))
}

/// The arguments from `first` on, as indexes within the array's first dimensions.
fn indexes(array: &Array, args: Args<'_>, first: usize) -> Result<SmallVec<[i64; 4]>> {
    let mut indexes = SmallVec::new();
    for (position, bounds) in (first..args.len()).zip(&array.layout.shape) {
        let index = args.int(position)?;
        if !bounds.contains(index) {
            let help = format!("the array's shape is {}", shape_of(array));
            return Err(Error::out_of_range(position, &args[position]).with_help(help));
        }
        indexes.push(index);
    }
    Ok(indexes)
}

/// The array at `position`, which must have an item wherever `model` has one.
fn covering(model: &Array, args: Args<'_>, position: usize) -> Result<Array> {
    let array = array(args, position)?;
    let covers = |(outer, inner): (&Bounds, &Bounds)| {
        inner.length == 0 || (outer.contains(inner.lower) && outer.contains(inner.upper()))
    };
    if array.rank() == model.rank()
        && array
            .layout
            .shape
            .iter()
            .zip(&model.layout.shape)
            .all(covers)
    {
        return Ok(array);
    }
    Err(Error::formatted(
        "misc-error",
        "array shape mismatch: ~S does not cover ~S",
        &[shape_of(&array), shape_of(model)],
    ))
}

fn all_covering(model: &Array, args: Args<'_>, first: usize) -> Result<Vec<Array>> {
    (first..args.len())
        .map(|position| covering(model, args, position))
        .collect()
}

fn items_at(arrays: &[Array], indexes: &[i64]) -> SmallVec<[Value; 4]> {
    arrays.iter().map(|array| array.get(indexes)).collect()
}

fn call_on_indexes(vm: &mut Vm, procedure: &Value, indexes: &[i64]) -> Result<Value> {
    let arguments: SmallVec<[Value; 4]> = indexes.iter().map(|&index| index.into()).collect();
    vm.call(procedure, &arguments)
}

fn map(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let to = array(args, 0)?;
    let procedure = args.procedure(1)?;
    let sources = all_covering(&to, args, 2)?;
    to.layout.try_for_each_index(|indexes| {
        to.set(indexes, &vm.call(procedure, &items_at(&sources, indexes))?)
    })?;
    Ok(Value::Unspecified)
}

fn from_lists(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let dimension = |value: &Value| match small_integer(value) {
        Some(lower) => Some((lower, None)),
        None => bounds(value).map(|bounds| (bounds.lower, Some(bounds.length))),
    };
    let dimensions: Vec<_> = args.expect(
        1,
        "a rank, or a list of lowest indexes or of bounds",
        |value| match value {
            &Value::Int(rank) if (0..=MAX_ARRAY_RANK as i64).contains(&rank) => {
                Some(vec![(0, None); rank as usize])
            }
            _ => value.list_items()?.iter().map(dimension).collect(),
        },
    )?;
    Ok(Array::from_lists(item_type(args)?, &dimensions, &args[2])?.into_value())
}

/// Probes the mapping at the lowest corner, and one step from it along each dimension.
fn shared(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let old = array(args, 0)?;
    let mapping = args.procedure(1)?;
    let shape = shape(args, 2)?;
    let is_empty = Bounds::count(&shape)? == 0;
    let mut layout = Layout::row_major(&shape);
    if is_empty {
        return Ok(Array {
            root: old.root,
            layout,
        }
        .into_value());
    }

    let outside = || {
        Error::formatted(
            "misc-error",
            "the mapping leads outside an array of shape ~S",
            &[shape_of(&old)],
        )
    };
    let mut probe = |corner: &[i64]| {
        let mapped = call_on_indexes(vm, mapping, corner)?
            .list_items()
            .ok_or_else(outside)?;
        check_index_count(&old, mapped.len())?;
        indexes(&old, Args(&mapped), 0).map_err(|_| outside())
    };
    let mut corner: Vec<i64> = shape.iter().map(|bounds| bounds.lower).collect();
    let start = probe(&corner)?;
    layout.offset = old.layout.position(&start);

    // The least and the greatest of each old index, over the whole view.
    let mut least = start.clone();
    let mut greatest = start.clone();
    for (axis, bounds) in shape
        .iter()
        .enumerate()
        .filter(|(_, bounds)| bounds.length > 1)
    {
        corner[axis] += 1;
        let stepped = probe(&corner)?;
        corner[axis] -= 1;
        layout.strides[axis] = old.layout.position(&stepped) - layout.offset;
        for old_axis in 0..old.rank() {
            let reach = (stepped[old_axis] - start[old_axis]) * (bounds.length as i64 - 1);
            least[old_axis] += reach.min(0);
            greatest[old_axis] += reach.max(0);
        }
    }
    for (axis, bounds) in old.layout.shape.iter().enumerate() {
        if !bounds.contains(least[axis]) || !bounds.contains(greatest[axis]) {
            return Err(outside());
        }
    }
    Ok(Array {
        root: old.root,
        layout,
    }
    .into_value())
}

fn transpose(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let old = array(args, 0)?;
    check_index_count(&old, args.len() - 1)?;
    let places: Vec<usize> = (1..args.len())
        .map(|position| args.index(position))
        .collect::<Result<_>>()?;

    let mut layout = Layout::default();
    for place in 0..places.iter().max().map_or(0, |last| last + 1) {
        let mut lower = i64::MIN;
        let mut upper = i64::MAX;
        let mut stride = 0;
        for axis in (0..old.rank()).filter(|&axis| places[axis] == place) {
            lower = lower.max(old.layout.shape[axis].lower);
            upper = upper.min(old.layout.shape[axis].upper());
            stride += old.layout.strides[axis];
        }
        if lower == i64::MIN {
            return Err(Error::new(
                "misc-error",
                format!("no dimension goes to place {place}"),
            ));
        }
        layout.shape.push(Bounds {
            lower,
            length: (upper - lower + 1).max(0) as usize,
        });
        layout.strides.push(stride);
    }
    if layout.shape.iter().all(|bounds| bounds.length > 0) {
        let corner: Vec<i64> = places
            .iter()
            .map(|&place| layout.shape[place].lower)
            .collect();
        layout.offset = old.layout.position(&corner);
    }
    Ok(Array {
        root: old.root,
        layout,
    }
    .into_value())
}

fn contents(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let Array { root, layout } = array(args, 0)?;
    let mut length = 1;
    let mut step = None;
    for (bounds, &stride) in layout.shape.iter().zip(&layout.strides).rev() {
        if bounds.length > 1 && length > 0 && stride != *step.get_or_insert(stride) * length as i64
        {
            return Ok(false.into());
        }
        length *= bounds.length;
    }
    let step = step.unwrap_or(1);
    if step != 1 && args.get(1).is_some_and(Value::is_true) {
        return Ok(false.into());
    }
    let mut flat = Layout::row_major(&[Bounds { lower: 0, length }]);
    flat.offset = layout.offset;
    flat.strides[0] = step;
    Ok(Array { root, layout: flat }.into_value())
}
