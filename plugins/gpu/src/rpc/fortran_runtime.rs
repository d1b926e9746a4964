//! Carries out a kernel's output statement with the program's own copy of flang's I/O runtime.

use std::ffi::{CString, c_char, c_int};
use std::{mem, ptr};

use omptarget_plugin::Fault;
use omptarget_plugin::fortran_io::{self, EntryPoints, PREFIX};

use crate::Result;

pub struct Statement {
    /// `None` for list-directed output.
    pub format: Option<Vec<u8>>,
    pub unit: c_int,
    pub file: CString,
    pub line: c_int,
    pub items: Vec<Item>,
}

pub enum Item {
    /// Whether the statement has `iostat`, `err`, `end`, `eor` and `iomsg`.
    Handlers([bool; 5]),
    Integer8(i8),
    Integer16(i16),
    Integer32(i32),
    Integer64(i64),
    Integer128(i128),
    Real32(f32),
    Real64(f64),
    Complex32(f32, f32),
    Complex64(f64, f64),
    Logical(bool),
    Ascii(Vec<u8>),
    /// With the bytes in each character.
    Character(Vec<u8>, c_int),
}

pub struct FortranRuntime(EntryPoints);

impl FortranRuntime {
    /// `owner` is an address in the executable or library that holds the image.
    pub fn find(owner: usize) -> Result<Self> {
        fortran_io::find(owner).map(Self).ok_or_else(|| {
            Fault::other(
                "the program has no symbols for flang's I/O runtime; do not strip it, or link with -rdynamic",
            )
        })
    }

    fn address(&self, name: &str) -> Result<usize> {
        self.0
            .get(name)
            .copied()
            .ok_or_else(|| Fault::other(format_args!("the program lacks {PREFIX}{name}")))
    }

    /// Gives the statement's `iostat`.
    pub fn execute(&self, statement: &Statement) -> Result<c_int> {
        macro_rules! call {
            ($name:ident($($argument:expr => $kind:ty),*) -> $result:ty) => {{
                let address = self.address(stringify!($name))?;
                mem::transmute::<usize, unsafe extern "C" fn($($kind),*) -> $result>(address)($($argument),*)
            }};
        }
        let (unit, file, line) = (statement.unit, statement.file.as_ptr(), statement.line);
        // SAFETY: these are the types of flang's entry points, and each text has the length that is given.
        unsafe {
            let cookie = match &statement.format {
                None => {
                    call!(BeginExternalListOutput(unit => c_int, file => *const c_char, line => c_int) -> usize)
                }
                Some(format) => call!(BeginExternalFormattedOutput(
                    format.as_ptr() => *const u8, format.len() => usize, ptr::null() => *const u8,
                    unit => c_int, file => *const c_char, line => c_int
                ) -> usize),
            };
            macro_rules! output {
                ($name:ident($($argument:expr => $kind:ty),*)) => {
                    _ = call!($name(cookie => usize, $($argument => $kind),*) -> bool)
                };
            }
            for item in &statement.items {
                match *item {
                    Item::Handlers([iostat, err, end, eor, iomsg]) => call!(EnableHandlers(
                        cookie => usize, iostat => bool, err => bool, end => bool, eor => bool, iomsg => bool
                    ) -> ()),
                    Item::Integer8(value) => output!(OutputInteger8(value => i8)),
                    Item::Integer16(value) => output!(OutputInteger16(value => i16)),
                    Item::Integer32(value) => output!(OutputInteger32(value => i32)),
                    Item::Integer64(value) => output!(OutputInteger64(value => i64)),
                    Item::Integer128(value) => output!(OutputInteger128(value => i128)),
                    Item::Real32(value) => output!(OutputReal32(value => f32)),
                    Item::Real64(value) => output!(OutputReal64(value => f64)),
                    Item::Complex32(real, imaginary) => {
                        output!(OutputComplex32(real => f32, imaginary => f32))
                    }
                    Item::Complex64(real, imaginary) => {
                        output!(OutputComplex64(real => f64, imaginary => f64))
                    }
                    Item::Logical(value) => output!(OutputLogical(value => bool)),
                    Item::Ascii(ref text) => {
                        output!(OutputAscii(text.as_ptr() => *const u8, text.len() => usize))
                    }
                    Item::Character(ref text, kind) => output!(OutputCharacter(
                        text.as_ptr() => *const u8, text.len() / kind as usize => usize, kind => c_int
                    )),
                }
            }
            let status = call!(EndIoStatement(cookie => usize) -> c_int);
            // A kernel's `stop` runs no exit handler, so nothing may stay in the unit's buffer.
            if status == 0 && self.0.contains_key("BeginFlush") {
                let flush = call!(BeginFlush(unit => c_int, file => *const c_char, line => c_int) -> usize);
                call!(EndIoStatement(flush => usize) -> c_int);
            }
            Ok(status)
        }
    }
}
