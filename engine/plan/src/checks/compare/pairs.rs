//! Puts the rows that differ side by side.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A null is absent.
pub type Cells = Vec<Option<String>>;

/// A row of each side that are taken to be one row, or a row that has nothing like it on the other side.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RowPair {
    pub sides: [Option<Cells>; 2],
}

impl RowPair {
    pub fn differs_at(&self, column: usize) -> bool {
        match &self.sides {
            [Some(left), Some(right)] => left[column] != right[column],
            _ => true,
        }
    }
}

/// Each row of the left gets the most alike of the right, if at least half their cells are equal. Pairs come first.
pub fn side_by_side([left, mut right]: [Vec<Cells>; 2]) -> Vec<RowPair> {
    let mut pairs = Vec::new();
    for row in left {
        let equal_cells = |other: &Cells| row.iter().zip(other).filter(|(one, other)| one == other).count();
        let best = right.iter().map(equal_cells).enumerate().max_by_key(|(_, equal)| *equal);
        let partner = best.filter(|(_, equal)| equal * 2 >= row.len()).map(|(at, _)| right.swap_remove(at));
        pairs.push(RowPair { sides: [Some(row), partner] });
    }
    pairs.extend(right.into_iter().map(|row| RowPair { sides: [None, Some(row)] }));
    pairs.sort_by_key(|pair| (pair.sides.contains(&None), pair.sides.clone()));
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_row_stands_beside_its_original() {
        let row = |text: &str| Vec::from_iter(text.chars().map(|cell| Some(cell.to_string())));
        let pairs = side_by_side([vec![row("xyz"), row("abc")], vec![row("aBc"), row("123")]]);
        let expected = [[Some(row("abc")), Some(row("aBc"))], [None, Some(row("123"))], [Some(row("xyz")), None]];
        assert_eq!(Vec::from_iter(pairs.iter().map(|pair| pair.sides.clone())), expected);
        assert_eq!([0, 1, 2].map(|column| pairs[0].differs_at(column)), [false, true, false]);
    }
}
