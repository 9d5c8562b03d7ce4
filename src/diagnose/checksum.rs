//! A checksum of what some JSON says, so that indenting it or reordering its keys does no harm. It is found as the
//! text is read, since a tree of the values would take ten times the memory of a model.

use std::collections::BTreeMap;
use std::{fmt, io};

use crc32fast::Hasher;
use serde::Serialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// The deepest tree has fewer than half as many levels.
const DEPTH: usize = 400;

/// Fails on deeper nesting than a model has, so what passes can be read without a limit.
pub fn checksum(json: &str) -> serde_json::Result<u32> {
    let (mut hasher, mut reader) = (Hasher::new(), serde_json::Deserializer::from_str(json));
    reader.disable_recursion_limit();
    Digest { hasher: &mut hasher, depth: 0 }.deserialize(&mut reader)?;
    Ok(hasher.finalize())
}

struct Digest<'a> {
    hasher: &'a mut Hasher,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Digest<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        if self.depth > DEPTH {
            return Err(D::Error::custom("it is nested too deeply"));
        }
        reader.deserialize_any(Digest { hasher: self.hasher, depth: self.depth + 1 })?;
        self.hasher.update(b";");
        Ok(())
    }
}

impl io::Write for Digest<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Digest<'_> {
    fn spelt<E: Error>(self, value: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(self, &value).map_err(E::custom)
    }
}

impl<'de> Visitor<'de> for Digest<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.hasher.update(&(number + 0.0).to_le_bytes());
        Ok(())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<(), E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<(), E> {
        self.visit_f64(number as f64)
    }

    fn visit_bool<E: Error>(self, truth: bool) -> Result<(), E> {
        self.spelt(truth)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.spelt(text)
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.spelt(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Digest { hasher: self.hasher, depth: self.depth })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut sorted = BTreeMap::new();
        while let Some(key) = entries.next_key::<String>()? {
            let mut hasher = Hasher::new();
            hasher.update(key.as_bytes());
            entries.next_value_seed(Digest { hasher: &mut hasher, depth: self.depth })?;
            sorted.insert(key, hasher);
        }
        sorted.values().for_each(|entry| self.hasher.combine(entry));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_meaning_counts() {
        let said = [&b"a"[..], &1f64.to_le_bytes(), b";null;;b\"x\";;"].concat();
        for json in [r#"{"a":[1,null],"b":"x"}"#, r#"{ "b": "\u0078", "a": [1.0, null] }"#] {
            assert_eq!(checksum(json).unwrap(), crc32fast::hash(&said));
        }
        assert!(checksum(&"[".repeat(100_000)).unwrap_err().to_string().contains("too deeply"));
    }
}
