//! `printf`. The device sends the format, then the arguments, then each string that they point to.
//! Only the host parses the format, so it tells the device how much to send.

use std::ffi::{CStr, CString, c_char, c_int};
use std::{ptr, slice};

use omptarget_plugin::Fault;

use super::opcode::{Arguments, Target};
use super::port::{Port, checked_length};
use super::stdio::{Stream, c_string, receive_strings};
use crate::Result;

/// A part of a format.
#[derive(Debug, PartialEq, Eq)]
enum Piece<'f> {
    Text(&'f [u8]),
    Conversion(Conversion<'f>),
}

/// Such as `%-8.*lf`.
#[derive(Debug, PartialEq, Eq)]
struct Conversion<'f> {
    flags: &'f [u8],
    width: Option<Amount>,
    precision: Option<Amount>,
    /// What the host's `printf` is to be told of the argument's size.
    length: &'static str,
    letter: u8,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Amount {
    Given(u64),
    /// `*`
    Argument,
}

/// The type of a conversion's argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Int,
    /// Or a pointer.
    Long,
    /// A GPU's `long double` is one too.
    Double,
    String,
    /// `%n`, which is ignored: the host cannot store through a device pointer.
    Count,
}

/// Splits off the leading bytes that are `wanted`.
fn take_while<'f>(rest: &mut &'f [u8], wanted: impl Fn(&u8) -> bool) -> &'f [u8] {
    let (taken, after) = rest.split_at(rest.iter().take_while(|byte| wanted(byte)).count());
    *rest = after;
    taken
}

fn take_byte(rest: &mut &[u8], byte: u8) -> bool {
    rest.strip_prefix(&[byte]).map(|after| *rest = after).is_some()
}

fn take_amount(rest: &mut &[u8]) -> Option<Amount> {
    if take_byte(rest, b'*') {
        return Some(Amount::Argument);
    }
    let digits = take_while(rest, u8::is_ascii_digit);
    let add = |number: u64, digit: &u8| number.saturating_mul(10).saturating_add((digit - b'0').into());
    (!digits.is_empty()).then(|| Amount::Given(digits.iter().fold(0, add)))
}

/// `rest` follows a `%`. `None` if it is no conversion.
fn take_conversion<'f>(rest: &mut &'f [u8]) -> Option<Conversion<'f>> {
    let flags = take_while(rest, |byte| b" -+#0".contains(byte));
    let width = take_amount(rest);
    let precision = take_byte(rest, b'.').then(|| take_amount(rest).unwrap_or(Amount::Given(0)));
    let size = take_while(rest, |byte| b"hlLqjzt".contains(byte));
    let letter = *rest.split_off_first()?;
    let (kind, length) = match (letter, size) {
        (b'd' | b'i' | b'u' | b'o' | b'x' | b'X' | b'b' | b'B', _) => match size {
            b"" => (Kind::Int, ""),
            b"h" => (Kind::Int, "h"),
            b"hh" => (Kind::Int, "hh"),
            _ => (Kind::Long, "l"),
        },
        (b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A', _) => (Kind::Double, ""),
        (b'c', _) => (Kind::Int, ""),
        (b'p', _) => (Kind::Long, ""),
        (b's', _) => (Kind::String, ""),
        (b'n', _) => (Kind::Count, ""),
        _ => return None,
    };
    Some(Conversion { flags, width, precision, length, letter, kind })
}

/// What is not a conversion is printed as it stands.
fn parse(mut rest: &[u8]) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    loop {
        pieces.push(Piece::Text(take_while(&mut rest, |&byte| byte != b'%')));
        let start = rest;
        if !take_byte(&mut rest, b'%') {
            return pieces;
        }
        pieces.push(if take_byte(&mut rest, b'%') {
            Piece::Text(b"%")
        } else {
            let conversion = take_conversion(&mut rest);
            conversion.map_or(Piece::Text(&start[..start.len() - rest.len()]), Piece::Conversion)
        });
    }
}

/// One argument in the list that the device sends.
#[derive(Clone, Copy)]
struct Slot {
    kind: Kind,
    offset: usize,
}

impl Slot {
    fn size(self) -> usize {
        if self.kind == Kind::Int { 4 } else { 8 }
    }

    fn end(self) -> usize {
        self.offset + self.size()
    }
}

fn slots(pieces: &[Piece], arguments: Arguments) -> Vec<Slot> {
    let mut slots: Vec<Slot> = Vec::new();
    for piece in pieces {
        let Piece::Conversion(conversion) = piece else { continue };
        let stars =
            [conversion.width, conversion.precision].into_iter().filter(|&of| of == Some(Amount::Argument));
        for kind in stars.map(|_| Kind::Int).chain([conversion.kind]) {
            let mut slot = Slot { kind, offset: slots.last().map_or(0, |last| last.end()) };
            if arguments == Arguments::Aligned {
                slot.offset = slot.offset.next_multiple_of(slot.size());
            }
            slots.push(slot);
        }
    }
    slots
}

enum Value {
    Word(u64),
    /// A string that has been fetched from the device.
    Text(CString),
}

/// One lane's call.
struct Call<'f> {
    pieces: Vec<Piece<'f>>,
    slots: Vec<Slot>,
    values: Vec<Value>,
}

impl<'f> Call<'f> {
    fn new(format: &'f CStr, arguments: Arguments) -> Self {
        let pieces = parse(format.to_bytes());
        Self { slots: slots(&pieces, arguments), pieces, values: Vec::new() }
    }

    fn list_size(&self) -> usize {
        self.slots.last().map_or(0, |last| last.end())
    }

    /// Reads the arguments, and gives the index and device address of each string among them.
    fn read_list(&mut self, list: &[u8]) -> Result<Vec<(usize, u64)>> {
        if list.len() < self.list_size() {
            let (sent, needed) = (list.len(), self.list_size());
            return Err(Fault::other(format_args!(
                "the format needs {needed} bytes of arguments, and got {sent}"
            )));
        }
        let mut strings = Vec::new();
        for (index, slot) in self.slots.iter().enumerate() {
            let word =
                list[slot.offset..slot.end()].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
            strings.extend((slot.kind == Kind::String && word != 0).then_some((index, word)));
            self.values.push(Value::Word(word));
        }
        Ok(strings)
    }

    fn text(&self) -> Result<Vec<u8>> {
        let (mut text, mut values) = (Vec::new(), self.values.iter());
        for piece in &self.pieces {
            match piece {
                Piece::Text(bytes) => text.extend(*bytes),
                Piece::Conversion(conversion) => conversion.print(&mut values, &mut text)?,
            }
            checked_length(text.len() as u64)?;
        }
        Ok(text)
    }
}

/// The text of a call to NVIDIA's `vprintf`, for a device whose memory is this process's.
///
/// # Safety
/// The arguments are as that function takes them.
pub unsafe fn format_in_place(format: &CStr, list: *const u8) -> Result<Vec<u8>> {
    let mut call = Call::new(format, Arguments::Aligned);
    // SAFETY: the caller's promise. With no arguments the list may be null.
    unsafe {
        let list = if call.list_size() == 0 { &[] } else { slice::from_raw_parts(list, call.list_size()) };
        for (index, address) in call.read_list(list)? {
            call.values[index] = Value::Text(CStr::from_ptr(address as *const c_char).into());
        }
    }
    call.text()
}

impl Conversion<'_> {
    fn print<'v>(&self, values: &mut impl Iterator<Item = &'v Value>, text: &mut Vec<u8>) -> Result<()> {
        let mut next = || values.next().expect("each slot has a value");
        let mut amount = |amount, default| match amount {
            None => Ok(default),
            Some(Amount::Given(number)) => checked_length(number).map(|number| number as c_int),
            Some(Amount::Argument) => {
                let Value::Word(word) = *next() else { unreachable!("only a string is fetched") };
                checked_length((word as c_int).unsigned_abs().into()).map(|_| word as c_int)
            }
        };
        // A width of 0 and a negative precision are as good as none.
        let (width, precision) = (amount(self.width, 0)?, amount(self.precision, -1)?);
        let format = c_string([b"%", self.flags, b"*.*", self.length.as_bytes(), &[self.letter]].concat());
        let value = next();
        let print = |buffer: *mut c_char, size: usize| {
            macro_rules! with {
                ($argument:expr) => {
                    libc::snprintf(buffer, size, format.as_ptr(), width, precision, $argument)
                };
            }
            // SAFETY: the buffer has that size, and the format is one conversion of the argument's type.
            unsafe {
                match (self.kind, value) {
                    (Kind::Count, _) => 0,
                    (_, Value::Text(string)) => with!(string.as_ptr()),
                    (Kind::String, Value::Word(_)) => with!(c"(null)".as_ptr()),
                    (Kind::Int, &Value::Word(word)) => with!(word as c_int),
                    (Kind::Long, &Value::Word(word)) => with!(word),
                    (Kind::Double, &Value::Word(word)) => with!(f64::from_bits(word)),
                }
            }
        };
        let (start, length) = (text.len(), print(ptr::null_mut(), 0).max(0) as usize);
        text.resize(start + length + 1, 0);
        print(text[start..].as_mut_ptr().cast(), length + 1);
        text.pop();
        Ok(())
    }
}

pub fn serve(port: &mut Port, target: Target, arguments: Arguments) -> Result<()> {
    let streams = Stream::receive(port, target)?;
    let formats = receive_strings(port)?;
    let mut calls: Vec<_> = formats.iter().map(|format| Call::new(format, arguments)).collect();
    port.send(calls.iter().map(|call| [call.list_size() as u64]))?;
    let lists = calls.iter_mut().zip(port.receive_bytes()?);
    let mut wanted = lists.map(|(call, list)| call.read_list(&list)).collect::<Result<Vec<_>>>()?;

    // The device sends strings for as long as the second word is not 0 in some lane.
    while wanted.iter().any(|strings| !strings.is_empty()) {
        let next: Vec<_> = wanted.iter_mut().map(Vec::pop).collect();
        port.send(next.iter().map(|string| [0, string.map_or(0, |(_, address)| address)]))?;
        for ((call, string), text) in calls.iter_mut().zip(next).zip(receive_strings(port)?) {
            if let Some((index, _)) = string {
                call.values[index] = Value::Text(text);
            }
        }
    }
    let print = |(call, stream): (&Call, Stream)| {
        let text = call.text()?;
        Ok([if stream.write(&text) == text.len() { text.len() as u64 } else { u64::MAX }, 0])
    };
    port.send(calls.iter().zip(streams).map(print).collect::<Result<Vec<_>>>()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(format: &CStr, list: &[&[u8]]) -> Result<String> {
        let mut call = Call::new(format, Arguments::Packed);
        call.read_list(&list.concat())?;
        Ok(String::from_utf8(call.text()?).unwrap())
    }

    #[test]
    fn padding_depends_on_the_vendor() {
        let size = |arguments| Call::new(c"%d %f %c %*zu 100%%", arguments).list_size();
        assert_eq!((size(Arguments::Aligned), size(Arguments::Packed)), (32, 28));
    }

    #[test]
    fn flags_widths_and_sizes_mean_what_they_do_in_c() {
        let [minus_six, two, wide] = [-6, 2, 0x1ff].map(i32::to_le_bytes);
        let (real, long) = (2.5f64.to_le_bytes(), (-1i64).to_le_bytes());
        let list: [&[u8]; _] = [&minus_six, &two, &real, &wide, &long, &real, &[0; 8], &long, &two];
        let text = printed(c"%*.*f|%#hhx|%jd|%.Lf|%s|%n%+04d", &list).unwrap();
        assert_eq!(text, "2.50  |0xff|-1|2|(null)|+002");
    }

    #[test]
    fn what_is_no_conversion_is_text() {
        assert_eq!(printed(c"%y %1$d 5%% %-", &[]).unwrap(), "%y %1$d 5% %-");
    }

    #[test]
    fn a_short_list_or_a_wild_width_is_refused() {
        assert!(printed(c"%f", &[&[0; 4]]).is_err());
        assert!(printed(c"%99999999999999999999999d", &[&[0; 4]]).is_err());
        assert!(printed(c"%*d", &[&i32::MIN.to_le_bytes(), &[0; 4]]).is_err());
    }
}
