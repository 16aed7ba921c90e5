//! Pairs, lists and association lists.
//!
//! The procedures that call back for each item are in `higher_order`, or in Scheme under
//! `library/`.

use crate::data::Equivalence::{self, Equal, Eqv};
use crate::data::{Pair, Shared, field};
use crate::limits::MAX_LENGTH;
use crate::{Args, Error, Native, Result, Value, Vm, number};

macro_rules! paths {
    ($($name:literal)*) => {
        &[$(Native::new(
            concat!($name, " pair"),
            "Takes the car for each a and the cdr for each d, from the right.",
            |_, args| follow($name, args),
        )),*]
    };
}

/// `car`, `cdr` and their compositions.
pub(super) static PATHS: &[Native] = paths!(
    "car" "cdr" "caar" "cadr" "cdar" "cddr"
    "caaar" "caadr" "cadar" "caddr" "cdaar" "cdadr" "cddar" "cdddr"
    "caaaar" "caaadr" "caadar" "caaddr" "cadaar" "cadadr" "caddar" "cadddr"
    "cdaaar" "cdaadr" "cdadar" "cdaddr" "cddaar" "cddadr" "cdddar" "cddddr"
);

pub(super) static NATIVES: &[Native] = &[
    Native::new("cons car cdr", "Makes a pair.", |_, args| {
        Ok(Value::cons(args[0].clone(), args[1].clone()))
    }),
    Native::new("pair? x", "Whether x is a pair.", |_, args| {
        Ok(matches!(args[0], Value::Pair(_)).into())
    }),
    Native::new("null? x", "Whether x is the empty list.", |_, args| {
        Ok(args[0].is_nil().into())
    }),
    Native::new("list? x", "Whether x is a proper list.", |_, args| {
        Ok(length(&args[0]).is_some().into())
    }),
    Native::new(
        "set-car! pair value",
        "Changes the first half of a pair.",
        |_, args| set_half(args, field::CAR),
    ),
    Native::new(
        "set-cdr! pair value",
        "Changes the second half of a pair.",
        |_, args| set_half(args, field::CDR),
    ),
    Native::new("list item ...", "Makes a list.", |_, args| {
        Ok(Value::list(args.as_slice()))
    }),
    Native::new(
        "cons* first rest ...",
        "Makes a list whose tail is the last argument.",
        |_, args| {
            Ok(Value::list_onto(
                &args[..args.len() - 1],
                args[args.len() - 1].clone(),
            ))
        },
    ),
    Native::new(
        "make-list count [item]",
        "A list that repeats an item.",
        |_, args| {
            let item = args.get(1).unwrap_or(&Value::Nil);
            Ok(Value::list(std::iter::repeat_n(item, args.length(0)?)))
        },
    ),
    Native::new(
        "iota count [start] [step]",
        "A list of evenly spaced numbers, from 0 by 1 unless told.",
        iota,
    ),
    Native::new("length list", "The number of items.", |_, args| {
        args.expect(0, "a list", length).map(Value::from)
    }),
    Native::new("%pair-count x", "", |_, args| {
        Ok(args[0].iter().count().into())
    }),
    Native::new(
        "append list ...",
        "Joins lists. The last is shared, not copied.",
        append,
    ),
    Native::new(
        "append! list ...",
        "Joins lists by changing their last pairs.",
        append_in_place,
    ),
    Native::new("reverse list", "The items in the opposite order.", reverse),
    Native::new(
        "reverse! list [tail]",
        "As reverse, in front of the tail.",
        reverse,
    ),
    Native::new(
        "list-copy list",
        "New pairs with the same items.",
        |_, args| {
            let mut walk = args[0].iter();
            let items: Vec<_> = walk.by_ref().collect();
            Ok(Value::list_onto(items, walk.rest().clone()))
        },
    ),
    Native::new(
        "list-ref list index",
        "The item at an index, from 0.",
        |vm, args| Ok(pair_at(vm, args)?.car()),
    ),
    Native::new(
        "list-set! list index value",
        "Changes the item at an index.",
        |vm, args| {
            pair_at(vm, args)?.set(field::CAR, args[2].clone());
            Ok(args[2].clone())
        },
    ),
    Native::new(
        "list-tail list count",
        "What follows the first items.",
        tail,
    ),
    Native::new("list-head list count", "The first items.", |_, args| {
        let mut items = Vec::new();
        let mut rest = args[0].clone();
        for _ in 0..args.length(1)? {
            let (item, next) = rest.split().ok_or_else(|| args.wrong(0, "a longer list"))?;
            items.push(item);
            rest = next;
        }
        Ok(Value::list(items))
    }),
    Native::new("last-pair list", "The last pair.", |_, args| {
        args.expect(0, "a list that ends", last_pair)
    }),
    Native::new(
        "memq item list",
        "The tail that starts with the item, by eq?, or #f.",
        |_, args| member(args, Eqv),
    ),
    Native::new(
        "memv item list",
        "The tail that starts with the item, by eqv?, or #f.",
        |_, args| member(args, Eqv),
    ),
    Native::new(
        "member item list",
        "The tail that starts with the item, by equal?, or #f.",
        |_, args| member(args, Equal),
    ),
    Native::new(
        "delq item list",
        "The list without the item, by eq?.",
        |_, args| delete(args, Eqv),
    ),
    Native::new(
        "delv item list",
        "The list without the item, by eqv?.",
        |_, args| delete(args, Eqv),
    ),
    Native::new(
        "delete item list",
        "The list without the item, by equal?.",
        |_, args| delete(args, Equal),
    ),
    Native::new(
        "assq key alist",
        "The first pair with the key, by eq?, or #f.",
        |_, args| assoc(args, Eqv),
    ),
    Native::new(
        "assv key alist",
        "The first pair with the key, by eqv?, or #f.",
        |_, args| assoc(args, Eqv),
    ),
    Native::new(
        "assoc key alist",
        "The first pair with the key, by equal?, or #f.",
        |_, args| assoc(args, Equal),
    ),
    Native::new(
        "assq-ref alist key",
        "The value under the key, by eq?, or #f.",
        |_, args| assoc_ref(args, Eqv),
    ),
    Native::new(
        "assv-ref alist key",
        "The value under the key, by eqv?, or #f.",
        |_, args| assoc_ref(args, Eqv),
    ),
    Native::new(
        "assoc-ref alist key",
        "The value under the key, by equal?, or #f.",
        |_, args| assoc_ref(args, Equal),
    ),
];

/// Applies the procedure with a name such as `cadr`.
fn follow(name: &str, args: Args<'_>) -> Result<Value> {
    let mut value = args[0].clone();
    for letter in name[1..name.len() - 1].bytes().rev() {
        let Value::Pair(pair) = &value else {
            return Err(Error::wrong_type(0, "a pair", &value));
        };
        value = if letter == b'a' {
            pair.car()
        } else {
            pair.cdr()
        };
    }
    Ok(value)
}

fn set_half(args: Args<'_>, half: usize) -> Result<Value> {
    let Value::Pair(pair) = &args[0] else {
        return Err(args.wrong(0, "a pair"));
    };
    pair.set(half, args[1].clone());
    Ok(Value::Unspecified)
}

fn length(list: &Value) -> Option<usize> {
    let mut walk = list.iter();
    let mut count = 0;
    walk.for_each_ref(|_| count += 1);
    walk.rest().is_nil().then_some(count)
}

fn last_pair(list: &Value) -> Option<Value> {
    let mut walk = list.iter();
    let mut last = list.clone();
    while let Value::Pair(_) = walk.rest() {
        last = walk.rest().clone();
        walk.next_ref()?;
    }
    Some(last)
}

fn iota(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    // A count that was read from a FloatValue is a double, and gives doubles.
    let (count, one) = match args[0] {
        Value::Float(count)
            if count.fract() == 0.0 && (0.0..=MAX_LENGTH as f64).contains(&count) =>
        {
            (count as usize, Value::Float(1.0))
        }
        _ if args.len() == 1 => return Ok(Value::list(0..args.length(0)? as i64)),
        _ => (args.length(0)?, Value::Int(1)),
    };
    let start = args.get(1).unwrap_or(&Value::Int(0));
    let step = match args.get(2) {
        Some(step) => number::multiply(step, &one)?,
        None => one,
    };

    let mut list = Value::Nil;
    for index in (0..count).rev() {
        let item = if index == 0 && !number::is_inexact(&step) {
            start.clone()
        } else {
            number::add(start, &number::multiply(&index.into(), &step)?)?
        };
        list = Value::cons(item, list);
    }
    Ok(list)
}

fn append(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let Some((last, others)) = args.split_last() else {
        return Ok(Value::Nil);
    };
    let mut joined = last.clone();
    for position in (0..others.len()).rev() {
        joined = Value::list_onto(args.list(position)?, joined);
    }
    Ok(joined)
}

fn append_in_place(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let Some((last, others)) = args.split_last() else {
        return Ok(Value::Nil);
    };
    let mut joined = last.clone();
    for (position, list) in others.iter().enumerate().rev() {
        match last_pair(list) {
            Some(Value::Nil) => continue,
            Some(Value::Pair(end)) if end.cdr().is_nil() => end.set(field::CDR, joined),
            _ => return Err(args.wrong(position, "a list")),
        }
        joined = list.clone();
    }
    Ok(joined)
}

fn reverse(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut walk = args[0].iter();
    let mut reversed = args.get(1).cloned().unwrap_or(Value::Nil);
    for item in walk.by_ref() {
        reversed = Value::cons(item, reversed);
    }
    if walk.rest().is_nil() {
        Ok(reversed)
    } else {
        Err(args.wrong(0, "a list"))
    }
}

fn tail(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut walk = args[0].iter();
    let mut left = args.index(1)?;
    while left > 0 && walk.next_ref().is_some() {
        left -= 1;
    }

    // The walk also stops on a circular list, which has a tail at every index.
    let mut rest = walk.rest().clone();
    for _ in 0..left {
        vm.check_interrupt()?;
        let Value::Pair(pair) = &rest else {
            return Err(args.wrong(0, "a longer list"));
        };
        rest = pair.cdr();
    }
    Ok(rest)
}

fn pair_at(vm: &mut Vm, args: Args<'_>) -> Result<Shared<Pair>> {
    args.index(1)?;
    match tail(vm, args) {
        Ok(Value::Pair(pair)) => Ok(pair),
        Err(error) if error.is_interrupt() => Err(error),
        _ if length(&args[0]).is_some() => Err(Error::out_of_range(1, &args[1])),
        _ => Err(args.wrong(0, "a list")),
    }
}

fn member(args: Args<'_>, by: Equivalence) -> Result<Value> {
    let mut walk = args[1].iter();
    loop {
        match walk.rest() {
            Value::Nil => return Ok(false.into()),
            found @ Value::Pair(pair) if pair.with_car(|item| by.holds(&args[0], item)) => {
                return Ok(found.clone());
            }
            _ => walk.next_ref().ok_or_else(|| args.wrong(1, "a list"))?,
        };
    }
}

fn delete(args: Args<'_>, by: Equivalence) -> Result<Value> {
    Ok(Value::list(
        args.list(1)?
            .into_iter()
            .filter(|item| !by.holds(&args[0], item)),
    ))
}

fn assoc(args: Args<'_>, by: Equivalence) -> Result<Value> {
    let mut walk = args[1].iter();
    while let Some(item) = walk.next_ref() {
        let Value::Pair(entry) = &*item else {
            return Err(args.wrong(1, "an association list"));
        };
        if entry.with_car(|key| by.holds(&args[0], key)) {
            return Ok(item.into_owned());
        }
    }
    if walk.rest().is_nil() {
        Ok(false.into())
    } else {
        Err(args.wrong(1, "an association list"))
    }
}

/// Unlike [`assoc`], this takes the list first, and skips items that are not pairs.
fn assoc_ref(args: Args<'_>, by: Equivalence) -> Result<Value> {
    let mut walk = args[0].iter();
    while let Some(item) = walk.next_ref() {
        if let Value::Pair(entry) = &*item
            && entry.with_car(|key| by.holds(&args[1], key))
        {
            return Ok(entry.cdr());
        }
    }
    Ok(false.into())
}
