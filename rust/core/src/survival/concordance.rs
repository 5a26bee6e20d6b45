//! Harrell's concordance index, in O(n log n).

use super::{Outcome, Outcomes, sort_polling};
use crate::error::{Result, collected, filled};
use crate::run::Progress;
use crate::{Runner, ensure};

/// Among the pairs of an event and a row known to outlast it, the share in which the event has the higher risk.
/// NaN if there is no such pair.
///
/// A row that is censored at the time of an event outlasts it. Risks within `tolerance` of each other count half,
/// and a pair weighs the product of its weights.
pub fn concordance(
    signed_times: &[f64],
    risks: &[f64],
    weights: &[f64],
    tolerance: f64,
    runner: &Runner,
) -> Result<f64> {
    let rows = signed_times.len();
    ensure!([risks.len(), weights.len()] == [rows; 2], "the times, risks and weights differ in length");
    runner.once(|progress| {
        let Outcomes { numbers, order } = Outcomes::polling(signed_times, progress)?;
        let places = places(risks, tolerance, progress)?;
        // A Fenwick tree, by risk, of the weight that outlasts the rows at hand.
        let mut outlasting = filled(0.0, rows + 1)?;
        let (mut total, mut pairs, mut concordant) = (0.0, 0.0, 0.0);
        for alike in order.chunk_by(|&a, &b| numbers[a as usize] == numbers[b as usize]) {
            let is_event = Outcome::from_number(numbers[alike[0] as usize]).is_event();
            for row in alike.iter().map(|&row| row as usize).filter(|_| is_event) {
                let [lower, up_to_tied] = places[row].ties.map(|end| weight_before(&outlasting, end));
                concordant += weights[row] * lower.midpoint(up_to_tied);
                pairs += weights[row] * total;
                progress.tick(50)?;
            }
            for row in alike.iter().map(|&row| row as usize) {
                let mut at = places[row].own as usize + 1;
                while let Some(sum) = outlasting.get_mut(at) {
                    *sum += weights[row];
                    at += at & at.wrapping_neg();
                }
                total += weights[row];
                progress.tick(50)?;
            }
        }
        // The two sums round differently.
        Ok((concordant / pairs).clamp(0.0, 1.0))
    })
}

/// A row's place in the order of risks, and where the risks that tie with it start and end.
#[derive(Clone, Copy, Default)]
struct Place {
    own: u32,
    ties: [u32; 2],
}

fn places(risks: &[f64], tolerance: f64, progress: &Progress) -> Result<Vec<Place>> {
    let mut sorted = collected(risks.iter().copied().enumerate())?;
    sort_polling(&mut sorted, |a, b| a.1.total_cmp(&b.1), progress)?;
    let (mut places, mut start, mut end) = (filled(Place::default(), risks.len())?, 0, 0);
    for (own, &(row, risk)) in sorted.iter().enumerate() {
        start += sorted[start..].iter().take_while(|other| risk - other.1 > tolerance).count();
        end += sorted[end..].iter().take_while(|other| other.1 - risk <= tolerance).count();
        places[row] = Place { own: own as u32, ties: [start as u32, end as u32] };
        progress.tick(10)?;
    }
    Ok(places)
}

fn weight_before(fenwick: &[f64], mut end: u32) -> f64 {
    let mut sum = 0.0;
    while end > 0 {
        sum += fenwick[end as usize];
        end &= end - 1;
    }
    sum
}
