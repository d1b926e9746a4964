//! The pattern that fills device memory until it is written.

use omptarget_trap::{PAGE, Span};

use super::Window;

/// None of these bytes is common in real data. The pattern is an ordinary value of any number type, and an
/// invalid pointer.
const PATTERN: [u8; 8] = [0xa7, 0x5d, 0xc9, 0xb3, 0x9b, 0x6d, 0xd5, 0xbe];
/// In a larger object, random data would match half of the pattern too often.
const SMALL: usize = 64 << 10;

pub const fn at(address: usize) -> u8 {
    PATTERN[address % PATTERN.len()]
}

pub fn fill(window: Window, span: Span) {
    let head = Span { start: span.start, end: span.start.next_multiple_of(PATTERN.len()) }.clip(span);
    let (first, rest) = window.get_mut(span).split_at_mut(head.size());
    first.iter_mut().zip(head.start..).for_each(|(byte, address)| *byte = at(address));
    let (words, tail) = rest.as_chunks_mut();
    words.fill(PATTERN);
    tail.copy_from_slice(&PATTERN[..tail.len()]);
}

/// The first byte of `span` that has been written.
pub fn first_change(window: Window, span: Span) -> Option<usize> {
    static REPEATED: [u8; PAGE] = {
        let (mut bytes, mut index) = ([0; _], 0);
        while index < PAGE {
            bytes[index] = at(index);
            index += 1;
        }
        bytes
    };
    let changed = span
        .pieces(PAGE)
        .find(|&piece| *window.get(piece) != REPEATED[piece.start % PAGE..][..piece.size()])?;
    window
        .get(changed)
        .iter()
        .zip(changed.start..)
        .find(|&(&byte, address)| byte != at(address))
        .map(|(_, address)| address)
}

/// The size of a lane: how many bytes must match the pattern to prove that they were never written.
fn lane(object: Span) -> usize {
    if object.size() <= SMALL { PATTERN.len() / 2 } else { PATTERN.len() }
}

/// Whether each lane that `span` touches is unwritten.
pub fn covers(window: Window, object: Span, span: Span) -> bool {
    let lane = lane(object);
    let lanes = Span { start: span.start / lane * lane, end: span.end.next_multiple_of(lane) }.clip(object);
    lanes.covers(span) && lanes.size() >= lane && first_change(window, lanes).is_none()
}

/// Whether some lane in `span` is unwritten.
pub fn is_in(window: Window, object: Span, span: Span) -> bool {
    let span = span.clip(object);
    let bytes = window.get(Span::between(span.start.next_multiple_of(lane(object)), span.end));
    if lane(object) == PATTERN.len() {
        return bytes.as_chunks().0.contains(&PATTERN);
    }
    bytes.as_chunks::<4>().0.iter().any(|half| PATTERN.as_chunks().0.contains(half))
}
