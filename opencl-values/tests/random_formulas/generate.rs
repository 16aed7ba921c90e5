//! Makes random formulas, each beside the numbers that it must give.

use atomspace::types::*;
use atomspace::{Atom, AtomSpace, Type, Value};
use fastrand::Rng;

use crate::scalar::Lengths::{SpreadOrCut, SpreadOrPad};
use crate::scalar::{Kind, Numbers, bit};

/// Sums up to this length are added in order everywhere.
pub const LONGEST_ORDERED: usize = 64;

const SPECIAL: [f64; 12] = [
    f64::NAN,
    f64::INFINITY,
    f64::NEG_INFINITY,
    -0.0,
    0.0,
    1.0,
    -1.0,
    0.5,
    1e-40,
    5e-324,
    3e38,
    -1.7e308,
];

#[derive(Clone)]
pub struct Case {
    pub atom: Atom,
    pub expected: Numbers,
}

pub struct Generator {
    pub space: AtomSpace,
    /// Picks the links. Their shape hardly depends on `len`, so one build serves many lengths.
    shape: Rng,
    data: Rng,
    len: usize,
    earlier: Vec<Case>,
    inputs: usize,
}

impl Generator {
    pub fn new(seed: u64, len: usize) -> Self {
        let (shape, data) = (
            Rng::with_seed(seed),
            Rng::with_seed(seed << 20 | len as u64),
        );
        Self {
            space: AtomSpace::new(),
            shape,
            data,
            len,
            earlier: Vec::new(),
            inputs: 0,
        }
    }

    pub fn link(&self, ty: Type, members: &[&Case], expected: Numbers) -> Case {
        let members: Vec<_> = members.iter().map(|member| &member.atom).collect();
        Case {
            atom: self.space.link(ty, &members).unwrap(),
            expected,
        }
    }

    pub fn number(&self, number: f64) -> Case {
        let atom = self.space.number([number]).unwrap();
        Case {
            atom,
            expected: Numbers::new(Kind::Number, [number]),
        }
    }

    fn type_node(&self, kind: Kind) -> Case {
        let name = ["", "BoolValue", "Float32Value", "FloatValue"][kind as usize];
        Case {
            atom: self.space.node(TypeNode, name).unwrap(),
            expected: Numbers::new(kind, []),
        }
    }

    pub fn stored(&mut self, expected: Numbers) -> Case {
        let items = expected.items.iter();
        let value: Value = match expected.kind {
            Kind::Bits => items.map(|&it| it != 0.0).collect::<Vec<_>>().into(),
            Kind::Single => items.map(|&it| it as f32).collect::<Vec<_>>().into(),
            _ => expected.items.clone().into(),
        };
        self.inputs += 1;
        let holder = self.space.node(AnchorNode, "inputs").unwrap();
        let key = self
            .space
            .node(PredicateNode, &self.inputs.to_string())
            .unwrap();
        self.space.set_value(&holder, &key, value).unwrap();
        let reader = if expected.kind == Kind::Bits {
            BoolValueOfLink
        } else {
            FloatValueOfLink
        };
        Case {
            atom: self.space.link(reader, &[&holder, &key]).unwrap(),
            expected,
        }
    }

    fn length(&mut self) -> usize {
        match self.shape.u8(..40) {
            0 => 0,
            1..4 => 1,
            4..6 => self.len * 2 / 3,
            6..8 => self.len + 3,
            _ => self.len,
        }
    }

    /// A vector in which about one number in `rarity` is a special one.
    pub fn input(&mut self, kind: Kind, len: usize, rarity: usize) -> Case {
        let item = |_| match self.data.usize(..rarity) {
            _ if kind == Kind::Bits => bit(self.data.bool()),
            0 => SPECIAL[self.data.usize(..SPECIAL.len())],
            _ if self.data.u8(..4) == 0 => self.data.i8(-3..4).into(),
            _ => self.data.f64() * 20.0 - 10.0,
        };
        let numbers = Numbers::new(kind, (0..len).map(item));
        self.stored(numbers)
    }

    fn leaf(&mut self, kind: Kind) -> Case {
        let len = self.length();
        let (ty, count) = (self.type_node(kind), self.number(len as f64));
        match self.shape.u8(..12) {
            0 => {
                let [start, step] = [-2.5, 0.125].map(|it| self.number(it));
                let end = self.number(len as f64 * 0.125 - 2.5);
                let expected = Numbers::new(kind, (0..len).map(|at| at as f64 * 0.125 - 2.5));
                self.link(RangeLink, &[&ty, &start, &end, &step], expected)
            }
            1 => {
                let number = self.data.f64();
                let expected = Numbers::new(kind, vec![number; len]);
                self.link(FillLink, &[&ty, &count, &self.number(number)], expected)
            }
            2 => {
                let seed = self.data.u32(..).into();
                let expected = Numbers::random(kind, len, seed);
                self.link(
                    RandomVectorLink,
                    &[&ty, &count, &self.number(seed)],
                    expected,
                )
            }
            3 | 4 if !self.earlier.is_empty() => {
                self.earlier[self.shape.usize(..self.earlier.len())].clone()
            }
            _ => self.input(kind, len, 6),
        }
    }

    /// A formula of floats that every back end must compute bit for bit.
    pub fn floats(&mut self, kind: Kind, depth: u8) -> Case {
        if depth == 0 {
            return self.leaf(kind);
        }
        let a = self.floats(kind, depth - 1);
        let case = match self.shape.u8(..20) {
            0..8 => self.arithmetic(a, kind, depth - 1),
            8..11 => self.function(a),
            11 | 12 => self.extremum(a, kind, depth - 1),
            13 | 14 => {
                let (mask, b) = (
                    self.bits(kind, depth - 1),
                    self.floats_or_number(kind, depth - 1),
                );
                self.link(
                    WhereLink,
                    &[&mask, &a, &b],
                    mask.expected.choose(&a.expected, &b.expected),
                )
            }
            15 => {
                let to = if a.expected.kind == Kind::Single {
                    Kind::Double
                } else {
                    Kind::Single
                };
                self.link(
                    ConvertLink,
                    &[&self.type_node(to), &a],
                    a.expected.map(to, |x| x),
                )
            }
            16 => {
                let bits = self.bits(kind, depth - 1);
                self.link(
                    ImpulseLink,
                    &[&bits],
                    bits.expected.map(Kind::Double, |x| x),
                )
            }
            17 => self.gather(a),
            _ => {
                let whole = self.over_all(a, kind);
                self.arithmetic(whole, kind, depth - 1)
            }
        };
        self.earlier.push(case.clone());
        case
    }

    /// Only the four operations and sums, over stored doubles and Numbers.
    pub fn plain(&mut self, depth: u8) -> Case {
        let case = match self.shape.u8(..6) {
            0 if !self.earlier.is_empty() => {
                self.earlier[self.shape.usize(..self.earlier.len())].clone()
            }
            _ if depth == 0 => {
                let len = self.length();
                self.input(Kind::Double, len, 6)
            }
            1 => {
                let terms = self.plain(depth - 1);
                self.link(AccumulateLink, &[&terms], terms.expected.sum())
            }
            choice => {
                let a = self.plain(depth - 1);
                let b = if choice == 2 {
                    self.number(0.1)
                } else {
                    self.plain(depth - 1)
                };
                self.operation(a, b)
            }
        };
        self.earlier.push(case.clone());
        case
    }

    fn floats_or_number(&mut self, kind: Kind, depth: u8) -> Case {
        let number = f64::from(self.data.i8(..)) / 10.0;
        if self.shape.u8(..4) == 0 {
            self.number(number)
        } else {
            self.floats(kind, depth)
        }
    }

    fn arithmetic(&mut self, a: Case, kind: Kind, depth: u8) -> Case {
        let b = self.floats_or_number(kind, depth);
        self.operation(a, b)
    }

    fn operation(&mut self, a: Case, b: Case) -> Case {
        let (ty, unit, apply): (_, _, fn(f64, f64) -> f64) = match self.shape.u8(..4) {
            0 => (PlusLink, 0.0, |a, b| a + b),
            1 => (MinusLink, 0.0, |a, b| a - b),
            2 => (TimesLink, 1.0, |a, b| a * b),
            _ => (DivideLink, 1.0, |a, b| a / b),
        };
        self.link(
            ty,
            &[&a, &b],
            a.expected.zip(&b.expected, SpreadOrPad(unit), apply),
        )
    }

    fn function(&mut self, a: Case) -> Case {
        // Floor and Heaviside leave an empty vector unevaluated, as the reference does.
        let (ty, apply): (_, fn(f64) -> f64) = match self.shape.u8(..5) {
            0 if a.expected.len() > 0 => (FloorLink, f64::floor),
            1 if a.expected.len() > 0 => (HeavisideLink, |x| bit(x >= 0.0 && x.is_sign_positive())),
            2 => (SqrtLink, f64::sqrt),
            3 => {
                let exponent = [0, 1, 2, 3, 7, 64, -1, -2, -5][self.data.usize(..9)];
                let expected = a.expected.whole_power(exponent);
                return self.link(PowLink, &[&a, &self.number(exponent.into())], expected);
            }
            _ => (AbsLink, f64::abs),
        };
        self.link(ty, &[&a], a.expected.map(a.expected.kind, apply))
    }

    fn extremum(&mut self, a: Case, kind: Kind, depth: u8) -> Case {
        let b = self.floats(kind, depth);
        let (ty, sign) = if self.shape.bool() {
            (MaxLink, 1.0)
        } else {
            (MinLink, -1.0)
        };
        let atom = self.space.link(ty, &[&a.atom, &b.atom]).unwrap();
        // The order decides between 0 and -0.
        let (a, b) = if atom.members()[0] == a.atom {
            (a, b)
        } else {
            (b, a)
        };
        let better = |a: f64, b: f64| {
            if sign * b > sign * a || a.is_nan() {
                b
            } else {
                a
            }
        };
        Case {
            atom,
            expected: a.expected.zip(&b.expected, SpreadOrCut, better),
        }
    }

    fn gather(&mut self, a: Case) -> Case {
        let (len, count) = (a.expected.len(), self.length());
        let position = |_| self.data.usize(..len) as f64 + [-0.25, 0.0, 0.25][self.data.usize(..3)];
        let positions = (0..if len == 0 { 0 } else { count }).map(position);
        let positions = Numbers::new(a.expected.kind, positions);
        let expected = positions.map(a.expected.kind, |at| a.expected.items[at.round() as usize]);
        let positions = self.stored(positions);
        self.link(ElementOfLink, &[&positions, &a], expected)
    }

    /// A reduction, a running sum or a selection of `a`.
    pub fn over_all(&mut self, a: Case, kind: Kind) -> Case {
        let choice = self.shape.u8(..8);
        self.finish(choice, a, kind)
    }

    pub fn finish(&mut self, choice: u8, a: Case, kind: Kind) -> Case {
        let items = &a.expected.items;
        match choice {
            0..4 => {
                let ty = [MaxElementLink, MinElementLink, ArgMaxLink, ArgMinLink][choice as usize];
                let best = a
                    .expected
                    .position_of_extreme([1.0, -1.0][choice as usize % 2]);
                let expected = match choice {
                    0 | 1 => Numbers::new(a.expected.kind, best.map(|at| items[at])),
                    _ => Numbers::new(Kind::Double, best.map(|at| at as f64)),
                };
                self.link(ty, &[&a], expected)
            }
            4 => {
                let mask = self.bits(kind, 1);
                let kept = items
                    .iter()
                    .zip(&mask.expected.items)
                    .filter(|it| *it.1 != 0.0);
                let expected = Numbers::new(a.expected.kind, kept.map(|it| *it.0));
                self.link(DecimateLink, &[&mask, &a], expected)
            }
            5 => {
                let terms = self.summable(a);
                self.link(RunningSumLink, &[&terms], terms.expected.running_sum())
            }
            _ => {
                let terms = self.summable(a);
                self.link(AccumulateLink, &[&terms], terms.expected.sum())
            }
        }
    }

    /// `a` if it is summed in order, and else small whole numbers, whose sum is exact in any order.
    fn summable(&mut self, a: Case) -> Case {
        if a.expected.len() <= LONGEST_ORDERED {
            return a;
        }
        let kind = a.expected.kind;
        let size = self.link(AbsLink, &[&a], a.expected.map(kind, f64::abs));
        let is_small = size.expected.map(Kind::Bits, |x| bit(x < 8.0));
        let is_small = self.link(BoolLessThanLink, &[&size, &self.number(8.0)], is_small);
        let whole = self.link(FloorLink, &[&a], a.expected.map(kind, f64::floor));
        let one = self.number(1.0);
        let expected = is_small.expected.choose(&whole.expected, &one.expected);
        self.link(WhereLink, &[&is_small, &whole, &one], expected)
    }

    pub fn bits(&mut self, kind: Kind, depth: u8) -> Case {
        if depth == 0 {
            let len = self.length();
            return self.input(Kind::Bits, len, 1);
        }
        let choice = self.shape.u8(..7);
        let a = if choice < 4 {
            self.floats(kind, depth - 1)
        } else {
            self.bits(kind, depth - 1)
        };
        let (ty, lengths, holds): (_, _, fn(f64, f64) -> bool) = match choice {
            0 => (BoolLessThanLink, SpreadOrCut, |a, b| a < b),
            1 => (BoolGreaterThanLink, SpreadOrCut, |a, b| a > b),
            2 => (BoolEqualLink, SpreadOrCut, |a, b| a == b),
            3 => {
                let ty = self.type_node(Kind::Bits);
                return self.link(ConvertLink, &[&ty, &a], a.expected.map(Kind::Bits, |x| x));
            }
            4 => (BoolAndLink, SpreadOrPad(0.0), |a, b| a != 0.0 && b != 0.0),
            5 => (BoolOrLink, SpreadOrPad(0.0), |a, b| a != 0.0 || b != 0.0),
            _ => return self.link(BoolNotLink, &[&a], a.expected.map(Kind::Bits, |x| 1.0 - x)),
        };
        let b = match choice < 4 {
            true => self.floats_or_number(kind, depth - 1),
            false => self.bits(kind, depth - 1),
        };
        let holds = a
            .expected
            .zip(&b.expected, lengths, |a, b| bit(holds(a, b)));
        self.link(ty, &[&a, &b], holds.map(Kind::Bits, |x| x))
    }
}
