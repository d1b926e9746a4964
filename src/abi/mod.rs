//! What compilers emit, and what libomp offers. Differences between generations end here.

mod arrays;
mod decode;
mod decode_error;
mod descriptor;
mod fortran;
mod image;
mod kernel_args;
pub mod kernel_name;
pub mod libomp;
mod list_items;
mod map_type;
mod maps;
mod pointees;
mod source;
mod strided;

pub use arrays::{Columns, MapArrays};
pub use decode::{Decoder, Phase};
pub use descriptor::{BinaryDescriptor, Module, OffloadEntry, OffloadKind, Requirements};
pub use image::{Compiler, Image};
pub use kernel_args::{KernelArgs, KernelCall, Wait};
pub use list_items::ListItem;
pub use map_type::Modifiers;
pub use maps::{Arguments, Attach, Attaching, MapItem, Maps, Pointee, Section};
pub use source::{Ident, SourceLocation, SourceString, Variable};
