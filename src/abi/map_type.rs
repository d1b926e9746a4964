//! The word in which a compiler says what one list item is.

bitflags::bitflags! {
    /// The map type and its modifiers. The values are the compiler's.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Modifiers: u16 {
        const TO = 0x1;
        const FROM = 0x2;
        const ALWAYS = 0x4;
        const DELETE = 0x8;
        const IMPLICIT = 0x200;
        const CLOSE = 0x400;
        const PRESENT = 0x1000;
        const HOLD = 0x2000;
    }
}

bitflags::bitflags! {
    /// The bits that say how to read the item's addresses, and where its device address goes.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Encoding: u64 {
        /// The base is the address of a pointer to the item.
        const POINTER_AND_OBJECT = 0x10;
        const KERNEL_ARGUMENT = 0x20;
        const RETURNED = 0x40;
        const PRIVATE = 0x80;
        const LITERAL = 0x100;
        /// The base is the address of a pointer to attach, and the size is that pointer's.
        const ATTACH = 0x4000;
        const NULL_IF_ABSENT = 0x8000;
        const STRIDED = 1 << 44;
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct MapType(pub i64);

impl MapType {
    #[inline]
    pub fn modifiers(self) -> Modifiers {
        Modifiers::from_bits_truncate(self.0 as u16)
    }

    #[inline]
    pub fn encoding(self) -> Encoding {
        Encoding::from_bits_truncate(self.0 as u64)
    }

    /// The index of the item that this one is a member of. Mappers fill this field with nonsense.
    #[inline]
    pub fn parent(self) -> Option<usize> {
        ((self.0 as u64 >> 48) as usize).checked_sub(1)
    }
}
