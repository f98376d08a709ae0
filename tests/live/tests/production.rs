//! Operations on clusters that are shaped like production ones.
