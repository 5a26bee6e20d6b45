//! The priority queue of best-first growth.
//!
//! Equal priorities are common, and the order in which they leave decides the tree. So this is the binary
//! heap of the GNU C++ library, move for move, which Rust's is not.

pub(super) struct Frontier<T>(Vec<(f64, T)>);

impl<T> Frontier<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn push(&mut self, priority: f64, item: T) -> crate::Result<()> {
        self.0.try_reserve(1)?;
        self.0.push((priority, item));
        self.sift_up(self.0.len() - 1);
        Ok(())
    }

    /// Takes the highest. The last item sinks from the root to the very bottom, then rises to its place.
    pub fn pop(&mut self) -> Option<T> {
        let (_, top) = (!self.0.is_empty()).then(|| self.0.swap_remove(0))?;
        let mut hole = 0;
        while 2 * hole + 1 < self.0.len() {
            let left = 2 * hole + 1;
            let child =
                left + usize::from(self.0.get(left + 1).is_some_and(|right| right.0 >= self.0[left].0));
            self.0.swap(hole, child);
            hole = child;
        }
        self.sift_up(hole);
        Some(top)
    }

    fn sift_up(&mut self, mut index: usize) {
        while index > 0 && self.0[(index - 1) / 2].0 < self.0[index].0 {
            self.0.swap((index - 1) / 2, index);
            index = (index - 1) / 2;
        }
    }
}
