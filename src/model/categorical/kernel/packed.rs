//! Rows as bits, so that counting agreements is counting common bits.

use std::ops::{AddAssign, Mul, Range};

use super::Cells;

/// Up to so many signatures, each is counted by vector instructions.
const FEW_SIGNATURES: usize = 128;

/// A variable has a bit for each level; or just one, if it is binary and no cell lacks it.
pub struct Packed {
    /// For each count in a signature, the bytes of its variables and how many values it can take. The counts are the
    /// agreements among the variables of each number of levels and, if any value is missing, the variables present.
    digits: Vec<(Range<usize>, usize)>,
    first_bits: Vec<usize>,
    first_presence: Option<usize>,
    /// For each class, byte by byte, its cells.
    classes: Vec<Vec<u8>>,
}

/// A row's bits, and those that count where a cell has the same.
pub struct Bits {
    values: Vec<u8>,
    counted: Vec<u8>,
}

/// Room to work in.
#[derive(Default)]
pub struct Room {
    common: Vec<u8>,
    few: Vec<u8>,
    many: Vec<u32>,
    /// How many cases have each signature.
    pub tally: Vec<u32>,
}

impl Packed {
    pub fn new(cells: &Cells) -> Self {
        let ((sizes, radices), incomplete) = (cells.signature(), cells.are_incomplete());
        let (mut bytes, mut first_bits, mut bit) = (Vec::new(), vec![0; cells.levels.len()], 0usize);
        for &size in &sizes {
            let start = bit / 8;
            for (first, _) in first_bits.iter_mut().zip(&cells.levels).filter(|(_, levels)| **levels == size)
            {
                *first = bit;
                bit += if size == 2 && !incomplete { 1 } else { size };
            }
            bit = bit.next_multiple_of(8);
            bytes.push(start..bit / 8);
        }
        bytes.push(bit / 8..(bit + cells.levels.len()).div_ceil(8));
        let digits = bytes.into_iter().zip(radices).collect();
        let mut packed =
            Self { digits, first_bits, first_presence: incomplete.then_some(bit), classes: Vec::new() };
        let by_byte = |members: &Vec<(u32, u32)>| {
            let mut bytes = vec![0; members.len() * packed.width()];
            // A variable at a time, no write waits for the last. A few members at a time stay in the cache.
            for (start, some) in (0..).step_by(256).zip(members.chunks(256)) {
                let rows: Vec<&[u16]> = some.iter().map(|member| cells.row(member.0)).collect();
                for (variable, &levels) in cells.levels.iter().enumerate() {
                    for (at, row) in (start..).zip(&rows) {
                        let set =
                            |bit: usize, value: u8| bytes[bit / 8 * members.len() + at] |= value << (bit % 8);
                        packed.each_bit(variable, row[variable], levels, set);
                    }
                }
            }
            bytes
        };
        packed.classes = cells.members.iter().map(by_byte).collect();
        packed
    }

    fn width(&self) -> usize {
        self.digits.last().map_or(0, |digit| digit.0.end)
    }

    pub fn no_bits(&self) -> Bits {
        Bits { values: vec![0; self.width()], counted: vec![0; self.width()] }
    }

    pub fn pack(&self, codes: &[u16], levels: &[usize], Bits { values, counted }: &mut Bits) {
        values.fill(0);
        counted.fill(0);
        for (variable, (&code, &levels)) in codes.iter().zip(levels).enumerate() {
            self.each_bit(variable, code, levels, |bit, value| {
                values[bit / 8] |= value << (bit % 8);
                counted[bit / 8] |= 1 << (bit % 8);
            });
        }
    }

    /// Shows `set` each bit that counts where a variable has this code, and its value.
    #[inline(always)]
    fn each_bit(&self, variable: usize, code: u16, levels: usize, mut set: impl FnMut(usize, u8)) {
        match (self.first_presence, levels) {
            _ if usize::from(code) == levels => return,
            (None, 2) => set(self.first_bits[variable], code as u8),
            _ => set(self.first_bits[variable] + usize::from(code), 1),
        }
        self.first_presence.inspect(|first| set(first + variable, 1));
    }

    /// Writes the signature of each of a class's `size` cells.
    #[inline(always)]
    fn signatures<K>(&self, class: usize, size: usize, query: &Bits, common: &mut Vec<u8>, keys: &mut Vec<K>)
    where
        K: Copy + From<u8> + TryFrom<usize> + AddAssign + Mul<Output = K>,
    {
        keys.clear();
        keys.resize(size, 0.into());
        common.resize(size, 0);
        let mut stride = 1;
        for (bytes, radix) in &self.digits {
            let (unit, mut held) = (K::try_from(stride).unwrap_or(0.into()), 0);
            let mut bytes = bytes.clone().filter(|&byte| query.counted[byte] != 0).peekable();
            while let Some(byte) = bytes.next() {
                let (value, counted, kept) =
                    (!query.values[byte], query.counted[byte], if held > 0 { u8::MAX } else { 0 });
                for (count, cell) in common.iter_mut().zip(&self.classes[class][byte * size..]) {
                    *count = (*count & kept) + ((cell ^ value) & counted).count_ones() as u8;
                }
                held += 1;
                // One more could overflow a byte.
                if held == u8::MAX / 8 || bytes.peek().is_none() {
                    keys.iter_mut().zip(&*common).for_each(|(key, &count)| *key += K::from(count) * unit);
                    held = 0;
                }
            }
            stride *= radix;
        }
    }

    /// Tallies the signatures of a class's `members`, but for the one to `skip`. `repeated` are those with more
    /// than one case.
    #[inline(always)]
    pub fn tally(
        &self,
        class: usize,
        members: &[(u32, u32)],
        repeated: &[usize],
        skip: Option<usize>,
        query: &Bits,
        room: &mut Room,
    ) {
        let (Room { common, few, many, tally }, signatures) =
            (room, self.digits.iter().map(|digit| digit.1).product());
        tally.clear();
        tally.resize(signatures, 0);
        if signatures <= FEW_SIGNATURES {
            self.signatures(class, members.len(), query, common, few);
            count_bytes(few, tally);
        } else {
            self.signatures(class, members.len(), query, common, many);
            many.iter().for_each(|&key| tally[key as usize] += 1);
        }
        let key = |at: usize| if signatures <= FEW_SIGNATURES { few[at].into() } else { many[at] as usize };
        repeated.iter().for_each(|&at| tally[key(at)] += members[at].1 - 1);
        skip.inspect(|&at| tally[key(at)] -= members[at].1);
    }
}

/// Adds up how often each value occurs. A vector pass for each beats one increment for each byte.
#[inline(always)]
fn count_bytes(bytes: &mut Vec<u8>, tally: &mut [u32]) {
    const WIDTH: usize = 64;
    const AT_ONCE: usize = 4;
    let (mut low, mut high) = (u8::MAX, 0);
    for &byte in &*bytes {
        (low, high) = (low.min(byte), high.max(byte));
    }
    bytes.resize(bytes.len().next_multiple_of(WIDTH), u8::MAX);
    for rows in bytes.as_chunks::<WIDTH>().0.chunks(u8::MAX.into()) {
        for first in (low..=high).step_by(AT_ONCE) {
            let mut counts = [[0u8; WIDTH]; AT_ONCE];
            for row in rows {
                for (key, counts) in (first..).zip(&mut counts) {
                    for lane in 0..WIDTH {
                        counts[lane] += u8::from(row[lane] == key);
                    }
                }
            }
            for (total, counts) in tally[first.into()..].iter_mut().zip(&std::hint::black_box(counts)) {
                *total += counts.iter().map(|&count| u32::from(count)).sum::<u32>();
            }
        }
    }
}
