//! Inline PTX with no branch or memory access, which is what libdevice and the device runtime have.
//!
//! ```text
//! { .reg .u32 lo, hi; mov.b64 {lo, hi}, $2; mad.lo.cc.u32 $0, lo, hi, 0; madc.hi.u32 $1, lo, hi, 0; }
//! ```

use super::{instruction, pure, threads};
use crate::site::{Operation, Words};

/// The operands `$0` and so on come first, and then the named registers.
const OPERANDS: usize = 16;
const REGISTERS: usize = 48;
/// The word in which an addition takes and gives the carry, and the register that keeps it.
const CARRY_WORD: usize = 3;
const CARRY: usize = REGISTERS - 1;

#[derive(Clone, Copy)]
enum Source {
    Register(usize),
    Constant(u64),
}

struct Statement {
    operation: Operation,
    sources: Vec<Source>,
    destinations: Vec<usize>,
}

/// `text` is the count of outputs, a space and the code. `None` if it has something that we lack.
pub fn compile(text: &str) -> Option<Operation> {
    let (outputs, code) = text.split_once(' ')?;
    let (outputs, code) = (outputs.parse::<usize>().ok()?, code.trim());
    let code = code.strip_prefix('{').and_then(|inner| inner.strip_suffix('}')).unwrap_or(code);
    let (mut names, mut statements) = (Vec::new(), Vec::new());
    for line in code.split(';').map(str::trim).filter(|line| !line.is_empty()) {
        let mut words =
            line.split(|it: char| it.is_whitespace() || ",{}".contains(it)).filter(|word| !word.is_empty());
        match words.next()? {
            ".reg" => names.extend(words.skip(1)),
            opcode => statements.push(statement(opcode, line, &words.collect::<Vec<_>>(), &names)?),
        }
    }
    Some(Box::new(move |site, words| {
        let mut registers = [0; REGISTERS];
        registers[outputs..][..words.len()].copy_from_slice(words);
        for Statement { operation, sources, destinations } in &statements {
            let mut values = Words::default();
            for (value, &source) in values.iter_mut().zip(sources) {
                *value = match source {
                    Source::Register(index) => registers[index],
                    Source::Constant(constant) => constant,
                };
            }
            operation(site, &mut values);
            destinations.iter().zip(values).for_each(|(&index, value)| registers[index] = value);
        }
        words.copy_from_slice(&registers[..size_of::<Words>() / size_of::<u64>()]);
    }))
}

fn statement(opcode: &str, line: &str, operands: &[&str], names: &[&str]) -> Option<Statement> {
    let register = |word: &str| match word.strip_prefix('$') {
        Some(number) => number.parse().ok().filter(|&number| number < OPERANDS),
        None => Some(OPERANDS + names.iter().position(|&name| name == word)?).filter(|&index| index < CARRY),
    };
    let source = |word: &&str| {
        register(word).map(Source::Register).or_else(|| word.parse().ok().map(Source::Constant))
    };
    let with = |operation: Option<Operation>, results: usize| {
        let (destinations, sources) = operands.split_at_checked(results)?;
        Some(Statement {
            operation: operation?,
            sources: sources.iter().map(source).collect::<Option<_>>()?,
            destinations: destinations.iter().copied().map(register).collect::<Option<_>>()?,
        })
    };
    let parts: Vec<_> = opcode.split('.').collect();
    match (&parts[..], operands) {
        (["mov", _], &[destination, special]) if special.starts_with('%') => Some(Statement {
            operation: threads::special_register(&special[1..].split(['.', '_']).collect::<Vec<_>>())?,
            sources: Vec::new(),
            destinations: vec![register(destination)?],
        }),
        (["mov", _], [_, _]) => with(pure(|words| words[0]), 1),
        (["mov", "b64"], [_, _, _]) if line.ends_with('}') => {
            with(pure(|words| words[0] & 0xffff_ffff | words[1] << 32), 1)
        }
        (["mov", "b64"], [_, _, _]) => with(
            Some(Box::new(|_, words| (words[0], words[1]) = (words[0] & 0xffff_ffff, words[0] >> 32))),
            2,
        ),
        (["barrier" | "bar", "sync"], _) => with(instruction("barrier.sync.cnt"), 0),
        (["nanosleep" | "membar" | "fence", ..], _) => with(instruction(opcode), 0),
        (&[name, ref modifiers @ .., "u32" | "s32"], _) if name != "bfind" => {
            let mut statement = with(with_carry(name, modifiers), 1)
                .filter(|_| opcode.ends_with("u32") || !modifiers.contains(&"hi"))?;
            statement.sources.resize(CARRY_WORD, Source::Constant(0));
            statement.sources.push(if name.ends_with('c') {
                Source::Register(CARRY)
            } else {
                Source::Constant(0)
            });
            statement.destinations.extend(modifiers.contains(&"cc").then_some(CARRY));
            Some(statement)
        }
        _ => with(instruction(opcode), 1),
    }
}

/// Its results are the low 32 bits and the carry, or for a subtraction the borrow.
fn with_carry(name: &str, modifiers: &[&str]) -> Option<Operation> {
    let shift = if modifiers.contains(&"hi") { 32 } else { 0 };
    let wide: fn([u64; 4], u32) -> u64 = match name {
        _ if modifiers.iter().any(|modifier| !["lo", "hi", "cc"].contains(modifier)) => return None,
        "add" | "addc" => |[a, b, _, carry], _| a + b + carry,
        "sub" | "subc" => |[a, b, _, borrow], _| a.wrapping_sub(b + borrow),
        "mul" | "mad" | "madc" => |[a, b, c, carry], shift| ((a * b) >> shift & 0xffff_ffff) + c + carry,
        _ => return None,
    };
    Some(Box::new(move |_, words| {
        let result = wide([0, 1, 2, CARRY_WORD].map(|index| words[index] & 0xffff_ffff), shift);
        (words[0], words[1]) = (result & 0xffff_ffff, result >> 32 & 1);
    }))
}
