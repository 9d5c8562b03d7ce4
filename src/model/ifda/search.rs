//! The way to the maximum: a search over sign patterns, which goes on until there is a proof.

use nalgebra::DVector;
use rand::RngExt;
use rayon::prelude::*;

use super::problem::{Point, Problem, Signs};
use super::proof::Proof;
use crate::base::{Job, Result};

/// Below any ratio, so that no face is passed over.
const NO_FLOOR: f64 = -1.0;

impl Problem {
    /// From a point of a face, moves toward the face's top eigenvector. J rises all the way; where a
    /// coordinate reaches zero it stays there, and the move goes on in that smaller face.
    fn climb(&self, mut a: DVector<f64>, mut signs: Signs) -> Point {
        while let Some(mut top) = self.top(&signs, NO_FLOOR) {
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
        let top = self.top(signs, floor)?;
        let own = self.signs_of(&top);
        Some(if self.lies_on(&top, signs) { self.point(top) } else { self.climb(top, own) })
    }

    /// Changes one sign at a time for as long as that helps. Unless `thorough`, only zeros change.
    fn polish(&self, mut best: Point, thorough: bool, job: &Job) -> Result<Point> {
        let moves: Vec<(usize, i8)> = self.signed.iter().flat_map(|&at| [(at, 1), (at, -1)]).collect();
        let (mut unhelpful, mut descents) = (0, None);
        for &(at, sign) in moves.iter().cycle().take(20 * moves.len()) {
            job.check()?;
            let (mut signs, before) = (self.signs_of(&best.vector), best.ratio);
            let old = std::mem::replace(&mut signs[at], sign);
            let falls = |descents: &Vec<[bool; 2]>| descents[at][usize::from(sign > 0)];
            if old == 0 && !descents.get_or_insert_with(|| self.descents(&best)).as_ref().is_some_and(falls) {
                best = best.clone().or_better(self.climb(best.vector, signs.clone()));
            }
            if thorough && old != sign {
                best = self.climb_from(&signs, best.ratio).into_iter().fold(best, Point::or_better);
            }
            descents.take_if(|_| best.ratio != before);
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

    /// The global maximum, from a known point.
    pub fn prove(&self, mut best: Point, job: &Job) -> Result<Point> {
        let mut proof = Proof::new(self, best.vector.as_slice());
        let scale: f64 = self.between.iter().map(|factor| factor.norm_squared()).sum();
        let mut margin = 1e-11;
        while margin < 1.0 {
            let floor = best.ratio + margin * (best.ratio + 1e-4 * scale) + f64::MIN_POSITIVE;
            let form = self.form(floor);
            let better = |signs| self.climb_from(&signs, best.ratio).filter(|found| found.beats(&best));
            // An innocent suspect of the lowered form shows nothing, so that proof ends with its first.
            let lowered = self.lowered(&form, &best.vector);
            let mut outcome =
                lowered.map_or(Err(None), |form| proof.each_suspect(form, &mut |signs| Err(better(signs))));
            let mut is_clear = true;
            if let Err(None) = outcome {
                outcome = proof.each_suspect(form, &mut |signs| {
                    is_clear = false;
                    better(signs).map_or(Ok(()), |better| Err(Some(better)))
                });
            }
            job.check()?;
            match outcome {
                Err(Some(better)) => best = self.polish(better, false, job)?,
                _ if is_clear => break,
                // Rounding made the suspects, and they may hide a real one.
                _ => margin *= 10.0,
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
                let start = problem.point(problem.top(&vec![1; size], NO_FLOOR).unwrap());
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
    fn the_lowered_form_is_nowhere_higher_and_has_no_kink_at_the_maximum() {
        let mut checked = 0;
        each_direction(100, 4..=7, |problem, best, random| {
            let (form, size) = (problem.form(best.ratio), problem.size());
            let Some(lower) = problem.lowered(&form, &best.vector) else { return };
            let value = |form: &[DMatrix<f64>; 2], a: &DVector<f64>| {
                (&form[0] * a).dot(a) + (&form[1] * a.abs()).dot(&a.abs())
            };
            for _ in 0..50 {
                let a = DVector::from_fn(size, |_, _| random.sample(StandardNormal));
                assert!(value(&lower, &a) <= value(&form, &a) + 1e-12);
            }
            let kinks = &lower[1] * best.vector.abs();
            assert!((0..size).all(|at| best.vector[at] != 0.0 || kinks[at] < 1e-9));
            assert!(value(&lower, &best.vector).abs() < 1e-9);
            checked += 1;
        });
        assert!(checked > 20, "only {checked} maxima have a zero");
    }

    /// Some variables have no ranges, and sparse constraints lose rank on most faces.
    #[test]
    fn the_proof_agrees_with_trying_every_face() {
        let job = Job::default();
        for number in 0..400 {
            let mut random = job.random("test", number);
            let size = random.random_range(2..=7);
            let Problem { mut between, mut within, mut signed, .. } =
                problem(size, random.random_range(1..=5), &mut random);
            signed.retain(|_| number % 3 > 0 || random.random());
            for at in (0..size).filter(|at| !signed.contains(at)) {
                between[1].fill_row(at, 0.0);
                within[1].fill_row(at, 0.0);
                within[1].fill_column(at, 0.0);
            }
            let mut problem = Problem::new(between, within, signed);
            while let Some(start) = problem.top(&vec![1; size], NO_FLOOR) {
                let best = problem.prove(problem.point(start), &job).unwrap();
                let face = |number: usize| {
                    let sign = |at: usize| (number / 3usize.pow(at as u32) % 3) as f64 - 1.0;
                    problem.signs_of(&DVector::from_fn(size, |at, _| sign(at)))
                };
                let tops =
                    (0..3usize.pow(size as u32)).filter_map(|number| problem.top(&face(number), NO_FLOOR));
                let most = tops.map(|top| problem.point(top).ratio).fold(0.0, f64::max);
                assert!(
                    (most - best.ratio).abs() < 1e-9 * most + 1e-12,
                    "problem {number}: {most} and {}",
                    best.ratio
                );
                let sparse = DVector::from_fn(size, |_, _| {
                    f64::from(random.random_range(-1..=1) * random.random_range(0..=1))
                });
                problem.constraints.push(match number % 4 {
                    0 => sparse,
                    1 => best.vector,
                    _ => &problem.within[0] * best.vector,
                });
            }
        }
    }
}
