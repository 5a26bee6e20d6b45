//! numpy's `RandomState.permutation`, draw for draw, for splitters with scikit-learn's indices.
//!
//! It is a Fisher–Yates shuffle from the last position down, so the last `k` items are final after `k`
//! swaps. A caller that wants only those still has to pass over the other draws, which takes no memory.

use std::iter::once;
use std::ops::Range;

use crate::error::{Result, collected, filled};
use crate::random::NumpyRandom;
use crate::run::Progress;
use crate::{Runner, ensure};

/// Positions handled between two ticks of the progress.
const STRIDE: u32 = 1 << 16;

/// The last `keep` items of each of the next `count` permutations of `0..len`, one after another.
pub fn tails(
    random: &mut NumpyRandom,
    len: usize,
    keep: usize,
    count: usize,
    runner: &Runner,
) -> Result<Vec<i64>> {
    ensure!(len <= u32::MAX as usize, "cannot shuffle {len} rows: the limit is {}", u32::MAX);
    ensure!((1..=len).contains(&keep), "cannot keep {keep} of {len} rows");
    let mut tails = filled(0, keep.saturating_mul(count))?;
    let (len, first_kept) = (len as u32, (len - keep) as u32);
    // One job, since each permutation starts where the last one left the stream.
    runner.for_each(once((random, &mut tails)), 0, |(): &mut (), (random, tails), progress| {
        let mut order = filled(0, len as usize)?;
        for tail in tails.chunks_exact_mut(keep) {
            order.iter_mut().zip(0..len).for_each(|(slot, row)| *slot = row);
            draw_partners(random, first_kept..len, progress, |position, partner| {
                order.swap(position, partner)
            })?;
            draw_partners(random, 0..first_kept, progress, |_, _| ())?;
            tail.iter_mut().zip(&order[first_kept as usize..]).for_each(|(kept, &row)| *kept = row.into());
        }
        Ok(())
    })?;
    Ok(tails)
}

/// The next permutation of `0..len`.
pub(crate) fn permutation(random: &mut NumpyRandom, len: u32, progress: &Progress) -> Result<Vec<u32>> {
    let mut order = collected(0..len)?;
    draw_partners(random, 0..len, progress, |position, partner| order.swap(position, partner))?;
    Ok(order)
}

/// Draws a partner in `0..=position` for each position of the range, last first.
///
/// numpy masks a random word and rejects what is too large. No branch could predict that, so a rejected
/// draw instead pairs the position with itself and stays on it.
#[inline]
fn draw_partners(
    random: &mut NumpyRandom,
    Range { start, end }: Range<u32>,
    progress: &Progress,
    mut pair: impl FnMut(usize, usize),
) -> Result<()> {
    let mut position = end.saturating_sub(1);
    while position >= start.max(1) {
        let mask = u32::MAX >> position.leading_zeros();
        let last = start.max(mask / 2 + 1).max(position.saturating_sub(STRIDE));
        progress.tick(3 * (position - last + 1) as usize)?;
        while position >= last {
            let draw = random.bits() & mask;
            pair(position as usize, draw.min(position) as usize);
            position -= u32::from(draw <= position);
        }
    }
    Ok(())
}
