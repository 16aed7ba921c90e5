//! Pairs and lists. Those that call a procedure are in Scheme, under `library/`.

use crate::data::Equivalence::{self, Equal, Eqv};
use crate::data::{Pair, Shared};
use crate::vm::MAX_LENGTH;
use crate::{Args, Error, Native, Result, Value, Vm, number};

macro_rules! paths {
    ($($name:literal)*) => {
        &[$(Native::new(concat!($name, " pair"), "Takes the car for each a and the cdr for each d, from the right.", |_, a| follow($name, a))),*]
    };
}

pub(super) static PATHS: &[Native] = paths!(
    "car" "cdr" "caar" "cadr" "cdar" "cddr" "caaar" "caadr" "cadar" "caddr" "cdaar" "cdadr" "cddar" "cdddr"
    "caaaar" "caaadr" "caadar" "caaddr" "cadaar" "cadadr" "caddar" "cadddr"
    "cdaaar" "cdaadr" "cdadar" "cdaddr" "cddaar" "cddadr" "cdddar" "cddddr"
);

pub(super) static NATIVES: &[Native] = &[
    Native::new("cons car cdr", "Makes a pair.", |_, a| {
        Ok(Value::cons(a[0].clone(), a[1].clone()))
    }),
    Native::new("pair? x", "Whether x is a pair.", |_, a| {
        Ok(matches!(a[0], Value::Pair(_)).into())
    }),
    Native::new("null? x", "Whether x is the empty list.", |_, a| {
        Ok(a[0].is_nil().into())
    }),
    Native::new("list? x", "Whether x is a proper list.", |_, a| {
        Ok(length(&a[0]).is_some().into())
    }),
    Native::new(
        "set-car! pair value",
        "Changes the first half of a pair.",
        |_, a| set_half(a, 0),
    ),
    Native::new(
        "set-cdr! pair value",
        "Changes the second half of a pair.",
        |_, a| set_half(a, 1),
    ),
    Native::new("list item ...", "Makes a list.", |_, a| {
        Ok(Value::list(a.0))
    }),
    Native::new(
        "cons* first rest ...",
        "Makes a list whose tail is the last argument.",
        |_, a| Ok(Value::list_onto(&a[..a.len() - 1], a[a.len() - 1].clone())),
    ),
    Native::new(
        "make-list count [item]",
        "A list that repeats an item.",
        |_, a| {
            Ok(Value::list(std::iter::repeat_n(
                a.get(1).unwrap_or(&Value::Nil),
                a.length(0)?,
            )))
        },
    ),
    Native::new(
        "iota count [start] [step]",
        "A list of evenly spaced numbers, from 0 by 1 unless told.",
        iota,
    ),
    Native::new("length list", "The number of items.", |_, a| {
        a.expect(0, "a list", length).map(Value::from)
    }),
    Native::new("%pair-count x", "", |_, a| Ok(a[0].iter().count().into())),
    Native::new(
        "append list ...",
        "Joins lists. The last is shared, not copied.",
        append,
    ),
    Native::new(
        "append! list ...",
        "Joins lists by changing their last pairs.",
        |_, a| {
            a.iter()
                .enumerate()
                .try_rfold(None, |tail: Option<Value>, (at, list)| {
                    match (tail, last_pair(list)) {
                        (None, _) => Ok(Some(list.clone())),
                        (tail, _) if list.is_nil() => Ok(tail),
                        (Some(tail), Some(Value::Pair(last))) if last.cdr().is_nil() => {
                            last.set(1, tail);
                            Ok(Some(list.clone()))
                        }
                        _ => Err(a.wrong(at, "a list")),
                    }
                })
                .map(|joined| joined.unwrap_or(Value::Nil))
        },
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
        |_, a| {
            let mut walk = a[0].iter();
            let items: Vec<_> = walk.by_ref().collect();
            Ok(Value::list_onto(items, walk.rest().clone()))
        },
    ),
    Native::new(
        "list-ref list index",
        "The item at an index, from 0.",
        |vm, a| Ok(pair_at(vm, a)?.car()),
    ),
    Native::new(
        "list-set! list index value",
        "Changes the item at an index.",
        |vm, a| {
            pair_at(vm, a)?.set(0, a[2].clone());
            Ok(a[2].clone())
        },
    ),
    Native::new(
        "list-tail list count",
        "What follows the first items.",
        tail,
    ),
    Native::new("list-head list count", "The first items.", |_, a| {
        let (mut items, mut rest) = (Vec::new(), a[0].clone());
        for _ in 0..a.length(1)? {
            let (item, next) = rest.split().ok_or_else(|| a.wrong(0, "a longer list"))?;
            items.push(item);
            rest = next;
        }
        Ok(Value::list(items))
    }),
    Native::new("last-pair list", "The last pair.", |_, a| {
        a.expect(0, "a list that ends", last_pair)
    }),
    Native::new(
        "memq item list",
        "The tail that starts with the item, by eq?, or #f.",
        |_, a| member(a, Eqv),
    ),
    Native::new(
        "memv item list",
        "The tail that starts with the item, by eqv?, or #f.",
        |_, a| member(a, Eqv),
    ),
    Native::new(
        "member item list",
        "The tail that starts with the item, by equal?, or #f.",
        |_, a| member(a, Equal),
    ),
    Native::new(
        "delq item list",
        "The list without the item, by eq?.",
        |_, a| delete(a, Eqv),
    ),
    Native::new(
        "delv item list",
        "The list without the item, by eqv?.",
        |_, a| delete(a, Eqv),
    ),
    Native::new(
        "delete item list",
        "The list without the item, by equal?.",
        |_, a| delete(a, Equal),
    ),
    Native::new(
        "assq key alist",
        "The first pair with the key, by eq?, or #f.",
        |_, a| entry(a, 0, 1, Eqv).map(Value::from),
    ),
    Native::new(
        "assv key alist",
        "The first pair with the key, by eqv?, or #f.",
        |_, a| entry(a, 0, 1, Eqv).map(Value::from),
    ),
    Native::new(
        "assoc key alist",
        "The first pair with the key, by equal?, or #f.",
        |_, a| entry(a, 0, 1, Equal).map(Value::from),
    ),
    Native::new(
        "assq-ref alist key",
        "The value under the key, by eq?, or #f.",
        |_, a| value_under(a, Eqv),
    ),
    Native::new(
        "assv-ref alist key",
        "The value under the key, by eqv?, or #f.",
        |_, a| value_under(a, Eqv),
    ),
    Native::new(
        "assoc-ref alist key",
        "The value under the key, by equal?, or #f.",
        |_, a| value_under(a, Equal),
    ),
];

fn follow(name: &str, args: Args<'_>) -> Result<Value> {
    name[1..name.len() - 1]
        .bytes()
        .try_rfold(args[0].clone(), |value, letter| match &value {
            Value::Pair(pair) => Ok(if letter == b'a' {
                pair.car()
            } else {
                pair.cdr()
            }),
            _ => Err(Error::wrong_type(0, "a pair", &value)),
        })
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
    walk.look(|_| count += 1);
    walk.rest().is_nil().then_some(count)
}

fn last_pair(list: &Value) -> Option<Value> {
    let (mut walk, mut last) = (list.iter(), list.clone());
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
    let step = &args
        .get(2)
        .map_or(Ok(one.clone()), |step| number::multiply(step, &one))?;
    (0..count).try_rfold(Value::Nil, |tail, index| {
        let item = if index == 0 && !matches!(step, Value::Float(_)) {
            start.clone()
        } else {
            number::add(start, &number::multiply(&index.into(), step)?)?
        };
        Ok(Value::cons(item, tail))
    })
}

fn append(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let Some((last, others)) = args.split_last() else {
        return Ok(Value::Nil);
    };
    (0..others.len()).try_rfold(last.clone(), |tail, at| {
        Ok(Value::list_onto(args.list(at)?, tail))
    })
}

fn reverse(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut walk = args[0].iter();
    let reversed = walk
        .by_ref()
        .fold(args.get(1).cloned().unwrap_or(Value::Nil), |tail, item| {
            Value::cons(item, tail)
        });
    if walk.rest().is_nil() {
        Ok(reversed)
    } else {
        Err(args.wrong(0, "a list"))
    }
}

fn tail(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let (mut walk, mut left) = (args[0].iter(), args.index(1)?);
    while left > 0 && walk.next_ref().is_some() {
        left -= 1;
    }
    // The walk also stops on a circular list, which has every tail.
    (0..left).try_fold(walk.rest().clone(), |rest, _| {
        vm.check_interrupt()?;
        rest.split()
            .map(|it| it.1)
            .ok_or_else(|| args.wrong(0, "a longer list"))
    })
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

fn entry(args: Args<'_>, key: usize, alist: usize, by: Equivalence) -> Result<Option<Value>> {
    let mut walk = args[alist].iter();
    while let Some(item) = walk.next_ref() {
        match &*item {
            Value::Pair(pair) if pair.with_car(|it| by.holds(&args[key], it)) => {
                return Ok(Some(item.into_owned()));
            }
            Value::Pair(_) => {}
            // The forms that take the list first pass over what is not a pair.
            _ if alist == 0 => {}
            _ => return Err(args.wrong(alist, "an association list")),
        }
    }
    if alist == 0 || walk.rest().is_nil() {
        Ok(None)
    } else {
        Err(args.wrong(alist, "an association list"))
    }
}

fn value_under(args: Args<'_>, by: Equivalence) -> Result<Value> {
    Ok(entry(args, 1, 0, by)?
        .and_then(|it| it.split())
        .map(|it| it.1)
        .into())
}
