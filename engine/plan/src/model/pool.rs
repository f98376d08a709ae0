//! Keeps one copy of large values that are equal. A table's ideal state, view and records mostly name the same segments.

use std::sync::{Arc, Mutex, PoisonError, Weak};

/// Smaller lists are many, and not worth the comparisons.
const FEWEST_ITEMS: usize = 5000;

pub(super) struct Pool<T>(Mutex<Vec<Weak<T>>>);

impl<T: PartialEq> Pool<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn newest(&self, fits: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter().rev().filter_map(Weak::upgrade).find(|known| fits(known))
    }

    pub fn share(&self, value: T, items: usize) -> Arc<T> {
        if items < FEWEST_ITEMS {
            return Arc::new(value);
        }
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|known| known.strong_count() > 0);
        if let Some(equal) = all.iter().filter_map(Weak::upgrade).find(|known| **known == value) {
            return equal;
        }
        let new = Arc::new(value);
        all.push(Arc::downgrade(&new));
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_equal_values_are_shared_and_none_is_kept_alive() {
        let pool = Pool::new();
        let [one, same, other] = [1, 1, 2].map(|value| pool.share(value, FEWEST_ITEMS));
        assert!(Arc::ptr_eq(&one, &same) && *other == 2);
        assert_eq!(Arc::strong_count(&other), 1);
    }
}
