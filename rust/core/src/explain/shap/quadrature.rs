//! Gauss-Legendre quadrature on [0, 1]: `n` points integrate a polynomial of degree `2n - 1` exactly.

use std::f64::consts::PI;

use crate::error::{Result, with_room};
use crate::run::Progress;

#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub place: f64,
    pub weight: f64,
}

/// The places are the roots of the Legendre polynomial of degree `count`, found by Newton's method.
pub(super) fn rule(count: usize, progress: &Progress) -> Result<Vec<Point>> {
    // The first guess has two digits right, and each step doubles them.
    const NEWTON_STEPS: usize = 5;
    let mut points = with_room(count)?;
    for index in 0..count {
        let mut root = (PI * (index as f64 + 0.75) / (count as f64 + 0.5)).cos();
        for _ in 0..NEWTON_STEPS {
            let (value, slope) = legendre(count, root);
            root -= value / slope;
        }
        let (_, slope) = legendre(count, root);
        let weight = 1.0 / ((1.0 - root) * (1.0 + root) * slope * slope);
        points.push(Point { place: (1.0 - root) / 2.0, weight });
        progress.tick(count * 30)?;
    }
    Ok(points)
}

/// The value and slope of a Legendre polynomial, by Bonnet's recurrence.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    let (mut below, mut value) = (1.0, x);
    for n in (1..degree).map(|n| n as f64) {
        (below, value) = (value, ((2.0 * n + 1.0) * x * value - n * below) / (n + 1.0));
    }
    (value, degree as f64 * (below - x * value) / ((1.0 - x) * (1.0 + x)))
}

#[cfg(test)]
mod tests {
    use super::rule;
    use crate::run::Runner;

    #[test]
    fn integrates_powers_up_to_its_degree() {
        let counts = [1, 2, 3, 8, 61, 700];
        let rules =
            Runner::new(1).map(counts.len(), 0, |_: &mut (), index, progress| rule(counts[index], progress));
        for points in rules.unwrap() {
            for power in 0..2 * points.len() as i32 {
                let integral: f64 = points.iter().map(|point| point.weight * point.place.powi(power)).sum();
                let error = integral * f64::from(power + 1) - 1.0;
                assert!(error.abs() < 1e-11, "{} points, power {power}: {error}", points.len());
            }
        }
    }
}
