//! The file that lists findings which the user has accepted. Each line has a kind, a variable and a place:
//!
//! ```text
//! stale-host-read  x  saxpy.c:25   # the old copy is read on purpose
//! ```

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::findings::{Finding, SourceLine};
use crate::kind::Kind;

const ANY: &str = "*";

/// `None` matches anything.
#[derive(Debug, PartialEq)]
struct Rule {
    kind: Option<Kind>,
    variable: Option<String>,
    file: Option<String>,
    line: Option<u32>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Suppressions(Vec<Rule>);

/// `grid%u` for `grid%u(1:n)`, with no spaces.
fn base_name(item: &str) -> String {
    let end = item.char_indices().find(|&(index, it)| index > 0 && "[(".contains(it));
    item[..end.map_or(item.len(), |(index, _)| index)].split_whitespace().collect()
}

impl Rule {
    fn parse(text: &str) -> Result<Self, String> {
        fn first_word(text: &str) -> (&str, &str) {
            text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
        }
        let given = |word: &str| (word != ANY && !word.is_empty()).then(|| word.to_owned());
        let (kind, rest) = first_word(text);
        let (variable, place) = first_word(rest);
        let find_kind = |name: String| {
            let found = Kind::all().find(|kind| kind.name().eq_ignore_ascii_case(&name));
            found.ok_or_else(|| format!("'{name}' is not a kind of finding, such as stale-host-read"))
        };
        let (file, line) = match place.rsplit_once(':').map(|(file, line)| (file.trim(), line.trim())) {
            Some((file, line)) => {
                (file, Some(line.parse().map_err(|_| format!("'{line}' is not the number of a line"))?))
            }
            None => (place, None),
        };
        let (kind, variable) = (given(kind).map(find_kind).transpose()?, given(&base_name(variable)));
        Ok(Self { kind, variable, file: given(file.trim_start_matches("./")), line })
    }

    fn matches(&self, finding: &Finding) -> bool {
        let is_at = |place: &SourceLine| {
            let is_in = |file| place.file.as_ref().is_some_and(|path| Path::new(path).ends_with(file));
            self.file.as_ref().is_none_or(is_in) && self.line.is_none_or(|line| line == place.line)
        };
        let is_about = |name: &String| {
            finding.variable.as_ref().is_some_and(|it| base_name(it).eq_ignore_ascii_case(name))
        };
        self.kind.is_none_or(|kind| kind.name() == finding.kind)
            && self.variable.as_ref().is_none_or(is_about)
            && (self.file.is_none() && self.line.is_none() || finding.places().any(|(_, place)| is_at(place)))
    }
}

impl Suppressions {
    /// An error names the file, and the line that is wrong.
    pub fn read(path: &Path) -> Result<Self, String> {
        let bytes = fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
        Self::parse(&String::from_utf8_lossy(&bytes)).map_err(|why| format!("{}:{why}", path.display()))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let lines = text.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or_default().trim());
        let rules = lines.zip(1..).filter(|(line, _)| !line.is_empty());
        let rules = rules.map(|(line, number)| Rule::parse(line).map_err(|why| format!("{number}: {why}")));
        rules.collect::<Result<_, _>>().map(Self)
    }

    pub fn covers(&self, finding: &Finding) -> bool {
        self.0.iter().any(|rule| rule.matches(finding))
    }

    /// Appends a line for the finding, unless the file covers it. Several ranks may share the file.
    pub fn append(path: &Path, finding: &Finding) -> io::Result<()> {
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        // A file system without locks may get a line twice.
        let _ = file.lock();
        let earlier = if file.metadata()?.is_file() { io::read_to_string(&file)? } else { String::new() };
        if Self::parse(&earlier).is_ok_and(|earlier| earlier.covers(finding)) {
            return Ok(());
        }
        let start = if earlier.is_empty() || earlier.ends_with('\n') { "" } else { "\n" };
        file.write_all(format!("{start}{}\n", line_for(finding)).as_bytes())
    }
}

fn line_for(finding: &Finding) -> String {
    let word = |text: Option<String>| text.filter(|it| !it.contains(['#', '\n', '\r'])).unwrap_or(ANY.into());
    let place = finding.places().next().map(|(_, SourceLine { file, line })| {
        let name = file.as_ref().and_then(|file| Some(Path::new(file).file_name()?.to_str()?.to_owned()));
        format!("{}:{line}", word(name))
    });
    format!("{} {} {}", finding.kind, word(finding.variable.as_deref().map(base_name)), word(place))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding() -> Finding {
        let place = |line| Some(SourceLine { file: Some("/my code/heat.c".into()), line });
        let (variable, message) = (Some("u[0:n + 1]".into()), String::new());
        Finding {
            variable,
            directive: place(7),
            access: place(9),
            ..Finding::new(Kind::Race, message, "".into())
        }
    }

    fn covers(text: &str) -> bool {
        Suppressions::parse(text).unwrap().covers(&finding())
    }

    #[test]
    fn each_given_part_must_match() {
        for text in
            ["race", "* u", "race u heat.c", "race * my code/heat.c:7", "* * *:9", &line_for(&finding())]
        {
            assert!(covers(text), "{text}");
        }
        for text in ["", "# race", "stale-host-read", "race v", "race u eat.c", "race u heat.c:8"] {
            assert!(!covers(text), "{text}");
        }
    }

    #[test]
    fn it_is_read_as_people_type_it() {
        assert!(covers("\u{feff}\r\n  RACE\tU[0:n]   ./heat.c : 7  # known\r\n\r\n"));
    }

    #[test]
    fn an_error_names_the_line() {
        assert!(Suppressions::parse("\r\nrice u").unwrap_err().starts_with("2: 'rice' is not a kind"));
        assert!(Suppressions::parse("race u heat.c:x").unwrap_err().starts_with("1: 'x' is not the number"));
    }
}
