//! Clocks, sleeping and calendar time.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use atomspace::Wait;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, Zoned};

use crate::{Args, Error, Native, Result, Value, Vm};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "get-internal-real-time",
        "A steady clock, in nanoseconds.",
        |_, _| Ok((START.elapsed().as_nanos() as i64).into()),
    ),
    Native::new(
        "get-internal-run-time",
        "The processor time used, in nanoseconds.",
        |_, _| {
            let used = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
            Ok((used.tv_sec * 1_000_000_000 + used.tv_nsec).into())
        },
    ),
    Native::new("current-time", "Whole seconds since 1970.", |_, _| {
        Ok(Timestamp::now().as_second().into())
    }),
    Native::new(
        "gettimeofday",
        "The pair of seconds since 1970 and microseconds.",
        |_, _| {
            let now = Timestamp::now();
            Ok(Value::cons(
                now.as_second().into(),
                now.subsec_microsecond().into(),
            ))
        },
    ),
    Native::new("sleep seconds", "Waits.", |vm, a| sleep(vm, a, 1.0)),
    Native::new("usleep microseconds", "Waits.", |vm, a| sleep(vm, a, 1e-6)),
    Native::new(
        "gmtime seconds",
        "The calendar time in UTC, for strftime and tm:year and the like.",
        |_, a| break_down(a, TimeZone::UTC, Some("GMT")),
    ),
    Native::new(
        "localtime seconds",
        "The calendar time here, for strftime and tm:year and the like.",
        |_, a| break_down(a, TimeZone::system(), None),
    ),
    Native::new(
        "strftime template time",
        "Formats a calendar time, as C does.",
        |_, a| {
            let (time, zone) = a.expect(1, "a time from localtime or gmtime", assemble)?;
            let expand = |part: &str| {
                part.replace("%c", "%a %b %e %T %Y")
                    .replace("%x", "%m/%d/%y")
                    .replace("%X", "%T")
                    .replace("%Z", &zone.replace('%', "%%"))
            };
            let template = a
                .string(0)?
                .split("%%")
                .map(expand)
                .collect::<Vec<_>>()
                .join("%%");
            jiff::fmt::strtime::format(template, &time)
                .map(Value::from)
                .map_err(|error| Error::new("misc-error", error.to_string()))
        },
    ),
];

fn sleep(vm: &mut Vm, args: Args<'_>, unit: f64) -> Result<Value> {
    let length = Duration::try_from_secs_f64(args.float(0)? * unit)
        .map_err(|_| Error::out_of_range(0, &args[0]))?;
    let start = Instant::now();
    vm.runtime.open_ports.flush_standard_output()?;
    while let Some(left) = length.checked_sub(start.elapsed()) {
        vm.check_interrupt()?;
        std::thread::sleep(left.min(Wait::SLICE));
    }
    Ok(0.into())
}

/// A vector with the fields of C's `struct tm`.
fn break_down(args: Args<'_>, zone: TimeZone, name: Option<&str>) -> Result<Value> {
    let instant =
        Timestamp::from_second(args.int(0)?).map_err(|_| Error::out_of_range(0, &args[0]))?;
    let (facts, time) = (zone.to_offset_info(instant), zone.to_datetime(instant));
    let numbers: [i32; 10] = [
        time.second().into(),
        time.minute().into(),
        time.hour().into(),
        time.day().into(),
        (time.month() - 1).into(),
        (time.year() - 1900).into(),
        time.weekday().to_sunday_zero_offset().into(),
        (time.day_of_year() - 1).into(),
        facts.dst().is_dst().into(),
        -facts.offset().seconds(),
    ];
    Ok(Value::vector(
        numbers
            .map(Value::from)
            .into_iter()
            .chain([name.unwrap_or(facts.abbreviation()).into()])
            .collect(),
    ))
}

fn assemble(time: &Value) -> Option<(Zoned, String)> {
    let fields = time.vector_items()?;
    let int = |at| {
        Args(&fields)
            .int(at)
            .ok()
            .and_then(|n| i32::try_from(n).ok())
            .map(i64::from)
    };
    let small = |at, add: i64| i8::try_from(int(at)? + add).ok();
    let year = (int(5)? + 1900).try_into().ok()?;
    let civil = jiff::civil::DateTime::new(
        year,
        small(4, 1)?,
        small(3, 0)?,
        small(2, 0)?,
        small(1, 0)?,
        small(0, 0)?,
        0,
    )
    .ok()?;
    let offset = Offset::from_seconds((-int(9)?).try_into().ok()?).ok()?;
    Some((
        civil.to_zoned(TimeZone::fixed(offset)).ok()?,
        fields.get(10)?.to_string(),
    ))
}
