//! Finding room for the names of points.

/// Left, top, right and bottom, in pixels.
pub type Area = [f64; 4];

fn overlap(a: &Area, b: &Area) -> bool {
    a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3]
}

/// A free place for a label of `size` near `point`: inside `panel`, clear of `taken`, and over as few of
/// `points` as can be.
pub fn place(
    point: [f64; 2],
    size: [f64; 2],
    panel: &Area,
    taken: &[Area],
    points: &[[f64; 2]],
) -> Option<Area> {
    let candidate = |(reach, turn): (f64, u8)| {
        let (down, right) = (f64::from(turn) * std::f64::consts::TAU / 16.0).sin_cos();
        let middle = [
            point[0] + right * reach + (2.0 * right).clamp(-1.0, 1.0) * size[0] / 2.0,
            point[1] + down * (reach + size[1] / 2.0),
        ];
        let area = [
            middle[0] - size[0] / 2.0,
            middle[1] - size[1] / 2.0,
            middle[0] + size[0] / 2.0,
            middle[1] + size[1] / 2.0,
        ];
        let is_inside =
            area[0] >= panel[0] && area[1] >= panel[1] && area[2] <= panel[2] && area[3] <= panel[3];
        let covered = || {
            points
                .iter()
                .filter(|p| overlap(&area, &[p[0] - 3.5, p[1] - 3.5, p[0] + 3.5, p[1] + 3.5]))
                .count()
        };
        (is_inside && !taken.iter().any(|other| overlap(&area, other)))
            .then(|| (40 * covered() + reach as usize, area))
    };
    let places = [7.0, 14.0, 24.0, 36.0].into_iter().flat_map(|reach| (0..16).map(move |turn| (reach, turn)));
    places
        .filter_map(candidate)
        .min_by_key(|found| found.0)
        .filter(|found| found.0 < 160)
        .map(|found| found.1)
}
