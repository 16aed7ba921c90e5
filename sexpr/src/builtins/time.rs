//! Clocks, sleeping and calendar time.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use atomspace::Wait;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, Zoned};

use crate::{Args, Error, Native, Result, Value, Vm};

/// The zero of the steady clock, which is the same for every interpreter.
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
    Native::new("sleep seconds", "Waits.", |vm, args| sleep(vm, args, 1.0)),
    Native::new("usleep microseconds", "Waits.", |vm, args| {
        sleep(vm, args, 1e-6)
    }),
    Native::new(
        "gmtime seconds",
        "The calendar time in UTC, for strftime and tm:year and the like.",
        |_, args| break_down(args, TimeZone::UTC, Some("GMT")),
    ),
    Native::new(
        "localtime seconds [zone]",
        "The calendar time here, for strftime and tm:year and the like.",
        |_, args| break_down(args, zone(args)?, None),
    ),
    Native::new(
        "strftime template time",
        "Formats a calendar time, as C does.",
        strftime,
    ),
    Native::new(
        "strptime template text",
        "Reads a calendar time, as C does. Gives a pair of it and the number of characters read.",
        strptime,
    ),
    Native::new(
        "mktime time [zone]",
        "The pair of the seconds since 1970 of a calendar time, and that time with its fields in range. The zone is the local one, or a name such as UTC.",
        mktime,
    ),
];

fn strftime(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let (time, zone) = args.expect(1, "a time from localtime or gmtime", assemble)?;
    // These four conversions are replaced by what C's locale and the time's zone give.
    let mut parts = Vec::new();
    for part in args.string(0)?.split("%%") {
        parts.push(
            part.replace("%c", "%a %b %e %T %Y")
                .replace("%x", "%m/%d/%y")
                .replace("%X", "%T")
                .replace("%Z", &zone.replace('%', "%%")),
        );
    }
    match jiff::fmt::strtime::format(parts.join("%%"), &time) {
        Ok(text) => Ok(text.into()),
        Err(error) => Err(Error::new("misc-error", error.to_string())),
    }
}

fn strptime(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let text = args.string(1)?;
    let (read, bytes) = jiff::fmt::strtime::BrokenDownTime::parse_prefix(&*args.string(0)?, &*text)
        .map_err(|error| Error::new("system-error", error.to_string()))?;
    let date = read.to_date().ok();
    let numbers: [i32; 10] = [
        read.second().unwrap_or(0).into(),
        read.minute().unwrap_or(0).into(),
        read.to_time().map_or(0, |time| time.hour()).into(),
        date.map(|date| date.day())
            .or(read.day())
            .unwrap_or(0)
            .into(),
        date.map(|date| date.month())
            .or(read.month())
            .map_or(0, |month| month - 1)
            .into(),
        read.year().map_or(0, |year| year - 1900).into(),
        date.map_or(0, |date| date.weekday().to_sunday_zero_offset())
            .into(),
        date.map_or(0, |date| date.day_of_year() - 1).into(),
        -1,
        read.offset().map_or(0, |offset| -offset.seconds()),
    ];
    let mut fields = numbers.map(Value::from).to_vec();
    fields.push(false.into());
    let count = text
        .char_indices()
        .take_while(|&(offset, _)| offset < bytes)
        .count();
    Ok(Value::cons(Value::vector(fields), count.into()))
}

fn mktime(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let zone = zone(args)?;
    let seconds = args.expect(0, "a calendar time", |time| {
        let [second, minute, hour, day, month, year, ..] = &time.vector_items()?[..] else {
            return None;
        };
        // A field may lie outside its range, and then carries into the next.
        let months = jiff::Span::new().try_months(integer::<i32>(month)?).ok()?;
        let january =
            jiff::civil::Date::new(integer::<i16>(year)?.checked_add(1900)?, 1, 1).ok()?;
        let mut seconds = i64::from(integer::<i32>(day)?) - 1;
        for (field, in_larger) in [(hour, 24), (minute, 60), (second, 60)] {
            seconds = seconds * in_larger + i64::from(integer::<i32>(field)?);
        }
        let start = january.checked_add(months).ok()?.at(0, 0, 0, 0);
        let civil = start
            .checked_add(jiff::SignedDuration::from_secs(seconds))
            .ok()?;
        Some(Value::from(zone.to_timestamp(civil).ok()?.as_second()))
    })?;
    let time = break_down(Args(std::slice::from_ref(&seconds)), zone, None)?;
    Ok(Value::cons(seconds, time))
}

/// The zone that the optional second argument names, or else the local one.
fn zone(args: Args<'_>) -> Result<TimeZone> {
    match args.optional(1, Args::string)?.as_deref() {
        None => Ok(TimeZone::system()),
        Some("UTC") => Ok(TimeZone::UTC),
        Some(name) => TimeZone::get(name)
            .or_else(|_| TimeZone::posix(name))
            .map_err(|_| args.wrong(1, "a time zone")),
    }
}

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
    let zone_info = zone.to_offset_info(instant);
    let time = zone.to_datetime(instant);
    let numbers: [i32; 10] = [
        time.second().into(),
        time.minute().into(),
        time.hour().into(),
        time.day().into(),
        (time.month() - 1).into(),
        (time.year() - 1900).into(),
        time.weekday().to_sunday_zero_offset().into(),
        (time.day_of_year() - 1).into(),
        zone_info.dst().is_dst().into(),
        -zone_info.offset().seconds(),
    ];
    let mut fields = numbers.map(Value::from).to_vec();
    fields.push(name.unwrap_or(zone_info.abbreviation()).into());
    Ok(Value::vector(fields))
}

/// The inverse of [`break_down`]: the time, and the name of its zone.
fn assemble(time: &Value) -> Option<(Zoned, String)> {
    let fields = time.vector_items()?;
    let [
        second,
        minute,
        hour,
        day,
        month,
        year,
        _,
        _,
        _,
        seconds_west,
        zone,
        ..,
    ] = &fields[..]
    else {
        return None;
    };
    let civil = jiff::civil::DateTime::new(
        integer::<i16>(year)?.checked_add(1900)?,
        integer::<i8>(month)?.checked_add(1)?,
        integer(day)?,
        integer(hour)?,
        integer(minute)?,
        integer(second)?,
        0,
    );
    let offset = Offset::from_seconds(integer::<i32>(seconds_west)?.checked_neg()?).ok()?;
    let zoned = civil.ok()?.to_zoned(TimeZone::fixed(offset)).ok()?;
    Some((zoned, zone.to_string()))
}

fn integer<T: TryFrom<i64>>(field: &Value) -> Option<T> {
    match *field {
        Value::Int(n) => n.try_into().ok(),
        _ => None,
    }
}
