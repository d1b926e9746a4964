//! Floating point, in each of the four directions of rounding. What a GPU only approximates is exact here.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round, StatusAnd};

use super::pure;
use crate::site::{Operation, Words};

#[derive(Clone, Copy, PartialEq)]
enum Precision {
    Single,
    /// `ftz`: subnormal numbers count as zero.
    FlushedSingle,
    Double,
}

impl Precision {
    fn read(self, bits: u64) -> f64 {
        if self == Self::Double {
            f64::from_bits(bits)
        } else {
            f32::from_bits(self.flush(bits) as u32).into()
        }
    }

    fn write(self, value: f64) -> u64 {
        if self == Self::Double { value.to_bits() } else { self.flush((value as f32).to_bits().into()) }
    }

    fn flush(self, bits: u64) -> u64 {
        if self == Self::FlushedSingle && f32::from_bits(bits as u32).is_subnormal() {
            bits & 1 << 31
        } else {
            bits
        }
    }
}

/// A name such as `add.rz.ftz.f`, `sub.rn.f64` or `d2i.rm`.
pub fn find(name: &[&str]) -> Option<Operation> {
    let (&operation, modifiers) = name.split_first()?;
    let single = if modifiers.contains(&"ftz") { Precision::FlushedSingle } else { Precision::Single };
    let directions =
        [("rz", Round::TowardZero), ("rm", Round::TowardNegative), ("rp", Round::TowardPositive)];
    let direction =
        directions.into_iter().find(|(word, _)| modifiers.contains(word)).map(|(_, direction)| direction);
    if modifiers.contains(&"sat") {
        return None;
    }
    let precision = match *modifiers.last()? {
        "f" | "f32" => single,
        "d" | "f64" => Precision::Double,
        _ => {
            return conversion(
                operation.split_once('2')?,
                single,
                direction.unwrap_or(Round::NearestTiesToEven),
            );
        }
    };
    match (direction, precision) {
        (None, _) => nearest(operation, precision),
        (Some(direction), Precision::Double) => directed::<Double>(operation, precision, direction),
        (Some(direction), _) => directed::<Single>(operation, precision, direction),
    }
}

/// For all but `fma`, a float's result in double precision is as good as exact.
fn nearest(operation: &str, precision: Precision) -> Option<Operation> {
    let result: fn(f64, f64, f64) -> f64 = match operation {
        "add" => |a, b, _| a + b,
        "sub" => |a, b, _| a - b,
        "mul" => |a, b, _| a * b,
        "div" => |a, b, _| a / b,
        "fma" if precision == Precision::Double => f64::mul_add,
        "fma" => |a, b, c| (a as f32).mul_add(b as f32, c as f32).into(),
        "fmin" => |a, b, _| a.min(b),
        "fmax" => |a, b, _| a.max(b),
        "rcp" => |a, _, _| a.recip(),
        "sqrt" => |a, _, _| a.sqrt(),
        "rsqrt" => |a, _, _| a.sqrt().recip(),
        "fabs" => |a, _, _| a.abs(),
        "floor" => |a, _, _| a.floor(),
        "ceil" => |a, _, _| a.ceil(),
        "trunc" => |a, _, _| a.trunc(),
        "round" => |a, _, _| a.round_ties_even(),
        "saturate" => |a, _, _| if a > 0.0 { a.min(1.0) } else { 0.0 },
        "ex2" => |a, _, _| a.exp2(),
        "lg2" => |a, _, _| a.log2(),
        "sin" => |a, _, _| a.sin(),
        "cos" => |a, _, _| a.cos(),
        "tanh" => |a, _, _| a.tanh(),
        _ => return None,
    };
    pure(move |words| {
        precision.write(result(precision.read(words[0]), precision.read(words[1]), precision.read(words[2])))
    })
}

fn directed<F: Float + 'static>(
    operation: &str,
    precision: Precision,
    direction: Round,
) -> Option<Operation> {
    let result: fn([F; 3], Round) -> StatusAnd<F> = match operation {
        "add" => |[a, b, _], direction| a.add_r(b, direction),
        "sub" => |[a, b, _], direction| a.sub_r(b, direction),
        "mul" => |[a, b, _], direction| a.mul_r(b, direction),
        "div" => |[a, b, _], direction| a.div_r(b, direction),
        "fma" => |[a, b, c], direction| a.mul_add_r(b, c, direction),
        "rcp" => |[a, ..], direction| F::from_u128(1).value.div_r(a, direction),
        "sqrt" => return pure(move |words| directed_root(words, precision, direction)),
        _ => return None,
    };
    pure(move |words| {
        let operands = [0, 1, 2].map(|index| F::from_bits(precision.flush(words[index]).into()));
        precision.flush(result(operands, direction).value.to_bits() as u64)
    })
}

/// The nearest root, or its neighbour if it lies on the wrong side.
fn directed_root(words: &Words, precision: Precision, direction: Round) -> u64 {
    let square = precision.read(words[0]);
    let nearest = precision.write(square.sqrt());
    let root = precision.read(nearest);
    match (root.mul_add(root, -square).partial_cmp(&0.0), direction) {
        (Some(Ordering::Less), Round::TowardPositive) => nearest + 1,
        (Some(Ordering::Greater), Round::TowardZero | Round::TowardNegative) => nearest - 1,
        _ => nearest,
    }
}

/// The types are `f`, `d` and `h` for floating point, and `i`, `ui`, `ll` and `ull` for integers.
fn conversion((from, to): (&str, &str), single: Precision, direction: Round) -> Option<Operation> {
    let precision =
        |name| [("f", single), ("d", Precision::Double)].into_iter().find(|it| it.0 == name).map(|it| it.1);
    let Some(source) = precision(from) else {
        let integer: fn(u64) -> i128 = match from {
            "i" => |word| (word as i32).into(),
            "ll" => |word| (word as i64).into(),
            "ui" | "ull" => Into::into,
            _ => return None,
        };
        return match precision(to)? {
            Precision::Double => {
                pure(move |words| Double::from_i128_r(integer(words[0]), direction).value.to_bits() as u64)
            }
            _ => pure(move |words| Single::from_i128_r(integer(words[0]), direction).value.to_bits() as u64),
        };
    };
    // As a GPU's do, these saturate.
    let integer: fn(f64) -> u64 = match to {
        "f" => return pure(move |words| single.flush(narrow::<Single>(source.read(words[0]), direction))),
        "h" => return pure(move |words| narrow::<Half>(source.read(words[0]), direction)),
        "i" => |value| value as i32 as u64,
        "ui" => |value| (value as u32).into(),
        "ll" => |value| value as i64 as u64,
        "ull" => |value| value as u64,
        _ => return None,
    };
    let whole = match direction {
        Round::TowardZero => f64::trunc,
        Round::TowardNegative => f64::floor,
        Round::TowardPositive => f64::ceil,
        _ => f64::round_ties_even,
    };
    pure(move |words| integer(whole(source.read(words[0]))))
}

fn narrow<F: Float>(value: f64, direction: Round) -> u64
where
    Double: FloatConvert<F>,
{
    Double::from_bits(value.to_bits().into()).convert_r(direction, &mut false).value.to_bits() as u64
}
