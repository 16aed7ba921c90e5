//! Random formulas on the CPU back end and on a device, against a plain scalar evaluator.
//!
//! Each new shape costs the device a build, so it gets few. `FORMULA_SHAPES=1000` asks for more.

mod generate;
mod scalar;

use atomspace::types::*;
use atomspace::{Context, Placement, Session, Value};
use generate::{Case, Generator};
use scalar::{Kind, Lengths, Numbers};

const KINDS: [Kind; 2] = [Kind::Double, Kind::Single];
/// The manual's bound on transcendental functions, in units of the last place.
const MOST_ULPS: f64 = 17.0;

fn device() -> Placement {
    Placement::Device(":".into())
}

fn computed(generator: &Generator, case: &Case, placement: Placement, fuses: bool) -> Numbers {
    atomese_opencl_values::register();
    let mut context = Context::new(&Session::new(), generator.space.clone());
    context.set_placement(placement);
    context.set_fusion(fuses);
    let result = context
        .execute(&case.atom)
        .and_then(|it| Ok(it.contents()?.into_owned()));
    match result.unwrap_or_else(|error| panic!("{error}\n{}", case.atom)) {
        Value::Bool(bits) => Numbers::new(Kind::Bits, bits.iter().map(|&it| scalar::bit(it))),
        Value::Float32(floats) => Numbers::new(Kind::Single, floats.iter().map(|&it| it.into())),
        Value::Float(floats) => Numbers::new(Kind::Double, floats.iter().copied()),
        other => panic!("{} gave {other}", case.atom),
    }
}

/// Each element must have the expected bits, or lie within `slack` of a finite number.
fn check(case: &Case, got: &Numbers, slack: impl Fn(f64) -> f64, label: &str) {
    let (atom, expected) = (&case.atom, &case.expected);
    assert_eq!(
        (got.kind, got.len()),
        (expected.kind, expected.len()),
        "{label}\n{atom}"
    );
    for (at, (&got, &wanted)) in got.items.iter().zip(&expected.items).enumerate() {
        let is_same = got.to_bits() == wanted.to_bits() || (got.is_nan() && wanted.is_nan());
        let is_near = wanted.is_finite() && (got - wanted).abs() < slack(wanted);
        assert!(
            is_same || is_near,
            "{label}: element {at} is {got:e}, not {wanted:e}\n{atom}"
        );
    }
}

fn check_exactly(seed: u64, len: usize, placement: Placement, fuses: bool) {
    let (mut generator, kind) = (Generator::new(seed, len), KINDS[seed as usize % 2]);
    let case = match seed % 5 {
        0 => generator.bits(kind, 4),
        1 | 2 => generator.floats(kind, 4),
        _ => {
            let terms = generator.floats(kind, 3);
            generator.over_all(terms, kind)
        }
    };
    let label = format!("seed {seed}, length {len}, on {placement}, fusion {fuses}");
    check(
        &case,
        &computed(&generator, &case, placement, fuses),
        |_| 0.0,
        &label,
    );
}

#[test]
fn random_formulas_are_exact_on_the_cpu() {
    for seed in 0..600 {
        let len = if seed % 41 == 0 {
            70_001
        } else {
            [2, 7, 13, 61, 300, 1500][seed as usize % 6]
        };
        check_exactly(seed, len, Placement::Cpu, true);
        check_exactly(seed, len, Placement::Cpu, false);
    }
}

#[test]
fn plain_arithmetic_on_a_few_numbers_is_exact() {
    for seed in 0..1000 {
        let mut generator = Generator::new(seed, 1 + seed as usize % 9);
        let case = generator.plain(1 + seed as u8 % 4);
        let got = computed(&generator, &case, Placement::Cpu, true);
        check(&case, &got, |_| 0.0, &format!("seed {seed}"));
    }
}

#[test]
fn random_formulas_are_exact_on_a_device() {
    let shapes = std::env::var("FORMULA_SHAPES").map_or(10, |count| count.parse().unwrap());
    for seed in 0..shapes {
        for len in [61, 1030, 20_003] {
            check_exactly(seed, len, device(), true);
        }
    }
}

#[test]
fn every_way_to_finish_is_exact_at_the_edges_of_packs_tiles_and_groups() {
    for choice in 0..7 {
        let kind = KINDS[choice as usize % 2];
        for len in [2, 3, 5, 64, 65, 257, 1792, 1793, 4097, 8192, 8193, 70_001] {
            let mut generator = Generator::new(3, len);
            let mut all_nan = Numbers::new(kind, vec![f64::NAN; len]);
            let mut inputs = vec![
                generator.input(kind, len, 6),
                generator.stored(all_nan.clone()),
            ];
            all_nan.items[len - 1] = -0.0;
            inputs.push(generator.stored(all_nan));
            for input in inputs {
                let case = generator.finish(choice, input, kind);
                for placement in [Placement::Cpu, device()] {
                    let label = format!("length {len}, on {placement}");
                    check(
                        &case,
                        &computed(&generator, &case, placement, true),
                        |_| 0.0,
                        &label,
                    );
                }
            }
        }
    }
}

#[test]
fn transcendental_functions_keep_the_stated_bound() {
    let functions = [
        (ExpLink, f64::exp as fn(f64) -> f64),
        (LogLink, f64::ln),
        (Log2Link, f64::log2),
        (SineLink, f64::sin),
        (CosineLink, f64::cos),
        (TanLink, f64::tan),
        (TanhLink, f64::tanh),
        (SigmoidLink, |x| 1.0 / (1.0 + (-x).exp())),
    ];
    for kind in KINDS {
        let mut generator = Generator::new(1, 0);
        let (x, y) = (
            generator.input(kind, 4000, 6),
            generator.input(kind, 4000, 6),
        );
        let powers = x.expected.zip(&y.expected, Lengths::Cut, f64::powf);
        let mut case = generator.link(PowLink, &[&x, &y], powers);
        // One kernel has them all, and a mask picks one for each position.
        for (at, (ty, apply)) in functions.into_iter().enumerate() {
            let function = generator.link(ty, &[&x], x.expected.map(kind, apply));
            let mask = Numbers::new(Kind::Bits, (0..4000).map(|it| scalar::bit(it % 9 == at)));
            let expected = mask.choose(&function.expected, &case.expected);
            let mask = generator.stored(mask);
            case = generator.link(WhereLink, &[&mask, &function, &case], expected);
        }
        let smallest = if kind == Kind::Single {
            f32::MIN_POSITIVE.into()
        } else {
            f64::MIN_POSITIVE
        };
        let slack = |wanted: f64| MOST_ULPS * kind.epsilon() * wanted.abs().max(smallest);
        for placement in [Placement::Cpu, device()] {
            let label = format!("{kind:?} on {placement}");
            check(
                &case,
                &computed(&generator, &case, placement, true),
                slack,
                &label,
            );
        }
    }
}

#[test]
fn long_sums_keep_the_stated_bound_and_their_bits() {
    for (kind, len) in [
        (Kind::Double, 300_007),
        (Kind::Single, 300_007),
        (Kind::Single, 777),
    ] {
        let mut generator = Generator::new(2, len);
        let terms = generator.input(kind, len, usize::MAX);
        let terms = generator.stored(terms.expected.map(kind, f64::abs));
        let exact: f64 = terms.expected.items.iter().sum();
        let case = generator.link(AccumulateLink, &[&terms], Numbers::new(kind, [exact]));
        let bound = len.min(16_384 + len / 4096) as f64 * kind.epsilon() * exact;
        for placement in [Placement::Cpu, device()] {
            let first = computed(&generator, &case, placement.clone(), true);
            check(
                &case,
                &first,
                |_| bound,
                &format!("{kind:?} on {placement}"),
            );
            for _ in 0..5 {
                assert_eq!(
                    computed(&generator, &case, placement.clone(), true).items,
                    first.items
                );
            }
        }
    }
}
