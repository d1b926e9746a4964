//! A construct's clauses, decoded: the same for every compiler, and with mappers expanded.

use std::num::NonZeroU16;

use omptarget_plugin::StridedCopy;
use omptarget_plugin::batch::Convention;

use super::fortran::Descriptor;
use super::map_type::Modifiers;
use super::source::SourceString;
use crate::support::Span;

/// Storage that a construct maps, or only looks up.
#[derive(Clone, Copy, Debug)]
pub struct MapItem {
    /// Empty for a pointer whose pointee is to be found.
    pub span: Span,
    /// The start of the variable, or the value of the pointer, that `span` is a part of.
    pub base: usize,
    pub name: SourceString,
    pub modifiers: Modifiers,
    /// False if it only wants the device address: it then allocates, counts and copies nothing.
    pub is_mapped: bool,
    /// Holds its base.
    pub argument: Option<Argument>,
}

impl MapItem {
    pub(super) fn lookup(span: Span, base: usize) -> Self {
        let (name, modifiers) = (SourceString::NONE, Modifiers::empty());
        Self { span, base, name, modifiers, is_mapped: false, argument: None }
    }

    #[inline]
    pub fn needs_storage(&self) -> bool {
        self.is_mapped && !self.span.is_empty()
    }

    #[inline]
    pub fn copies_out(&self) -> bool {
        self.modifiers.contains(Modifiers::FROM) && !self.span.is_empty()
    }
}

/// When a pointer is attached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attaching {
    /// If the construct newly maps the pointer or its pointee, as OpenMP has it.
    IfNew,
    Always,
    /// Always, and the pointer gets storage if it has none. This is the encoding up to clang 21,
    /// whose kernels may read the pointer without anything else having mapped it.
    WithStorage,
}

#[derive(Clone, Copy, Debug)]
pub enum Pointee {
    /// An index into `Maps::items`.
    Item(usize),
    At(usize),
}

/// A pointer whose device copy is to point to device memory.
#[derive(Clone, Copy, Debug)]
pub struct Attach {
    /// Longer than a pointer for a Fortran descriptor, which starts with one.
    pub pointer: Span,
    /// The pointer's value on the host.
    pub value: usize,
    pub pointee: Pointee,
    pub when: Attaching,
}

/// A `private` or `firstprivate` aggregate.
#[derive(Clone, Copy, Debug)]
pub struct Private {
    pub span: Span,
    pub name: SourceString,
    pub is_initialized: bool,
    /// Holds its base.
    pub argument: Option<Argument>,
}

/// A pointer within a private copy, such as a lambda's capture, that is to be translated.
#[derive(Clone, Copy, Debug)]
pub struct Capture {
    pub private: usize,
    /// The pointer's address on the host.
    pub pointer: usize,
    pub item: usize,
}

/// One of the `Arguments`.
#[derive(Clone, Copy, Debug)]
pub struct Argument(NonZeroU16);

/// A kernel's arguments. They start as the host's values, and are translated in place.
#[derive(Debug)]
pub struct Arguments {
    /// The first is the zero that stands for a launch environment.
    words: Vec<usize>,
    /// The `firstprivate` pointers. Each keeps its value unless it points to an `indirect` function.
    pub pointers: Vec<Argument>,
}

impl Default for Arguments {
    fn default() -> Self {
        Self { words: vec![0], pointers: Vec::new() }
    }
}

impl Arguments {
    #[inline]
    pub(super) fn push(&mut self, word: usize) -> Argument {
        let index = NonZeroU16::new(self.words.len() as u16).expect("there are at most 65,535 list items");
        self.words.push(word);
        Argument(index)
    }

    #[inline]
    pub fn word(&mut self, argument: Argument) -> &mut usize {
        &mut self.words[usize::from(argument.0.get())]
    }

    #[inline]
    pub fn words(&self, convention: Convention) -> &[usize] {
        &self.words[usize::from(convention != Convention::EnvironmentFirst)..]
    }
}

/// The result of `use_device_ptr` or `use_device_addr`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Returned {
    pub slot: usize,
    pub item: usize,
    pub if_absent: usize,
    /// The program takes the result for a copy of this.
    pub descriptor: Option<Descriptor>,
}

/// A strided list item of `target update`.
#[derive(Clone, Debug)]
pub struct Section {
    /// Spans from the first byte to the last.
    pub item: MapItem,
    /// From host addresses to the same ones.
    pub shape: StridedCopy,
}

#[derive(Debug, Default)]
pub struct Maps {
    pub items: Vec<MapItem>,
    pub attaches: Vec<Attach>,
    /// Whether any of `attaches` is due even if the construct maps nothing new.
    pub attaches_regardless: bool,
    pub sections: Vec<Section>,
    pub privates: Vec<Private>,
    pub captures: Vec<Capture>,
    pub arguments: Arguments,
    pub(super) returned: Vec<Returned>,
}

impl Maps {
    /// With those of strided sections.
    pub fn all_items(&self) -> impl Iterator<Item = &MapItem> {
        self.items.iter().chain(self.sections.iter().map(|section| &section.item))
    }

    /// Whether the construct names or points to a byte of `span`.
    pub fn meets(&self, span: Span) -> bool {
        self.all_items().any(|item| span.contains(item.span.start) || item.span.contains(span.start))
    }

    /// Whether the construct has anything to do with the mapping table.
    #[inline]
    pub fn needs_table(&self) -> bool {
        !(self.items.is_empty() && self.attaches.is_empty())
    }

    /// Whether it has `use_device_ptr` or `use_device_addr`.
    #[inline]
    pub fn returns_addresses(&self) -> bool {
        !self.returned.is_empty()
    }

    #[inline]
    pub fn attach(&mut self, attach: Attach) {
        self.attaches_regardless |= attach.when != Attaching::IfNew;
        self.attaches.push(attach);
    }

    /// For `LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS`.
    #[cold]
    pub fn attach_always(&mut self) {
        for attach in self.attaches.iter_mut().filter(|attach| attach.when == Attaching::IfNew) {
            attach.when = Attaching::Always;
        }
        self.attaches_regardless = true;
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.items.clear();
        self.attaches.clear();
        self.attaches_regardless = false;
        self.sections.clear();
        self.privates.clear();
        self.captures.clear();
        self.arguments.words.truncate(1);
        self.arguments.pointers.clear();
        self.returned.clear();
    }
}
