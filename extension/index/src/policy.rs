//! Which of a partition's pieces to merge, by their weights alone.

use crate::segment::MAX_WEIGHT;

/// Deleting merged pieces logs as much as writing them, so many are merged at once.
const FAN_IN: usize = 16;

/// Rows lighter than this in all are stored as they are, and indexed when read.
pub const MIN_SEGMENT_WEIGHT: u32 = 200;

/// The heaviest merge that a writer does itself; it takes about a tenth of a second.
pub const MAX_WRITER_MERGE: u32 = 1 << 17;

/// The places in `weights` of at least [`FAN_IN`] pieces of one order of magnitude, together no
/// heavier than `limit`. Merging whenever there are some keeps the number of pieces logarithmic.
pub fn crowded_tier(weights: &[u32], limit: u32) -> Option<Vec<usize>> {
    let tier = |place: usize| weights[place].max(1).ilog(FAN_IN as u32);
    let places = lightest_first(weights);
    let tiers = places.chunk_by(|&a, &b| tier(a) == tier(b));
    tiers.map(|tier| leading_within(tier, weights, limit)).find(|merge| merge.len() >= FAN_IN)
}

/// A merge for maintenance, of pieces given oldest first: a full segment from neighbours in time
/// if there is enough for one, or else the small pieces, once they would at least grow by half.
/// While a partition `is_busy`, more rows are coming, and small pieces wait for them.
pub fn background_merge(weights: &[u32], is_busy: bool) -> Option<Vec<usize>> {
    let total =
        |places: &[usize]| places.iter().map(|&place| u64::from(weights[place])).sum::<u64>();
    let unfilled: Vec<usize> =
        (0..weights.len()).filter(|&place| weights[place] <= MAX_WEIGHT / 2).collect();
    if total(&unfilled) > MAX_WEIGHT.into() {
        return Some(leading_within(&unfilled, weights, MAX_WEIGHT));
    }
    let mut small = lightest_first(weights);
    small.truncate(unfilled.len());
    while let [lighter @ .., heaviest] = small.as_slice()
        && u64::from(weights[*heaviest]) > 2 * total(lighter)
    {
        small.pop();
    }
    (small.len() >= if is_busy { 2 * FAN_IN } else { 2 }).then_some(small)
}

fn lightest_first(weights: &[u32]) -> Vec<usize> {
    let mut places: Vec<usize> = (0..weights.len()).collect();
    places.sort_by_key(|&place| weights[place]);
    places
}

fn leading_within(places: &[usize], weights: &[u32], limit: u32) -> Vec<usize> {
    let mut total = 0;
    let fits = |&place: &usize| {
        total += u64::from(weights[place]);
        total <= limit.into()
    };
    places.iter().copied().take_while(fits).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds pieces one by one and merges while there is a merge. Returns the most pieces that were
    /// ever left, and how often the average row was rewritten.
    fn simulate(
        pieces: u32,
        weight: u32,
        choose: impl Fn(&[u32]) -> Option<Vec<usize>>,
    ) -> (usize, f64) {
        let (mut weights, mut most, mut rewritten) = (Vec::new(), 0, 0.0);
        for _ in 0..pieces {
            weights.push(weight);
            while let Some(mut merge) = choose(&weights) {
                merge.sort_unstable();
                let merged: u32 = merge.iter().rev().map(|&place| weights.remove(place)).sum();
                assert!(merge.len() > 1 && merged <= MAX_WEIGHT);
                weights.insert(merge[0], merged);
                rewritten += f64::from(merged);
            }
            most = most.max(weights.len());
        }
        (most, rewritten / f64::from(pieces * weight))
    }

    #[test]
    fn writers_alone_keep_the_count_logarithmic() {
        let (most, rewrites) =
            simulate(70_000, 1, |weights| crowded_tier(weights, MAX_WRITER_MERGE));
        assert!(most <= 4 * (FAN_IN - 1) && rewrites <= 4.0, "{most} pieces, {rewrites} rewrites");
    }

    #[test]
    fn maintenance_fills_segments_without_rewriting_much() {
        let (most, rewrites) = simulate(500, 20_000, |weights| background_merge(weights, true));
        assert!(most <= 45 && rewrites <= 1.0, "{most} pieces, {rewrites} rewrites");
        let (most, rewrites) = simulate(5000, 100, |weights| background_merge(weights, false));
        assert!(most <= 12 && rewrites <= 12.0, "{most} pieces, {rewrites} rewrites");
    }
}
