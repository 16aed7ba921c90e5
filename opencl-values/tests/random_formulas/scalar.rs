//! What formulas must give, worked out one number at a time and with none of the product's code.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A NumberNode, which takes the precision of the vector that it meets.
    Number,
    Bits,
    Single,
    Double,
}

impl Kind {
    /// Doubles are wide enough that rounding their `+ - * /` and root again is exact for singles.
    pub fn round(self, number: f64) -> f64 {
        match self {
            Self::Bits => bit(number != 0.0),
            Self::Single => (number as f32).into(),
            Self::Number | Self::Double => number,
        }
    }

    pub fn epsilon(self) -> f64 {
        if self == Self::Single {
            f32::EPSILON.into()
        } else {
            f64::EPSILON
        }
    }
}

pub fn bit(holds: bool) -> f64 {
    u8::from(holds).into()
}

/// What happens where one vector is longer than the other.
#[derive(Clone, Copy)]
pub enum Lengths {
    SpreadOrPad(f64),
    SpreadOrCut,
    Cut,
}

#[derive(Clone, Debug)]
pub struct Numbers {
    pub kind: Kind,
    pub items: Vec<f64>,
}

impl Numbers {
    pub fn new(kind: Kind, items: impl IntoIterator<Item = f64>) -> Self {
        Self {
            kind,
            items: items.into_iter().map(|item| kind.round(item)).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn map(&self, kind: Kind, apply: impl Fn(f64) -> f64) -> Self {
        Self::new(kind, self.items.iter().map(|&item| apply(item)))
    }

    fn spread_at(&self, at: usize) -> f64 {
        self.items[if self.len() == 1 { 0 } else { at }]
    }

    pub fn zip(&self, other: &Self, lengths: Lengths, apply: impl Fn(f64, f64) -> f64) -> Self {
        let (kind, a, b) = (self.kind.max(other.kind), self.len(), other.len());
        let len = match lengths {
            Lengths::Cut => a.min(b),
            _ if a == 1 || b == 1 => a * b,
            Lengths::SpreadOrPad(_) => a.max(b),
            Lengths::SpreadOrCut => a.min(b),
        };
        let item = |side: &Self, at| match lengths {
            Lengths::SpreadOrPad(fill) if side.len() != 1 && at >= side.len() => fill,
            _ => kind.round(side.spread_at(at)),
        };
        Self::new(
            kind,
            (0..len).map(|at| apply(item(self, at), item(other, at))),
        )
    }

    pub fn choose(&self, chosen: &Self, other: &Self) -> Self {
        let lengths = [self, chosen, other].map(Self::len);
        let len = lengths
            .into_iter()
            .filter(|&len| len != 1)
            .min()
            .unwrap_or(1);
        let item = |at| {
            if self.spread_at(at) > 0.0 {
                chosen
            } else {
                other
            }
            .spread_at(at)
        };
        Self::new(chosen.kind.max(other.kind), (0..len).map(item))
    }

    pub fn whole_power(&self, exponent: i32) -> Self {
        let round = |number| self.kind.round(number);
        self.map(self.kind, |base| {
            let (mut product, mut square) = (1.0, base);
            for place in 0..7 {
                if exponent.unsigned_abs() >> place & 1 == 1 {
                    product = round(product * square);
                }
                square = round(square * square);
            }
            if exponent < 0 { 1.0 / product } else { product }
        })
    }

    pub fn running_sum(&self) -> Self {
        let add = |sum: &mut f64, item: &f64| {
            *sum = self.kind.round(*sum + item);
            Some(*sum)
        };
        Self::new(self.kind, self.items.iter().scan(0.0, add))
    }

    pub fn sum(&self) -> Self {
        Self::new(self.kind, [self.running_sum().items.pop().unwrap_or(0.0)])
    }

    /// The first position of the greatest of `sign * item`. NaN loses to any number.
    pub fn position_of_extreme(&self, sign: f64) -> Option<usize> {
        (0..self.len()).reduce(|best, at| {
            let (new, old) = (sign * self.items[at], sign * self.items[best]);
            if new > old || (old.is_nan() && !new.is_nan()) {
                at
            } else {
                best
            }
        })
    }

    /// SplitMix64, seeded with its own scrambling of the seed's bits.
    pub fn random(kind: Kind, len: usize, seed: f64) -> Self {
        let scramble = |z: u64| {
            let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            z ^ (z >> 31)
        };
        let (mut state, digits) = (
            scramble(seed.to_bits()),
            if kind == Kind::Single { 24 } else { 53 },
        );
        let next = |_| {
            state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
            (scramble(state) >> (64 - digits)) as f64 / (1_u64 << digits) as f64
        };
        Self::new(kind, (0..len).map(next))
    }
}
