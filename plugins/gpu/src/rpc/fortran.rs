//! `print` and `write` in a kernel of flang 23, which sends each call to its I/O runtime as a request.
//!
//! The lanes of a warp are all in the middle of a statement at once, and flang's runtime takes one at a time.
//! So a statement is recorded, and carried out at its end.

use std::collections::BTreeMap;
use std::ffi::CString;

use omptarget_plugin::Fault;

use super::fortran_runtime::{FortranRuntime, Item, Statement};
use super::opcode::Fortran;
use super::port::{Port, bytes_of};
use super::stdio::c_string;
use crate::Result;

pub struct FortranOutput {
    /// An address in the executable or library that holds the image.
    owner: usize,
    runtime: Option<FortranRuntime>,
    /// Those that have begun, by their cookies.
    statements: BTreeMap<u64, Statement>,
    last_cookie: u64,
}

/// One lane's arguments, which are joined without padding and always fit in a packet.
struct Arguments<'a> {
    bytes: &'a [u8],
    /// What its pointers to characters pointed to, in order.
    texts: std::vec::IntoIter<Vec<u8>>,
}

impl Arguments<'_> {
    fn next<const N: usize>(&mut self) -> [u8; N] {
        let (first, rest) = self.bytes.split_first_chunk().expect("no call has more than a packet");
        self.bytes = rest;
        *first
    }

    fn int(&mut self) -> i32 {
        i32::from_le_bytes(self.next())
    }

    fn word(&mut self) -> u64 {
        u64::from_le_bytes(self.next())
    }

    fn text(&mut self) -> Vec<u8> {
        self.word();
        self.texts.next().expect("each pointer has a text")
    }

    fn place(&mut self) -> (CString, i32) {
        (c_string(self.text()), self.int())
    }
}

/// The first `length` characters, of `kind` bytes each.
fn characters(mut text: Vec<u8>, length: u64, kind: u64) -> Result<Vec<u8>> {
    let sent = text.len();
    match length.checked_mul(kind).filter(|&size| size <= sent as u64) {
        Some(size) => text.truncate(size as usize),
        None => return Err(Fault::other(format_args!("it gives a length of {length} for {sent} bytes"))),
    }
    Ok(text)
}

impl FortranOutput {
    pub fn new(owner: usize) -> Self {
        Self { owner, runtime: None, statements: BTreeMap::new(), last_cookie: 0 }
    }

    pub fn serve(&mut self, port: &mut Port, call: Fortran) -> Result<()> {
        let text_count = match call {
            Fortran::BeginExternalFormattedOutput => 2,
            Fortran::BeginExternalListOutput | Fortran::OutputAscii | Fortran::OutputCharacter => 1,
            _ => 0,
        };
        // The device sends each text, gets the host's address for it, and later expects the text back.
        let mut texts = Vec::new();
        for _ in 0..text_count {
            let lanes = port.receive_bytes()?;
            port.send(lanes.iter().map(|text| [if text.is_empty() { 0 } else { text.as_ptr() as u64 }]))?;
            texts.push(lanes);
        }
        let mut results = Vec::new();
        for (lane, packet) in port.receive()?.iter().enumerate() {
            let own_texts: Vec<_> = texts.iter().map(|lanes| lanes[lane].clone()).collect();
            let arguments = Arguments { bytes: &bytes_of(packet), texts: own_texts.into_iter() };
            results.push([self.record(call, arguments)?]);
        }
        texts.iter().try_for_each(|lanes| port.send_bytes(lanes))?;
        port.send(results)
    }

    /// Gives the call's result: a cookie, a status, or true.
    fn record(&mut self, call: Fortran, mut arguments: Arguments) -> Result<u64> {
        let format = match call {
            Fortran::BeginExternalListOutput => None,
            Fortran::BeginExternalFormattedOutput => {
                let format = characters(arguments.text(), arguments.word(), 1)?;
                if arguments.word() != 0 {
                    return Err(Fault::other("the format is an array, which a kernel cannot send"));
                }
                Some(format)
            }
            Fortran::EndIoStatement => return self.end(arguments.word()),
            _ => {
                let cookie = arguments.word();
                let statement = self.statements.get_mut(&cookie).ok_or_else(|| no_statement(cookie))?;
                statement.items.push(item(call, arguments)?);
                return Ok(true.into());
            }
        };
        let (unit, (file, line)) = (arguments.int(), arguments.place());
        self.last_cookie += 1;
        self.statements.insert(self.last_cookie, Statement { format, unit, file, line, items: Vec::new() });
        Ok(self.last_cookie)
    }

    fn end(&mut self, cookie: u64) -> Result<u64> {
        let statement = self.statements.remove(&cookie).ok_or_else(|| no_statement(cookie))?;
        let runtime = self.runtime.take().map_or_else(|| FortranRuntime::find(self.owner), Ok)?;
        self.runtime.insert(runtime).execute(&statement).map(|status| status as u64)
    }
}

fn no_statement(cookie: u64) -> Box<Fault> {
    Fault::other(format_args!("{cookie:#x} is not an output statement that has begun"))
}

fn item(call: Fortran, mut arguments: Arguments) -> Result<Item> {
    let a = &mut arguments;
    Ok(match call {
        Fortran::EnableHandlers => Item::Handlers(a.next().map(|flag| flag != 0)),
        Fortran::OutputInteger8 => Item::Integer8(i8::from_le_bytes(a.next())),
        Fortran::OutputInteger16 => Item::Integer16(i16::from_le_bytes(a.next())),
        Fortran::OutputInteger32 => Item::Integer32(a.int()),
        Fortran::OutputInteger64 => Item::Integer64(i64::from_le_bytes(a.next())),
        Fortran::OutputInteger128 => Item::Integer128(i128::from_le_bytes(a.next())),
        Fortran::OutputReal32 => Item::Real32(f32::from_le_bytes(a.next())),
        Fortran::OutputReal64 => Item::Real64(f64::from_le_bytes(a.next())),
        Fortran::OutputComplex32 => {
            Item::Complex32(f32::from_le_bytes(a.next()), f32::from_le_bytes(a.next()))
        }
        Fortran::OutputComplex64 => {
            Item::Complex64(f64::from_le_bytes(a.next()), f64::from_le_bytes(a.next()))
        }
        Fortran::OutputLogical => Item::Logical(a.next() != [0]),
        Fortran::OutputAscii => Item::Ascii(characters(a.text(), a.word(), 1)?),
        Fortran::OutputCharacter => match (a.text(), a.word(), a.int()) {
            (text, length, kind @ (1 | 2 | 4)) => {
                Item::Character(characters(text, length, kind as u64)?, kind)
            }
            (.., kind) => return Err(Fault::other(format_args!("there are no characters of kind {kind}"))),
        },
        Fortran::BeginExternalListOutput
        | Fortran::BeginExternalFormattedOutput
        | Fortran::EndIoStatement => {
            unreachable!("{call:?} is no item")
        }
    })
}
