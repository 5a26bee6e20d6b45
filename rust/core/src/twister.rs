//! The Mersenne Twister, a vector at a time. One number at a time, drawing the bags is up to a tenth of a fit.

use fearless_simd::u32x16;

use crate::simd::isa;
use crate::simd::wide::*;

/// The words of the state, and how far ahead the word is that each one is mixed with.
pub(crate) const WORDS: usize = 624;
const AHEAD: usize = 397;

#[derive(Clone)]
pub(crate) struct Twister {
    /// After the state comes a copy of its first vector, so that no read wraps around.
    state: [u32; WORDS + LANES],
    /// The numbers of the last turn.
    pub numbers: [u32; WORDS],
}

impl Twister {
    pub fn new(mut seed: u32) -> Self {
        let mut state = [0; _];
        for (word, next) in state[..WORDS].iter_mut().zip(1..) {
            *word = seed;
            seed = (seed ^ seed >> 30).wrapping_mul(1_812_433_253).wrapping_add(next);
        }
        Self { state, numbers: [0; _] }
    }

    /// Has no numbers until its next turn.
    pub fn from_key(key: &[u32]) -> Self {
        let mut state = [0; _];
        state[..WORDS].copy_from_slice(key);
        Self { state, numbers: [0; _] }
    }

    /// The state, as numpy keeps it.
    pub fn key(&self) -> &[u32] {
        &self.state[..WORDS]
    }

    /// Makes the next numbers.
    pub fn turn(&mut self) {
        vectorized!(isa(), turn(self));
    }
}

#[simd]
fn turn<S: Simd>(simd: S, twister: &mut Twister) {
    let Twister { state, numbers } = twister;
    for (first, numbers) in (0..WORDS).step_by(LANES).zip(numbers.as_chunks_mut().0) {
        let at = inlined(
            #[inline(always)]
            |place: usize| u32x16::from_slice(simd, &state[place..place + LANES]),
        );
        let joined = at(first) & 0x8000_0000 | at(first + 1) & 0x7FFF_FFFF;
        let odd = ((joined << 31).cast_signed() >> 31).cast_unsigned();
        let mut word = at((first + AHEAD) % WORDS) ^ joined >> 1 ^ odd & 0x9908_B0DF;
        word.store_slice(&mut state[first..first + LANES]);
        if first == 0 {
            word.store_slice(&mut state[WORDS..]);
        }
        word ^= word >> 11;
        word ^= word << 7 & 0x9D2C_5680;
        word ^= word << 15 & 0xEFC6_0000;
        (word ^ word >> 18).store_array(numbers);
    }
}
