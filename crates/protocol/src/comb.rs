//! Multiples of a fixed curve point from a table, by Lim and Lee's comb. Its time depends on the
//! scalar, so it is for public values only. The curve library does the arithmetic.
//!
//! A scalar's bits are laid out in rows of `COLUMNS`. For each group of rows a table holds the sum
//! for every pattern of bits that one column can have, so a column costs one addition a group.

use curve25519_dalek::{EdwardsPoint, Scalar, traits::Identity};

const COLUMNS: usize = 13;
const ROWS: usize = 256_usize.div_ceil(COLUMNS);

pub(crate) struct Comb {
    rows_per_table: usize,
    tables: Vec<Vec<EdwardsPoint>>,
}

impl Comb {
    pub fn new(point: EdwardsPoint, rows_per_table: usize) -> Self {
        let mut row_weight = point;
        let table = |_| {
            let mut sums = vec![EdwardsPoint::identity()];
            for _ in 0..rows_per_table {
                let with_row: Vec<_> = sums.iter().map(|sum| sum + row_weight).collect();
                sums.extend(with_row);
                (0..COLUMNS).for_each(|_| row_weight += row_weight);
            }
            sums
        };
        Self { rows_per_table, tables: (0..ROWS.div_ceil(rows_per_table)).map(table).collect() }
    }

    /// The sum of each scalar times its point. The terms share their doublings.
    pub fn sum_of_multiples(terms: &[(&Scalar, &Self)]) -> EdwardsPoint {
        (0..COLUMNS).rev().fold(EdwardsPoint::identity(), |sum, column| {
            let entries = terms.iter().flat_map(|(scalar, comb)| comb.entries(scalar, column));
            entries.fold(sum + sum, |sum, entry| sum + entry)
        })
    }

    fn entries(&self, scalar: &Scalar, column: usize) -> impl Iterator<Item = &EdwardsPoint> {
        let bit = move |row: usize| {
            let place = row * COLUMNS + column;
            scalar.as_bytes().get(place / 8).map_or(0, |byte| usize::from(byte >> (place % 8) & 1))
        };
        self.tables.iter().enumerate().map(move |(group, sums)| {
            let rows = group * self.rows_per_table..(group + 1) * self.rows_per_table;
            &sums[rows.rev().fold(0, |pattern, row| pattern << 1 | bit(row))]
        })
    }
}

#[cfg(test)]
mod tests {
    use curve25519_dalek::constants::EIGHT_TORSION;

    use super::*;

    #[test]
    fn every_bit_of_a_scalar_has_the_weight_that_the_library_gives_it() {
        let point = EdwardsPoint::mul_base(&Scalar::from(7_u8)) + EIGHT_TORSION[1];
        let powers_of_two = std::iter::successors(Some(Scalar::ONE), |it| Some(it + it)).take(260);
        let combs = [3, 5, 10].map(|rows_per_table| Comb::new(point, rows_per_table));
        for scalar in powers_of_two.flat_map(|it| [it, -it, it - Scalar::ONE]) {
            for comb in &combs {
                assert_eq!(Comb::sum_of_multiples(&[(&scalar, comb)]), scalar * point);
            }
        }
    }
}
