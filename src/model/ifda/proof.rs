//! The proof that no point beats a ratio. J(a) is above a floor just where a'Ma < 0, for M = W - B / floor.
//!
//! Take a smallest face that holds such a point. Every vector in its span with a'Ma < 0 has the face's signs or
//! their opposites, for otherwise a step along it from the point would reach a smaller face and stay negative.
//! So a face is grown only while M is positive definite on it. A negative pivot gives a vector, and only if that
//! has the right signs is the face a suspect.

use nalgebra::DMatrix;
use pulp::{Arch, Simd, WithSimd};

use super::form::Form;
use super::growth::{Faces, LANES, Lanes, Mask, rightly_signed};
use super::problem::{Problem, Signs};
use super::slots::Slots;
use super::tableau::{RIDGE, Tableau, pivots};

/// The signs of a face's first variables. The first is positive, as J(-a) = J(a); the next three tell the lanes apart.
const FIRST_SIGNS: [Lanes; 4] = [
    [1.0; LANES],
    [1.0, 1.0, 1.0, 1.0, -1.0, -1.0, -1.0, -1.0],
    [1.0, 1.0, -1.0, -1.0, 1.0, 1.0, -1.0, -1.0],
    [1.0, -1.0, 1.0, -1.0, 1.0, -1.0, 1.0, -1.0],
];

/// Exchanges the lanes that differ in one of the first signs.
fn flipped(mask: Mask, depth: usize) -> Mask {
    let (apart, positive) = [(0, 0xff), (4, 0x0f), (2, 0x33), (1, 0x55)][depth];
    (mask & positive) << apart | (mask & !positive) >> apart
}

/// Receives a suspect, and ends the proof with an error if it is guilty.
type Judge<'a, T> = dyn FnMut(Signs) -> Result<(), T> + 'a;

pub struct Proof<'a> {
    problem: &'a Problem,
    /// The signed variables. They join from the last to the first.
    order: Vec<usize>,
    /// The variables of any sign that start in the slots.
    held: Vec<usize>,
    slots: Slots<'a>,
    /// For each number of signed variables, the faces in hand or their ancestors.
    path: Vec<Faces>,
    spare: Vec<Lanes>,
}

impl<'a> Proof<'a> {
    /// Growth stops soonest if the variables join in the order of their `weights` in a good point.
    pub fn new(problem: &'a Problem, weights: &[f64]) -> Self {
        let mut order = problem.signed.clone();
        order.sort_by(|&a, &b| weights[a].abs().total_cmp(&weights[b].abs()));
        let held = pivots(&problem.constraints, &problem.unsigned_face());
        let slots = Slots::new(problem, held.clone());
        let size = |place: usize| slots.count + 2 * place;
        Self {
            problem,
            path: (0..=order.len()).rev().map(|place| Faces::new(size(place))).collect(),
            spare: vec![[0.0; LANES]; 2 * size(order.len())],
            slots,
            order,
            held,
        }
    }

    /// Shows each suspect to the `judge`. If the `form` is negative anywhere, it is on a suspect.
    pub fn each_suspect<T>(&mut self, form: Form, judge: &mut Judge<T>) -> Result<(), T> {
        match self.start(form) {
            Some(()) => Arch::new().dispatch(Root { proof: self, judge }),
            None => judge(self.problem.unsigned_face()),
        }
    }

    /// Factors M on the face without a signed variable, unless that is a suspect.
    fn start(&mut self, mut form: Form) -> Option<()> {
        let (problem @ Problem { constraints, .. }, size) = (self.problem, self.problem.size());
        if size > self.order.len() + self.held.len() {
            let tableau = Tableau::new(&form, &[form[0].clone(), DMatrix::zeros(size, 0)]);
            let factored = tableau.factored(&problem.unsigned_face(), constraints)?;
            let rows: Vec<&[f64]> = factored.whitened().collect();
            let kept = || self.held.iter().chain(&self.order).copied();
            for (a, b) in kept().flat_map(|a| kept().map(move |b| (a, b))) {
                form[0][(a, b)] -= rows.iter().map(|row| row[a] * row[b]).sum::<f64>();
            }
        }
        let signed = self.order.iter().flat_map(|&variable| [(variable, 1.0), (variable, -1.0)]);
        let held = self.held.iter().map(|&variable| (variable, 1.0));
        let coordinates: Vec<_> = (0..).zip(held).chain((self.slots.count..).zip(signed)).collect();
        for (at, &(row, (a, own))) in coordinates.iter().enumerate() {
            for &(column, (b, other)) in &coordinates[..=at] {
                let ridge = if a == b { RIDGE } else { 0.0 };
                self.path[0].set(row, column, form[0][(a, b)] + own * other * form[1][(a, b)] + ridge);
            }
        }
        Some(())
    }

    /// Grows the `open` faces at `depth` by any of the first `count` variables. Returns the lanes in which M is
    /// positive definite on all that results.
    fn grow<S: Simd, T>(
        &mut self,
        simd: S,
        depth: usize,
        count: usize,
        filling: usize,
        mut open: Mask,
        judge: &mut Judge<T>,
    ) -> Result<Mask, T> {
        // A face needs more variables than there are constraints. Where those lose rank on a smaller one, a face
        // with enough has the same span.
        let fewest = self.slots.count.saturating_sub(self.held.len() + depth);
        let mut definite = None;
        simd.vectorize(
            #[inline(always)]
            || {
                for place in (fewest..count).rev() {
                    let step = self.slots.step(filling, self.order[place]);
                    let mut sides = [0; 2];
                    for (side, sign) in sides.iter_mut().zip([1.0, -1.0]).take(if depth < 4 { 1 } else { 2 })
                    {
                        self.path[depth + 1].signs = FIRST_SIGNS.get(depth).copied().unwrap_or([sign; LANES]);
                        *side = self.join(simd, depth + 1, place, step, open, judge)?;
                    }
                    if depth < 4 {
                        sides[1] = flipped(sides[0], depth);
                    }
                    definite.get_or_insert(sides[0] & sides[1]);
                    // The faces without this variable are in the span of those with it.
                    open &= !(sides[0] | sides[1]);
                    if open == 0 {
                        break;
                    }
                }
                Ok(definite.unwrap_or(open))
            },
        )
    }

    /// Adds the variable at `place` to the `open` faces, with the signs set at `depth`, and grows them.
    /// Returns what [`Proof::grow`] does.
    #[inline(always)]
    fn join<S: Simd, T>(
        &mut self,
        simd: S,
        depth: usize,
        place: usize,
        step: usize,
        open: Mask,
        judge: &mut Judge<T>,
    ) -> Result<Mask, T> {
        let (steps, slots) = (&self.slots.steps, self.slots.count);
        let (ancestors, rest) = self.path.split_at_mut(depth);
        let faces = &mut rest[0];
        (faces.size, faces.step) = (slots + 2 * place, step);
        let definite =
            faces.extend(simd, &ancestors[depth - 1], &steps[step], open, place == 0, &mut self.spare);
        if definite != open {
            let suspects =
                rightly_signed(simd, &self.path[1..=depth], steps, open & !definite, &mut self.spare);
            if suspects != 0 {
                (0..LANES)
                    .filter(|lane| suspects >> lane & 1 == 1)
                    .try_for_each(|lane| judge(self.signs(depth, lane)))?;
            }
        }
        if place == 0 || definite == 0 {
            Ok(definite)
        } else {
            self.grow(simd, depth, place, steps[step].filling, definite, judge)
        }
    }

    fn signs(&self, depth: usize, lane: usize) -> Signs {
        let mut signs = self.problem.unsigned_face();
        for faces in &self.path[1..=depth] {
            signs[self.order[(faces.size - self.slots.count) / 2]] = faces.signs[lane] as i8;
        }
        signs
    }
}

struct Root<'a, 'b, 'c, T> {
    proof: &'b mut Proof<'a>,
    judge: &'b mut Judge<'c, T>,
}

impl<T> WithSimd for Root<'_, '_, '_, T> {
    type Output = Result<(), T>;

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        self.proof.grow(simd, 0, self.proof.order.len(), 0, Mask::MAX, self.judge).map(drop)
    }
}
