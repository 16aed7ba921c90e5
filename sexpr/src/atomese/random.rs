//! `(opencog randgen)`: the thread's generator, from which `RandomNumber` and `RandomChoice` draw.

use crate::{Error, Native, Value};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "cog-randgen-set-seed! seed",
        "Makes this thread's next draws repeatable, those of RandomNumber and RandomChoice too.",
        |_, args| {
            fastrand::seed(args.int(0)? as u64);
            Ok(Value::Unspecified)
        },
    ),
    Native::new(
        "cog-randgen-randint limit",
        "A random integer from 0 up to the limit.",
        |_, args| match args.int(0)? {
            limit @ 1.. => Ok(fastrand::i64(0..limit).into()),
            _ => Err(Error::out_of_range(0, &args[0])),
        },
    ),
    Native::new(
        "cog-randgen-randfloat",
        "A random float from 0 up to 1.",
        |_, _| Ok(fastrand::f64().into()),
    ),
];
