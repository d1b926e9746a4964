//! A directive's list items as the compiler wrote them, for telling the user.

use super::arrays::{MapArrays, RawMapItem};
use super::map_type::{Encoding, MapType, Modifiers};
use super::source::SourceString;

#[derive(Clone, Copy, Debug)]
pub struct ListItem {
    pub name: SourceString,
    pub begin: usize,
    pub size: i64,
    map_type: MapType,
}

impl MapArrays<'_> {
    pub fn list_items(self) -> impl Iterator<Item = ListItem> {
        // SAFETY: the arrays have that many rows.
        (0..self.count.max(0) as usize).map(move |index| unsafe {
            let RawMapItem { name, begin, size, .. } = self.row(index);
            ListItem { name, begin, size, map_type: self.map_type(index) }
        })
    }
}

impl ListItem {
    pub fn is_implicit(&self) -> bool {
        self.map_type.modifiers().contains(Modifiers::IMPLICIT)
    }

    /// Whether the kernel gets `begin`, or what it points to, and nothing is copied.
    pub fn is_value(&self) -> bool {
        self.size == 0 || self.map_type.encoding().contains(Encoding::LITERAL)
    }

    /// Whether it is mapped to the device and not back.
    pub fn is_input(&self) -> bool {
        self.clause() == "to" && !self.map_type.encoding().contains(Encoding::PRIVATE)
    }

    /// Whether it is a whole variable that the kernel gets no argument or pointer for.
    pub fn is_reached_by_name(&self) -> bool {
        self.map_type.encoding().is_empty() && self.parent().is_none() && self.size > 0
    }

    /// The index of the item that it is a member of.
    pub fn parent(&self) -> Option<usize> {
        self.map_type.parent()
    }

    /// LLVM's word for it.
    pub fn clause(&self) -> &'static str {
        let (modifiers, encoding) = (self.map_type.modifiers(), self.map_type.encoding());
        match (modifiers.contains(Modifiers::TO), modifiers.contains(Modifiers::FROM)) {
            _ if encoding.contains(Encoding::ATTACH | Encoding::PRIVATE) => "private",
            _ if encoding.contains(Encoding::ATTACH) && modifiers.contains(Modifiers::ALWAYS) => {
                "attach:always"
            }
            _ if encoding.contains(Encoding::ATTACH) => "attach",
            (true, true) => "tofrom",
            (true, false) => "to",
            (false, true) => "from",
            _ if encoding.contains(Encoding::PRIVATE) => "private",
            _ if encoding.contains(Encoding::LITERAL) => "firstprivate",
            _ if self.size != 0 => "alloc",
            _ => "use_address",
        }
    }
}
