//! Streams a JSON object, so that a long profile takes no memory and a cut-off file gives what it holds.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Result, ensure};
use omptarget_reports::findings::Finding;
use omptarget_reports::summary::Line;
use serde::Deserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category;
use serde_json::{Map, Value, json};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Whether to read on.
pub type Flow = ControlFlow<()>;

pub enum Damage {
    CutOff,
    Invalid { line: usize },
}

impl Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CutOff => write!(f, "it is cut off"),
            Self::Invalid { line } => write!(f, "it is damaged at line {line}"),
        }
    }
}

/// All that was whole before any damage.
#[derive(Default)]
pub struct Document {
    /// The two arrays below are empty here.
    pub fields: Map<String, Value>,
    pub lines: Vec<Line>,
    pub findings: Vec<Finding>,
    pub damage: Option<Damage>,
}

impl Document {
    pub fn read<E: DeserializeOwned>(path: &Path, mut on_event: impl FnMut(E) -> Flow) -> Result<Self> {
        // Asked first, since opening a named pipe would wait for a writer.
        let kind = fs::metadata(path)?.file_type();
        ensure!(!kind.is_dir(), "it is a directory");
        ensure!(kind.is_file(), "it is not a regular file");
        let mut file = BufReader::with_capacity(64 << 10, File::open(path)?);
        ensure!(!file.fill_buf()?.is_empty(), "it is empty");
        if file.buffer().starts_with(BYTE_ORDER_MARK) {
            file.consume(BYTE_ORDER_MARK.len());
        }

        let (mut document, mut json) = (Self::default(), serde_json::Deserializer::from_reader(file));
        let fields = Fields { document: &mut document, on_event: &mut on_event };
        if let Err(error) = json.deserialize_map(fields).and_then(|()| json.end()) {
            document.damage = Some(match error.classify() {
                Category::Io => return Err(error.into()),
                Category::Eof => Damage::CutOff,
                Category::Syntax | Category::Data => Damage::Invalid { line: error.line() },
            });
        }
        Ok(document)
    }
}

struct Fields<'d, E> {
    document: &'d mut Document,
    on_event: &'d mut dyn FnMut(E) -> Flow,
}

impl<'de, E: DeserializeOwned> Visitor<'de> for Fields<'_, E> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Document { fields, lines, findings, .. } = self.document;
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "traceEvents" => map.next_value_seed(Each(&mut *self.on_event, PhantomData))?,
                "lines" => {
                    fields.insert(key, json!([]));
                    map.next_value_seed(append_to(lines))?;
                }
                "findings" => map.next_value_seed(append_to(findings))?,
                _ => drop(fields.insert(key, map.next_value()?)),
            }
        }
        Ok(())
    }
}

/// Hands over the elements of an array one by one.
struct Each<T, F>(F, PhantomData<T>);

fn append_to<T>(list: &mut Vec<T>) -> Each<T, impl FnMut(T) -> Flow> {
    let append = |element| {
        list.push(element);
        Flow::Continue(())
    };
    Each(append, PhantomData)
}

impl<'de, T: DeserializeOwned, F: FnMut(T) -> Flow> DeserializeSeed<'de> for Each<T, F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'de, T: DeserializeOwned, F: FnMut(T) -> Flow> Visitor<'de> for Each<T, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<(), A::Error> {
        while let Some(element) = array.next_element()? {
            if self.0(element).is_break() {
                return Err(de::Error::custom("the rest is not wanted"));
            }
        }
        Ok(())
    }
}
