//! The strings in which compilers say where a directive is and what a map names.

use std::ffi::{CStr, OsStr, c_char};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// libomp's `ident_t`.
#[repr(C)]
pub struct Ident {
    reserved: [i32; 4],
    source: *const c_char,
}

/// A compiler's string, unread. It lives at least as long as the construct that brought it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SourceString(usize);

impl SourceString {
    pub const NONE: Self = Self(0);

    /// # Safety
    /// `text` is null, or a C string that outlives every use of the result.
    #[inline]
    pub unsafe fn new(text: *const c_char) -> Self {
        Self(text as usize)
    }

    /// # Safety
    /// `ident` is null or valid, and its string outlives every use of the result.
    #[inline]
    pub unsafe fn of(ident: *const Ident) -> Self {
        // SAFETY: the caller's promise.
        unsafe { ident.as_ref().map_or(Self::NONE, |ident| Self::new(ident.source)) }
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0
    }

    fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: the promise made to `new`.
        (self.0 != 0).then(|| unsafe { CStr::from_ptr(self.0 as *const c_char) }.to_bytes())
    }

    fn read(self) -> Option<String> {
        self.bytes().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    /// A map's name, or for flang its file.
    fn first_field(&self) -> Option<&[u8]> {
        self.bytes()?.split(|&byte| byte == b';').nth(1)
    }

    /// Whether a map's string is flang's, which has them even without `-g`.
    pub fn is_from_flang(self) -> bool {
        self.first_field().is_some_and(is_fortran_file)
    }

    /// Whether a map's text has a step that can make it skip elements, as in `a[0:n:2]`.
    #[inline]
    pub fn has_step(self) -> bool {
        #[inline(never)]
        fn in_text(name: SourceString) -> bool {
            let colons =
                name.first_field().map_or(0, |text| text.iter().filter(|&&byte| byte == b':').count());
            colons > 1 && name.variable().is_some_and(|text| text.subscripts().iter().any(Subscript::skips))
        }
        self != Self::NONE && in_text(self)
    }

    /// Reads a directive's string. `None` if it was compiled without `-g`.
    pub fn place(self) -> Option<SourceLocation> {
        SourceLocation::parse(&self.read()?)
    }

    /// Reads a map's string. `None` if it was compiled without `-g`.
    pub fn variable(self) -> Option<Variable> {
        Variable::parse(&self.read()?)
    }

    /// Where a map's variable is declared.
    pub fn declaration(self) -> Option<SourceLocation> {
        let text = self.read()?;
        let ((both, line, column), _) = (fields(&text)?, Variable::parse(&text)?);
        let (first, second) = both.split_once(';')?;
        Some(SourceLocation {
            file: if has_file_first(first, second) { first } else { second }.into(),
            line,
            column,
            function: String::new(),
        })
    }
}

/// Splits `;first;second;line;column;;`. A file name may hold semicolons, so `second` is what is left.
fn fields(text: &str) -> Option<(&str, u32, u32)> {
    let (rest, column) = text.strip_prefix(';')?.strip_suffix(";;")?.rsplit_once(';')?;
    let (both, line) = rest.rsplit_once(';')?;
    Some((both, line.parse().ok()?, column.parse().unwrap_or(0)))
}

/// As flang has it. Other compilers put the name first.
fn has_file_first(first: &str, second: &str) -> bool {
    is_fortran_file(first.as_bytes()) && !second.contains(['.', '/'])
}

/// ifx writes `unit_$NAME` and `module_mp_name_`, and adds a word for each part of an allocatable.
fn from_ifx(name: &str) -> Option<String> {
    let whole = ["_data", "_dv", "_attach"].iter().find_map(|part| name.strip_suffix(part)).unwrap_or(name);
    let local = whole.rsplit_once("_$").map(|(_, local)| local.to_ascii_lowercase());
    local.or_else(|| Some(whole.split_once("_mp_")?.1.strip_suffix('_')?.into()))
}

fn is_fortran_file(name: &[u8]) -> bool {
    const EXTENSIONS: [&str; 8] = ["f", "for", "f77", "f90", "f95", "f03", "f08", "f18"];
    let extension = Path::new(OsStr::from_bytes(name)).extension();
    extension.is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// Where a directive is.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceLocation {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// May be empty.
    pub function: String,
}

impl SourceLocation {
    pub fn parse(text: &str) -> Option<Self> {
        // icx gives the end of a `target data` region after its start.
        let (both, line, column) = fields(text.find(";;;/").map_or(text, |end| &text[..end + 2]))?;
        let (file, function) = both.rsplit_once(';')?;
        // Intel's compilers put a folder before a path even if it is absolute.
        let file = file
            .find("//")
            .filter(|&at| at == 0 || is_fortran_file(file.as_bytes()))
            .map_or(file, |at| &file[at + 1..]);
        (file != "unknown").then(|| Self { file: file.into(), line, column, function: function.into() })
    }
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A list item, as the program spells it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variable(pub String);

impl Variable {
    pub fn parse(text: &str) -> Option<Self> {
        let (both, ..) = fields(text)?;
        let (first, second) = both.split_once(';')?;
        let is_c_file = !(second.is_empty() || is_fortran_file(second.as_bytes()));
        let name = if has_file_first(first, second) {
            second.into()
        } else {
            from_ifx(first).filter(|_| !is_c_file).unwrap_or_else(|| first.into())
        };
        (!name.is_empty() && name != "unknown").then_some(Self(name))
    }

    /// The trailing subscripts, last first.
    pub fn subscripts(&self) -> Vec<Subscript> {
        let mut subscripts = Vec::new();
        let (mut depth, mut subscript) = (0, String::new());
        for character in self.0.chars().rev() {
            match (character, depth) {
                (']', _) => depth += 1,
                (_, 0) => break,
                ('[', 1) => {
                    subscripts.push(Subscript::parse(&subscript));
                    depth = 0;
                    subscript.clear();
                }
                ('[', _) => {
                    depth -= 1;
                    subscript.insert(0, '_');
                }
                (_, 1) => subscript.insert(0, character),
                _ => {}
            }
        }
        subscripts
    }
}

/// `lower : length : step`. A part is `None` if it is not a literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subscript {
    length: Option<usize>,
    pub step: Option<usize>,
}

impl Subscript {
    fn parse(text: &str) -> Self {
        // Each `?` has a colon of its own, and `::` may be part of a name.
        let text = text.replace("::", "_");
        let mut parts = text.split(':').skip(1 + text.matches('?').count()).map(str::trim);
        let length = parts.next().map_or(Some(1), |length| length.parse().ok());
        Self {
            length,
            step: parts.next().filter(|step| !step.is_empty()).map_or(Some(1), |step| step.parse().ok()),
        }
    }

    fn skips(&self) -> bool {
        self.step != Some(1) && self.length != Some(1)
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}'", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_read_and_unknown_ones_are_not() {
        assert_eq!(SourceLocation::parse(";a;b.c;main;12;1;;").unwrap().to_string(), "a;b.c:12");
        assert_eq!(SourceLocation::parse(";//a.c;f;3;3;;;//a.c;f;9;9;;").unwrap().to_string(), "/a.c:3");
        for text in [";unknown;unknown;0;0;;", "", ";;;", ";a.c;main;x;1;;"] {
            assert_eq!(SourceLocation::parse(text), None, "{text}");
        }
    }

    #[test]
    fn names_are_read_from_each_compiler() {
        let name = |text| Variable::parse(text).map(|variable| variable.0);
        assert_eq!(name(";s.f;dir/a.c;3;7;;").as_deref(), Some("s.f"));
        assert_eq!(name(";/src/a.F90;grid;3;7;;").as_deref(), Some("grid"));
        assert_eq!(name(";p_$GRID_data;m.f90;10;35;;").as_deref(), Some("grid"));
        assert_eq!(name(";mesh_mp_my_data__dv;m.f90;10;35;;").as_deref(), Some("my_data"));
        assert_eq!(name(";unknown;unknown;0;0;;"), None);
    }

    #[test]
    fn literal_steps_are_read_from_a_section() {
        let subscripts = Variable("s.m[i[1]:2:3][0:n][1:2:k][4][c ? 1 : 2:ns::n][0:1:2]".into()).subscripts();
        let found: Vec<_> = subscripts.iter().rev().map(|it| (it.step, it.skips())).collect();
        let contiguous = (Some(1), false);
        assert_eq!(
            found,
            [(Some(3), true), contiguous, (None, true), contiguous, contiguous, (Some(2), false)]
        );
    }
}
