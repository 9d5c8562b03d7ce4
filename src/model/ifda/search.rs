//! Two ways to the maximum: a search over sign patterns, and branch and bound, which proves it.

use nalgebra::DVector;
use rand::RngExt;
use rayon::prelude::*;

use super::face::Floor;
use super::problem::{Point, Problem, Signs};
use crate::base::{Job, Result};

/// Below any ratio, so that no face is passed over.
const NO_FLOOR: f64 = -1.0;

impl Problem {
    /// From a point of a face, moves toward the face's top eigenvector. J rises all the way; where a
    /// coordinate reaches zero it stays there, and the move goes on in that smaller face.
    fn climb(&self, mut a: DVector<f64>, mut signs: Signs) -> Point {
        while let Some(mut top) = self.top(&signs, NO_FLOOR).map(|top| top.vector) {
            if self.within_on(&signs, &a).dot(&top) < 0.0 {
                top.neg_mut();
            }
            let crossing = self.signed.iter().filter(|&&at| top[at] * f64::from(signs[at]) < 0.0);
            let first =
                crossing.map(|&at| (a[at] / (a[at] - top[at]), at)).min_by(|a, b| a.0.total_cmp(&b.0));
            let Some((step, at)) = first else { return self.point(top) };
            a.axpy(step, &top, 1.0 - step);
            (a[at], signs[at]) = (0.0, 0);
        }
        self.point(a)
    }

    /// Climbs from a face's top eigenvector, which is feasible whatever its signs.
    fn climb_from(&self, signs: &Signs, floor: f64) -> Option<Point> {
        let top = self.top(signs, floor)?.vector;
        let own = self.signs_of(&top);
        Some(if self.lies_on(&top, signs) { self.point(top) } else { self.climb(top, own) })
    }

    /// Changes one sign at a time for as long as that helps. Unless `thorough`, only zeros change.
    fn polish(&self, mut best: Point, thorough: bool, job: &Job) -> Result<Point> {
        let moves: Vec<(usize, i8)> = self.signed.iter().flat_map(|&at| [(at, 1), (at, -1)]).collect();
        let mut unhelpful = 0;
        for &(at, sign) in moves.iter().cycle().take(20 * moves.len()) {
            job.check()?;
            let (mut signs, before) = (self.signs_of(&best.vector), best.ratio);
            let old = std::mem::replace(&mut signs[at], sign);
            if old == 0 {
                best = best.clone().or_better(self.climb(best.vector, signs.clone()));
            }
            if thorough && old != sign {
                best = self.climb_from(&signs, best.ratio).into_iter().fold(best, Point::or_better);
            }
            unhelpful = if best.ratio > before * (1.0 + 1e-10) { 0 } else { unhelpful + 1 };
            if unhelpful >= moves.len() {
                break;
            }
        }
        Ok(best)
    }

    /// The best local maximum from several starts, the same every time; `None` if nothing is feasible.
    /// A `quick` search serves inner cross-validation and as the first bound of a proof.
    pub fn search(&self, quick: bool, job: &Job) -> Result<Option<Point>> {
        let small = self.signed.len() <= 24;
        let (starts, polished) = match self.signed.len() {
            0 | 1 => (1, 0),
            _ if quick => (4, 1),
            _ if small => (200, 8),
            count => ((1200 / count).max(4), 2),
        };
        let start = |number: usize| {
            let mut random = job.with_seed(1).random("signs", number as u64);
            let mut signs = vec![1; self.size()];
            // Under constraints, the maximum often lies on a small face that no larger one climbs to.
            let zeros = if quick { 0.0 } else { (number % 4) as f64 * 0.2 };
            for &at in self.signed.iter().filter(|_| number > 0) {
                signs[at] = i8::from(!random.random_bool(zeros)) * if random.random() { 1 } else { -1 };
            }
            job.check().map(|()| self.climb_from(&signs, NO_FLOOR))
        };
        let found: Vec<Option<Point>> = (0..starts).into_par_iter().map(start).collect::<Result<_>>()?;
        let mut found: Vec<Point> = found.into_iter().flatten().collect();
        found.sort_by(|a, b| b.ratio.total_cmp(&a.ratio));
        found.dedup_by(|a, b| (a.ratio - b.ratio).abs() <= 1e-10 * b.ratio);
        let improved =
            found.par_iter().take(polished).map(|point| self.polish(point.clone(), small && !quick, job));
        Ok(improved.collect::<Result<Vec<_>>>()?.into_iter().chain(found).reduce(Point::or_better))
    }

    /// The global maximum, by branch and bound from a known point. Faces are taken by their number of
    /// zeros, and one is examined only if every face that it borders is still open.
    pub fn prove(&self, mut best: Point, job: &Job) -> Result<Point> {
        let count = self.signed.len();
        // A face is the bits of its non-zero and of its negative signs; its mirror image is left out.
        let upright = |(support, negative): (u32, u32)| match negative & support & support.wrapping_neg() {
            0 => (support, negative & support),
            _ => (support, !negative & support),
        };
        let mut faces: Vec<(u32, u32)> =
            (0..(1u32 << count) / 2).map(|negative| ((1 << count) - 1, negative << 1)).collect();
        // Read as digits in base 3, the two sets of bits add up to a number for each face.
        let mut ternary = vec![0; 1 << count];
        (1..ternary.len()).for_each(|bits| ternary[bits] = 3 * ternary[bits >> 1] + (bits & 1));
        let mut open_neighbours = vec![0u8; 3usize.pow(count as u32)];
        for zeros in 1..=count {
            let mut open = Vec::new();
            for batch in faces.chunks(1024) {
                job.check()?;
                let floor = Floor::new(self, best.ratio * (1.0 + 1e-11));
                let examine = |&(support, negative): &(u32, u32)| {
                    let mut signs = vec![1; self.size()];
                    for (bit, &at) in self.signed.iter().enumerate() {
                        signs[at] = (support >> bit & 1) as i8 - 2 * (negative >> bit & 1) as i8;
                    }
                    let top = self.top(&signs, floor.ratio)?;
                    let is_settled = self.lies_on(&top.vector, &signs);
                    (is_settled || !floor.closes(&signs, &top)).then_some((
                        is_settled,
                        top,
                        (support, negative),
                    ))
                };
                let found: Vec<_> = batch.par_iter().with_min_len(16).filter_map(examine).collect();
                for (place, (is_settled, top, face)) in found.into_iter().enumerate() {
                    open.extend((!is_settled).then_some((top.bound, face)));
                    // A vector that leaves its face is feasible too, and trying some tightens the floor early.
                    if is_settled || place % 64 == 0 {
                        best = best.or_better(self.point(top.vector));
                    }
                }
            }
            faces.clear();
            for (_, (support, negative)) in
                open.into_iter().filter(|face| face.0 > best.ratio * (1.0 + 1e-11))
            {
                for bit in (0..count).filter(|bit| support >> bit & 1 == 1) {
                    let face = upright((support & !(1 << bit), negative));
                    let open = &mut open_neighbours[ternary[face.0 as usize] + ternary[face.1 as usize]];
                    *open += 1;
                    faces.extend((usize::from(*open) == 2 * zeros).then_some(face));
                }
            }
        }
        Ok(best)
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::base::Random;

    fn problem(size: usize, classes: usize, random: &mut Random) -> Problem {
        let mut normal =
            |columns: usize| DMatrix::<f64>::from_fn(size, columns, |_, _| random.sample(StandardNormal));
        let within = [0.7, 0.3]
            .map(|share| (share, normal(size + 5)))
            .map(|(share, x)| &x * x.transpose() * (share / size as f64));
        Problem::new([normal(classes), normal(classes) * 0.7], within, (0..size).collect())
    }

    /// Visits each direction of some random problems, with its proved maximum.
    fn each_direction(
        problems: u64,
        sizes: std::ops::RangeInclusive<usize>,
        mut visit: impl FnMut(&Problem, &Point, &mut Random),
    ) {
        let job = Job::default();
        for number in 0..problems {
            let mut random = job.random("test", number);
            let (size, directions) = (random.random_range(sizes.clone()), random.random_range(1..=4));
            let mut problem = problem(size, directions, &mut random);
            for _ in 0..directions.min(size) {
                // A poor start leaves the finding to the proof.
                let start = problem.point(problem.top(&vec![1; size], NO_FLOOR).unwrap().vector);
                let best = problem.prove(start, &job).unwrap();
                visit(&problem, &best, &mut random);
                problem.constraints.push(&problem.within[0] * best.vector);
            }
        }
    }

    #[test]
    fn the_search_finds_the_proved_maximum() {
        let (mut problems, mut missed) = (0, 0);
        each_direction(300, 2..=10, |problem, best, _| {
            problems += usize::from(problem.constraints.is_empty());
            let found = problem.search(false, &Job::default()).unwrap().unwrap().ratio;
            assert!(found <= best.ratio * (1.0 + 1e-9), "the search beat the proof");
            missed += usize::from(found < best.ratio * (1.0 - 1e-9));
        });
        assert!(100 * missed <= problems, "missed a direction {missed} times in {problems} problems");
    }

    #[test]
    fn the_proved_maximum_is_feasible_and_no_feasible_vector_beats_it() {
        each_direction(60, 2..=6, |problem, best, random| {
            assert!(problem.constraints.iter().all(|constraint| constraint.dot(&best.vector).abs() < 1e-9));
            let basis = (!problem.constraints.is_empty())
                .then(|| DMatrix::from_columns(&problem.constraints).qr().q());
            for _ in 0..300 {
                let mut a =
                    DVector::from_fn(problem.size(), |_, _| random.sample::<f64, _>(StandardNormal).powi(3));
                basis.iter().for_each(|basis| a -= basis * basis.tr_mul(&a));
                assert!(problem.point(a).ratio <= best.ratio * (1.0 + 1e-9));
            }
        });
    }

    #[test]
    fn a_floor_closes_most_faces_but_none_that_holds_a_better_point() {
        let (mut open, mut closed) = (0, 0);
        each_direction(150, 2..=8, |problem, best, random| {
            let [above, below] = [1e-9, -1e-7].map(|margin| Floor::new(problem, best.ratio * (1.0 + margin)));
            for _ in 0..10 {
                let any: Signs = (0..problem.size()).map(|_| if random.random() { 1 } else { -1 }).collect();
                if let Some(top) = problem.top(&any, above.ratio) {
                    *if above.closes(&any, &top) { &mut closed } else { &mut open } += 1;
                }
                let own = problem.signs_of(&best.vector).into_iter().zip(any);
                let holding = own.map(|(own, any)| if own == 0 { any } else { own }).collect();
                assert!(!below.closes(&holding, &problem.top(&holding, below.ratio).unwrap()));
            }
        });
        assert!(closed > 2 * open, "{closed} closed, {open} open");
    }

    #[test]
    fn the_proof_agrees_with_trying_every_face() {
        each_direction(40, 2..=6, |problem, best, _| {
            let face = |number: usize| {
                (0..problem.size()).map(|at| (number / 3usize.pow(at as u32) % 3) as i8 - 1).collect()
            };
            let tops = (0..3usize.pow(problem.size() as u32))
                .filter_map(|number| problem.top(&face(number), NO_FLOOR));
            let most = tops.map(|top| problem.point(top.vector).ratio).fold(0.0, f64::max);
            assert!((most / best.ratio - 1.0).abs() < 1e-9);
        });
    }
}
