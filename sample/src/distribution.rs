//! Skewed random numbers, drawn without tables so that memory does not grow with the corpus.

use fastrand::Rng;

/// A rank below `size`, with a chance in proportion to `(rank + offset) ^ -exponent`.
pub fn power_law(random: &mut Rng, size: u64, exponent: f64, offset: f64) -> u64 {
    // Each whole rank owns the stretch of the continuous curve around it.
    let (low, high) = (offset - 0.5, offset - 0.5 + size as f64);
    let position = if exponent == 1.0 {
        low * (high / low).powf(random.f64())
    } else {
        let power = 1.0 - exponent;
        let (low, high) = (low.powf(power), high.powf(power));
        (low + (high - low) * random.f64()).powf(power.recip())
    };
    ((position - low) as u64).min(size - 1)
}

/// Student's t with three degrees of freedom, by Bailey's polar method: near zero, with long tails.
pub fn scatter(random: &mut Rng) -> f64 {
    loop {
        let (x, y) = (random.f64() * 2.0 - 1.0, random.f64() * 2.0 - 1.0);
        let square = x * x + y * y;
        if square > 0.0 && square < 1.0 {
            return x * (3.0 * (square.powf(-2.0 / 3.0) - 1.0) / square).sqrt();
        }
    }
}
