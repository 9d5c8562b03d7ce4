//! How a model file holds an array of numbers: a short one as a list, and a long one as base64 of their little-endian
//! bytes, which is half the size and far quicker. Fields use it through `#[serde(with = "packed")]`.

use std::fmt;

use base64::display::Base64Display;
use base64::prelude::{BASE64_STANDARD, Engine};
use nalgebra::DMatrix;
use pulp::bytemuck::{Pod, cast_slice, cast_slice_mut};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_untagged::UntaggedEnumVisitor;

/// Up to so many numbers are listed.
const LISTED: usize = 2_500;
/// How many are encoded at a time. Base64 pads nothing in a multiple of three.
const PIECE: usize = 3 * 128;

/// Numbers, or a matrix as its numbers by column and its shape.
pub struct Packed<T>(pub T);

pub trait Number: Pod + Serialize {
    /// As it is read from a list.
    type Listed: DeserializeOwned;

    fn from_listed(listed: Self::Listed) -> Self;

    fn is_allowed(self) -> bool;
}

impl Number for f64 {
    type Listed = Self;

    fn from_listed(listed: Self) -> Self {
        listed
    }

    fn is_allowed(self) -> bool {
        self.is_finite()
    }
}

/// These may be missing: NaN in memory, and null in a list.
impl Number for f32 {
    type Listed = Option<Self>;

    fn from_listed(listed: Option<Self>) -> Self {
        listed.unwrap_or(Self::NAN)
    }

    fn is_allowed(self) -> bool {
        !self.is_infinite()
    }
}

/// Turns the bytes of numbers from this machine's order to a file's, or back.
fn little_endian<N: Number>(numbers: &mut [N]) {
    if cfg!(target_endian = "big") {
        cast_slice_mut::<N, u8>(numbers).chunks_mut(size_of::<N>()).for_each(<[u8]>::reverse);
    }
}

pub fn serialize<'a, T, S: Serializer>(numbers: &'a T, serializer: S) -> Result<S::Ok, S::Error>
where
    Packed<&'a T>: Serialize,
{
    Packed(numbers).serialize(serializer)
}

pub fn deserialize<'de, T, D: Deserializer<'de>>(reader: D) -> Result<T, D::Error>
where
    Packed<T>: Deserialize<'de>,
{
    Packed::deserialize(reader).map(|Packed(numbers)| numbers)
}

impl<N: Number> fmt::Display for Packed<&Vec<N>> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.chunks(PIECE).try_for_each(|piece| {
            let mut piece = piece.to_vec();
            little_endian(&mut piece);
            Base64Display::new(cast_slice(&piece), &BASE64_STANDARD).fmt(f)
        })
    }
}

impl<N: Number> Serialize for Packed<&Vec<N>> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.len() > LISTED { serializer.collect_str(self) } else { self.0.serialize(serializer) }
    }
}

impl Serialize for Packed<&DMatrix<f64>> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (Packed(self.0.data.as_vec()), self.0.nrows(), self.0.ncols()).serialize(serializer)
    }
}

/// `None` unless the text is whole numbers that are allowed.
fn unpacked<N: Number>(text: &str) -> Option<Vec<N>> {
    let mut numbers = vec![N::zeroed(); text.len() * 3 / 4 / size_of::<N>()];
    let bytes = BASE64_STANDARD.decode_slice(text, cast_slice_mut(&mut numbers)).ok()?;
    little_endian(&mut numbers);
    (bytes == size_of_val(&*numbers) && numbers.iter().all(|number| number.is_allowed())).then_some(numbers)
}

impl<'de, N: Number> Deserialize<'de> for Packed<Vec<N>> {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .seq(|list| Ok(list.deserialize::<Vec<_>>()?.into_iter().map(N::from_listed).collect()))
            .string(|text| {
                unpacked(text).ok_or_else(|| Error::custom("some numbers are not finite, or are cut short"))
            })
            .deserialize(reader)
            .map(Self)
    }
}

impl<'de> Deserialize<'de> for Packed<DMatrix<f64>> {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        let (Packed(numbers), rows, columns) = <(Packed<Vec<f64>>, usize, usize)>::deserialize(reader)?;
        match rows.checked_mul(columns) == Some(numbers.len()) {
            true => Ok(Self(DMatrix::from_vec(rows, columns, numbers))),
            false => Err(Error::custom("a matrix does not have the numbers for its shape")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_str, from_value, json, to_string};

    use super::*;

    #[test]
    fn every_bit_comes_back_whatever_the_length() {
        for count in [0, 1, LISTED, LISTED + 1, LISTED + 2, LISTED + 3, 30 * PIECE] {
            let matrix =
                DMatrix::from_fn(1, count, |_, at| -(at as f64).sin() * 10f64.powi(at as i32 % 620 - 320));
            let text = to_string(&Packed(&matrix)).unwrap();
            assert_eq!(text.contains('"'), count > LISTED);
            let Packed(read): Packed<DMatrix<f64>> = from_str(&text).unwrap();
            assert_eq!(read.map(f64::to_bits), matrix.map(f64::to_bits));
        }
    }

    #[test]
    fn missing_coordinates_come_back_in_either_form() {
        for count in [7, LISTED + 1, LISTED + 2, LISTED + 3] {
            let numbers = Vec::from_fn(count, |at| if at % 5 == 0 { f32::NAN } else { (at as f32).sqrt() });
            let Packed(read): Packed<Vec<f32>> = from_str(&to_string(&Packed(&numbers)).unwrap()).unwrap();
            assert_eq!(cast_slice::<_, u32>(&read), cast_slice::<_, u32>(&numbers));
        }
    }

    /// The text is Python's `b64encode(struct.pack("<2d", 1, -2.5))`.
    #[test]
    fn only_whole_finite_numbers_of_the_right_shape_are_read() {
        let read = |numbers: &str, rows: usize| {
            from_value(json!([numbers, rows, 2])).ok().map(|Packed::<DMatrix<f64>>(matrix)| matrix)
        };
        let text = "AAAAAAAA8D8AAAAAAAAEwA==";
        assert_eq!(read(text, 1).unwrap().as_slice(), [1.0, -2.5]);
        for (numbers, rows) in
            [(text, 2), (text, usize::MAX), (&text[..20], 1), (&text.replace("8D8", "8H8"), 1), ("é", 0)]
        {
            assert_eq!(read(numbers, rows), None);
        }
    }
}
