//! Tallies the cut after each row by comparing it with every row.
//!
//! That is quadratic, but it has no sort, scatter or branch. Each row's four ranks are broadcast and compared
//! with sixteen cuts, and its word is added under the mask.

use fearless_simd::i32x4;

use super::candidates::{Key, Screen};
use super::quads::Quad;
use super::words::{Members, PARTING_BITS, Targets};
use crate::simd::wide::*;

/// Hands the screen every cut of a quad.
#[inline(always)]
pub(super) fn tally<S: Simd, T: Targets, const ROWS: usize>(
    simd: S,
    quad: &Quad<S>,
    members: &Members,
    screen: &mut Screen<S>,
) {
    // The tally and the parting of the missing values.
    let mut absent = [Ints::splat(simd, 0); 2];
    if let Some(missing) = quad.missing {
        for_each_row::<S, T>(
            simd,
            quad,
            members,
            #[inline(always)]
            |ranks, row| add::<S, T>(&mut absent, row, ranks.simd_eq(missing)),
        );
    }
    let missing = quad.missing.filter(
        #[inline(always)]
        |_| absent[0].simd_gt(0).any_true(),
    );
    let mut first = 0;
    // As many vectors of cuts as the registers hold share each pass over the rows.
    while const { ROWS == 0 && S::i32s::LEN == LANES } && first + 4 <= quad.vectors.len() {
        first = pass::<S, T, 4>(simd, quad, first, members, (missing, absent), screen);
    }
    while first < members.covered::<ROWS>() / 4 {
        first = if const {
            ROWS != 4 && (S::i32s::LEN == LANES || (S::i32s::LEN == LANES / 2 && !T::NEEDS_PARTINGS))
        } {
            pass::<S, T, 2>(simd, quad, first, members, (missing, absent), screen)
        } else {
            pass::<S, T, 1>(simd, quad, first, members, (missing, absent), screen)
        };
    }
}

/// Calls `visit` with each row's ranks in every four lanes, and its word and its bit.
#[inline(always)]
fn for_each_row<S: Simd, T: Targets>(
    simd: S,
    quad: &Quad<S>,
    members: &Members,
    mut visit: impl FnMut(Ints<S>, [i32; 2]),
) {
    let (words, bits) = (members.words.as_chunks::<4>().0, PARTING_BITS.as_chunks::<4>().0);
    for ((vector, words), bits) in quad.vectors.iter().zip(words).zip(bits) {
        for (row, ranks) in vector.as_chunks::<4>().0.iter().enumerate() {
            visit(Ints::block_splat(i32x4::load_array_ref(simd, ranks)), [words[row], bits[row]]);
        }
    }
}

#[inline(always)]
fn add<S: Simd, T: Targets>(sums: &mut [Ints<S>; 2], [word, bit]: [i32; 2], mask: Mask<S>) {
    sums[0] += only(mask, Ints::splat(sums[0].simd, word));
    if T::NEEDS_PARTINGS {
        sums[1] += only(mask, Ints::splat(sums[0].simd, bit));
    }
}

/// Tallies `N` vectors of cuts from `first` on, and returns where they end.
#[inline(always)]
fn pass<S: Simd, T: Targets, const N: usize>(
    simd: S,
    quad: &Quad<S>,
    first: usize,
    members: &Members,
    (missing, absent): (Option<Ints<S>>, [Ints<S>; 2]),
    screen: &mut Screen<S>,
) -> usize {
    let zeros = Ints::splat(simd, 0);
    let (mut limits, mut sums) = ([zeros; N], [[zeros; 2]; N]);
    for (limits, cuts) in limits.iter_mut().zip(&quad.vectors[first..first + N]) {
        *limits = ints(simd, cuts) + 1;
    }
    for_each_row::<S, T>(
        simd,
        quad,
        members,
        #[inline(always)]
        |ranks, row| {
            for index in 0..N {
                add::<S, T>(&mut sums[index], row, limits[index].simd_gt(ranks));
            }
        },
    );
    for (index, [tallies, partings]) in sums.into_iter().enumerate() {
        let keys = quad.keys + 4 * (first + index) as i32;
        screen.add::<T>(tallies, partings, keys);
        if let Some(missing) = missing {
            // With the missing values on the left, each cut after a value has them as well.
            let tallies = only(limits[index].simd_le(missing), tallies + absent[0]);
            screen.add::<T>(tallies, partings | absent[1], keys + Key::MISSING_LEFT);
        }
    }
    first + N
}
