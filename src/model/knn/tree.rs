//! The training points in compact blocks, at the leaves of a k-d tree.

use std::ops::Range;

use super::Space;
use super::block::Block;
use super::lanes::{LANES, STEPS};
use super::points::{Bounds, Points, first_half};

/// So few points are not worth dividing into blocks.
const FEW: usize = LANES * STEPS;

/// The size of a block among so many points.
pub fn block_size(points: usize) -> usize {
    if points <= FEW { FEW } else { 256 }
}

pub struct Node {
    /// Where its points lie on each axis. A lone block is never passed over, and has none.
    pub bounds: Vec<Bounds>,
    pub content: Content,
}

pub enum Content {
    Block(Block),
    Halves(Box<[Node; 2]>),
}

impl Node {
    pub fn new(space: &Space, all: &Points, points: Range<usize>) -> Self {
        let block = block_size(all.count);
        if points.len() <= block {
            let bounds =
                if points.len() < all.count { all.bounds(space, points.clone()) } else { Vec::new() };
            return Self { bounds, content: Content::Block(Block::new(space, all, points)) };
        }
        let middle = points.start + first_half(points.len(), block);
        let (first, second) = rayon::join(
            || Self::new(space, all, points.start..middle),
            || Self::new(space, all, middle..points.end),
        );
        let bounds =
            first.bounds.iter().zip(&second.bounds).map(|(first, second)| first.with(second)).collect();
        Self { bounds, content: Content::Halves(Box::new([first, second])) }
    }
}
