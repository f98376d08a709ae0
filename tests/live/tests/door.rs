//! Who gets in, and what idle connections can do.
